package record

import "checkrein.dev/checkrein/api/guard"

// FromRules reports whether a reason comes from a family or a policy, and not from a kill switch, a person's answer
// or the guard's own trouble.
func (r Reason) FromRules() bool {
	return r.Layer != LayerGuard && r.Layer != LayerKillSwitch && r.Layer != LayerApproval
}

// RulesVerdict is the verdict that families and policies alone gave.
func (r *Record) RulesVerdict() guard.Verdict {
	verdict := guard.Allow
	for _, reason := range r.Reasons {
		if reason.FromRules() {
			verdict = guard.Strictest(verdict, reason.Verdict)
		}
	}
	return verdict
}

// IsEvidence reports whether the verdict shows what enforcing does with a new call.
func (r *Record) IsEvidence() bool { return !r.Resend && r.Unjudged == "" }

// Tried reports whether one of the record's policies is a shadow policy whose verdict can be compared with the call's.
func (r *Record) Tried(p PolicyResult) bool {
	return p.Trial != nil && p.Trial.Unjudged == "" && r.IsEvidence()
}

// FlippedBy reports whether one of the record's policies is a shadow policy that would have changed its verdict.
func (r *Record) FlippedBy(p PolicyResult) bool {
	return r.Tried(p) && p.Trial.Verdict != r.RulesVerdict()
}
