package engine

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"slices"
	"strconv"
	"time"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/api/v1alpha1"
	"checkrein.dev/checkrein/webhook/call"
	"checkrein.dev/checkrein/webhook/judge"
	"checkrein.dev/checkrein/webhook/policy"
	"checkrein.dev/checkrein/webhook/record"
	"checkrein.dev/checkrein/webhook/redact"
	"checkrein.dev/checkrein/webhook/visible"
)

// assessment is one call on its way through the engine.
type assessment struct {
	engine   *Engine
	snapshot *policy.Snapshot
	asker    judge.Asker
	caller   record.Caller
	call     *call.Call
	id       string
	digest   string
	now      time.Time
	started  time.Time
	micros   int64
	// patient is set when the caller waits for shadow work too.
	patient bool
	// answered is set when a shadow caller got its answer before the commit.
	answered bool

	route policy.Route
	// family is nil if no family covers the call.
	family *policy.Family
	mode   guard.Mode

	// document is the call as rules see it, and clean is the same without its secrets.
	document call.Object
	clean    redact.Result
	// sessionRead is set once the store was asked for the session, and joined if it had events, now part of both.
	sessionRead bool
	joined      bool

	// objections are the reasons that belong to no policy.
	objections []record.Reason
	parts      []part
	counters   int
	requests   []record.JevRequest
	// answers has, by key, what Jev said in this call and earlier ones. held has a standing hold's signals.
	answers map[string]record.Answer
	held    []record.Signal
}

// part is one policy's share of an assessment.
type part struct {
	policy  *policy.Policy
	reasons []record.Reason
	uses    []use
	inquiry *inquiry
}

func (p *part) shadow() bool { return p.policy.Object.Spec.Shadow }

func (e *Engine) begin(snapshot *policy.Snapshot, caller record.Caller, c *call.Call, now time.Time) *assessment {
	a := &assessment{
		engine: e, snapshot: snapshot, asker: e.options.Asker, caller: caller, call: c,
		id: record.NewID(now), now: now, started: time.Now(), mode: guard.Enforce,
		digest: e.digestCall(caller, c.Tool, c.Args),
	}
	if snapshot != nil {
		a.route = snapshot.Route(c.Tool, caller)
	}
	if len(a.route.Bindings) > 0 {
		a.family = a.route.Bindings[0].Family
	}
	if a.route.Mode == v1alpha1.ModeShadow {
		a.mode = guard.Shadow
	}
	labels := make(call.Object, len(c.Labels))
	for name, value := range c.Labels {
		labels[name] = value
	}
	a.document = call.Object{
		"tool": c.Tool, "args": c.Args, "session": c.Session, "user": c.User, "labels": labels, "context": c.Context,
		"caller": call.Object{"namespace": caller.Namespace, "serviceAccount": caller.ServiceAccount, "pod": caller.Pod},
		"now":    json.Number(strconv.FormatInt(now.UnixNano(), 10)),
	}
	a.clean = redactDocument(snapshot, a.document)
	return a
}

// redactDocument hides what is declared secret for the call's tool and for the tools in its history.
func redactDocument(snapshot *policy.Snapshot, document call.Object) redact.Result {
	var declared [][]string
	if snapshot != nil {
		declared = snapshot.ContextSecrets()
		history, _ := call.Path{"context", "history"}.In(document).([]any)
		for _, step := range append(slices.Clip(history), document) {
			if tool, ok := step.(call.Object)["tool"].(string); ok {
				declared = snapshot.Secrets(declared, tool)
			}
		}
	}
	return redact.Tree(document, declared)
}

// hasher is a keyed hash with a buffer, both costly enough to reuse.
type hasher struct {
	mac    hash.Hash
	buffer []byte
}

// keyed digests a list of decoded values.
func (e *Engine) keyed(values ...any) string {
	h, _ := e.hashers.Get().(*hasher)
	if h == nil {
		h = &hasher{mac: hmac.New(sha256.New, e.options.DigestKey)}
	}
	defer e.hashers.Put(h)
	h.buffer = guard.AppendCanonical(h.buffer[:0], values)
	h.mac.Reset()
	h.mac.Write(h.buffer)
	h.buffer = h.mac.Sum(h.buffer[:0])
	return hex.EncodeToString(h.buffer[:16])
}

func (e *Engine) digestCall(caller record.Caller, tool string, args call.Object) string {
	return e.keyed("call", caller.Workload(), tool, args)
}

// inForce returns the parts whose verdicts count.
func (a *assessment) inForce() []*part { return a.partsWhere(false) }

func (a *assessment) partsWhere(shadow bool) []*part {
	var parts []*part
	for i := range a.parts {
		if a.parts[i].shadow() == shadow {
			parts = append(parts, &a.parts[i])
		}
	}
	return parts
}

// reasons returns the objections so far, apart from those that the store's state decides.
func (a *assessment) reasons() []record.Reason {
	reasons := slices.Clone(a.objections)
	for i := range a.parts {
		if !a.parts[i].shadow() {
			reasons = append(reasons, a.parts[i].reasons...)
		}
	}
	return reasons
}

func (a *assessment) denied() bool { return record.VerdictOf(a.reasons()) == guard.Deny }

// failure is the reason for a layer that could not decide. Where families tie, the strictest onError counts.
func (a *assessment) failure(layer record.Layer, rule, message string) record.Reason {
	verdict := guard.Confirm
	for _, binding := range a.route.Bindings {
		verdict = guard.Strictest(verdict, binding.Family.OnError)
	}
	return record.Reason{Verdict: verdict, Layer: layer, Rule: rule, Message: message, Error: true}
}

// object adds a reason to a part, or to the call itself if the part is nil.
func (a *assessment) object(p *part, reason record.Reason) {
	const longestRule, longestMessage = 128, 2048
	reason.Rule = visible.Clip(a.clean.Text(reason.Rule), longestRule)
	reason.Message = visible.Clip(a.clean.Text(reason.Message), longestMessage)
	if p == nil {
		a.objections = append(a.objections, reason)
		return
	}
	reason.Policy = p.policy.Name
	p.reasons = append(p.reasons, reason)
}

func guardReason(rule, message string) record.Reason {
	return record.Reason{Verdict: guard.Deny, Layer: record.LayerGuard, Rule: rule, Message: message, Error: true}
}

// ordered puts the strictest reasons first, and drops repeats.
func ordered(reasons []record.Reason) []record.Reason {
	var kept []record.Reason
	for _, reason := range reasons {
		if !covers(kept, reason) {
			kept = append(kept, reason)
		}
	}
	slices.SortStableFunc(kept, func(a, b record.Reason) int { return cmp.Compare(b.Verdict.Rank(), a.Verdict.Rank()) })
	return kept
}

// covers reports whether a reason is among those seen. Jev's failures count as one reason, whatever their cause.
func covers(seen []record.Reason, reason record.Reason) bool {
	return slices.ContainsFunc(seen, func(s record.Reason) bool {
		return s.Verdict == reason.Verdict && s.Layer == reason.Layer && s.Policy == reason.Policy && s.Rule == reason.Rule &&
			(s.Message == reason.Message || s.Rule == ruleJevFailed && s.Error) &&
			(s.Layer != record.LayerKillSwitch || s.Detail == reason.Detail)
	})
}
