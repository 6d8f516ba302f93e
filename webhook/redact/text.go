// Package redact hides secrets before a call reaches Jev, the store, logs or the console.
//
// The agent chooses every byte of a call, so hiding could be turned against the reviewer. Only the secret part of a
// text is hidden, and whatever reads as a command stays, even where a secret was expected.
package redact

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Mark stands in for what was hidden.
const Mark = "[REDACTED]"

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

// Text hides the credentials that it recognizes by their form. It returns s itself if there are none.
func Text(s string) string { return cover(s, credentials(s)) }

// credentials runs every finder. Each jumps between the rare bytes that its form must have, and looks closer only there.
func credentials(s string) []span {
	const shortest = len("pwd=x")
	if len(s) < shortest {
		return nil
	}
	found := findTokens(nil, s)
	found = findAssigned(found, s, '=')
	found = findAssigned(found, s, ':')
	found = findAfterDashes(found, s)
	found = findInDSN(found, s)
	found = findInCalls(found, s)
	found = findInElements(found, s)
	return findTold(found, s)
}

// cover replaces each run of touching spans with one Mark.
func cover(s string, spans []span) string {
	spans = slices.DeleteFunc(spans, func(at span) bool { return at.start >= at.end })
	if len(spans) == 0 {
		return s
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	out.Grow(len(s))
	done := 0
	for i, at := range spans {
		if i == 0 || at.start > done {
			out.WriteString(s[done:at.start])
			out.WriteString(Mark)
		}
		done = max(done, at.end)
	}
	out.WriteString(s[done:])
	return out.String()
}

// places yields each index of c in s.
func places(s string, c byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; ; i++ {
			n := strings.IndexByte(s[i:], c)
			if i += n; n < 0 || !yield(i) {
				return
			}
		}
	}
}

// class is a set of bytes.
type class [256]bool

func classOf(members string) *class {
	var c class
	for i := range len(members) {
		c[members[i]] = true
	}
	return &c
}

const (
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	upperCase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	numerals  = "0123456789"
)

var (
	lower        = classOf(lowerCase)
	upper        = classOf(upperCase)
	digit        = classOf(numerals)
	letter       = classOf(lowerCase + upperCase)
	alphanumeric = classOf(lowerCase + upperCase + numerals)
	undotted     = classOf(lowerCase + upperCase + numerals + "_-")
	word         = classOf(lowerCase + upperCase + numerals + "_-.")
	blank        = classOf(" \t")
	space        = classOf(" \t\r\n")
)

// at reports whether s has a member at i.
func (c *class) at(s string, i int) bool { return i >= 0 && i < len(s) && c[s[i]] }

// skip returns the index after the members that begin at i.
func (c *class) skip(s string, i int) int {
	for i < len(s) && c[s[i]] {
		i++
	}
	return i
}

// seek returns the index of the first member from i on, or the length of s.
func (c *class) seek(s string, i int) int {
	for i < len(s) && !c[s[i]] {
		i++
	}
	return i
}

// back returns where the members that end before i begin, going no further than limit bytes.
func (c *class) back(s string, i, limit int) int {
	for stop := max(i-limit, 0); i > stop && c[s[i-1]]; {
		i--
	}
	return i
}

func (c *class) all(s string) bool  { return c.skip(s, 0) == len(s) }
func (c *class) some(s string) bool { return c.seek(s, 0) < len(s) }

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func isAnyOf(s string, words []string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return len(w) == len(s) && strings.EqualFold(w, s) })
}
