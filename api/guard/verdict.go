// Package guard is what agents and tool servers need to work with Checkrein: the types of the agents' API, a client
// for it, and middleware that checks receipts.
package guard

// Verdict says whether a tool call may run. Only Allow means that it may.
type Verdict string

// The verdicts, mildest first.
const (
	// Allow lets the call run.
	Allow Verdict = "allow"
	// Confirm holds the call until the agent's user agrees.
	Confirm Verdict = "confirm"
	// Review holds the call until an operator has looked at it.
	Review Verdict = "review"
	// Deny refuses the call.
	Deny Verdict = "deny"
)

// Verdicts lists the verdicts, mildest first.
var Verdicts = [...]Verdict{Allow, Confirm, Review, Deny}

// Rank is the verdict's place in Verdicts. Anything unknown ranks as Deny.
func (v Verdict) Rank() int {
	for rank, known := range Verdicts {
		if v == known {
			return rank
		}
	}
	return len(Verdicts) - 1
}

// Valid reports whether v is one of the four verdicts.
func (v Verdict) Valid() bool { return Verdicts[v.Rank()] == v }

// Held reports whether the call waits for a person.
func (v Verdict) Held() bool { return v == Confirm || v == Review }

// Strictest returns the stricter of two verdicts.
func Strictest(a, b Verdict) Verdict { return Verdicts[max(a.Rank(), b.Rank())] }
