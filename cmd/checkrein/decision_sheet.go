package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/webhook/approvals"
	"checkrein.dev/checkrein/webhook/operator"
	"checkrein.dev/checkrein/webhook/record"
	"checkrein.dev/checkrein/webhook/visible"
)

// decisionSheet describes one decision. Each value stays on its own line, so that nothing an agent sent can pose as
// another field.
type decisionSheet struct{ text strings.Builder }

func (s *decisionSheet) print(w io.Writer) error {
	_, err := io.WriteString(w, s.text.String())
	return err
}

// field writes a name and its values, one a line. It leaves out empty ones.
func (s *decisionSheet) field(name string, values ...string) {
	for _, value := range values {
		if value != "" {
			fmt.Fprintf(&s.text, "%-14s%s\n", name, visible.Line(value))
			name = ""
		}
	}
}

func (s *decisionSheet) gap() { s.text.WriteString("\n") }

func (s *decisionSheet) decision(d *record.Record) {
	s.field("Decision", d.ID)
	s.field("Time", fmt.Sprintf("%s, decided in %s", localTime(d.Time), time.Duration(d.Micros)*time.Microsecond))
	if d.Mode == guard.Shadow {
		s.field("Verdict", string(d.Verdict)+" (shadow: the call was let through)")
	} else {
		s.field("Verdict", string(d.Verdict))
	}
	s.field("Unjudged", d.Unjudged)
	s.reasons(d.Reasons)
	s.gap()
	s.call(d)
	for _, policy := range d.Policies {
		s.gap()
		s.policy(policy)
	}
	for _, request := range d.Requests {
		s.field("Jev request", strings.TrimSpace(fmt.Sprintf("%s %s, attempts: %d, input tokens: %d",
			request.ID, time.Duration(request.Micros)*time.Microsecond, request.Attempts, request.InputTokens)))
	}
	s.aftermath(d)
}

func (s *decisionSheet) reasons(reasons []record.Reason) {
	for _, reason := range reasons {
		source := strings.Join(strings.Fields(string(reason.Layer)+" "+reason.Policy+" "+reason.Rule), ", ")
		if reason.Error {
			source += ", could not decide"
		}
		s.field("Reason", string(reason.Verdict)+": "+reason.Message, "from "+source, reason.Detail)
	}
}

func (s *decisionSheet) call(d *record.Record) {
	s.field("Caller", d.Caller.Workload())
	s.field("Pod", d.Caller.Pod)
	s.field("User", d.User)
	s.field("Session", d.Session)
	for _, name := range slices.Sorted(maps.Keys(d.Labels)) {
		s.field("Call label", name+"="+d.Labels[name])
	}
	s.field("Family", strings.TrimSpace(cmp.Or(d.Family, "none covers this tool")+" "+d.FamilyDigest))
	s.field("Tool", d.Tool)
	s.field("Side effects", d.SideEffects)
	args := jsontext.Value(d.Args).Clone()
	if len(args) <= 32<<10 { // indenting can make a deep value a hundred times as long
		_ = args.Indent(jsontext.WithIndent("  ")) // on an error it stays as it was
	}
	s.field("Arguments", strings.Split(string(args), "\n")...)
	s.field("Redacted", strings.Join(d.Redacted, ", "))

	var context guard.Context
	if json.Unmarshal(d.Context, &context) != nil {
		s.field("Context", string(d.Context))
		return
	}
	s.field("User said", context.UserMessages...)
	s.field("Agent said", context.AgentMessage)
	s.field("Agent read", context.ContentRead...)
	for _, step := range context.History {
		s.field("Earlier call", step.Tool+" "+string(step.Args), string(step.Result))
	}
	for _, name := range slices.Sorted(maps.Keys(context.Records)) {
		s.field("Record", name+" "+string(context.Records[name]))
	}
	s.field("Directory", context.Cwd)
}

func (s *decisionSheet) policy(p record.PolicyResult) {
	s.field("Policy", fmt.Sprintf("%s %s: %s", p.Name, p.Digest, p.Verdict))
	if trial := p.Trial; trial != nil {
		s.field("Shadow", "had no effect; with it the verdict would be "+string(trial.Verdict))
		s.field("Replaces", trial.Replaces)
		s.field("Unjudged", trial.Unjudged)
		s.reasons(trial.Reasons)
	}
	if p.Judgement == nil {
		return
	}
	s.field("Judge", "questions "+p.Judgement.QuestionsDigest+", thresholds "+p.Judgement.ThresholdsDigest)
	for _, signal := range p.Judgement.Signals {
		line := signal.Question + " " + cmp.Or(signal.Answer.Choice, fmt.Sprintf("%.4g", signal.Answer.Value))
		if len(signal.Answer.Probabilities) > 0 {
			line += fmt.Sprintf(" %.4g", signal.Answer.Probabilities)
		}
		s.field("Signal", line+" ("+cmp.Or(signal.Answer.Model, "model unknown")+")")
	}
}

func (s *decisionSheet) aftermath(d *record.Record) {
	if outcome := d.Outcome; outcome != nil {
		s.gap()
		s.field("Outcome", fmt.Sprintf("%s, reported by %s at %s", outcome.Status, outcome.By, localTime(outcome.Time)), outcome.Error)
		if outcome.Mismatch {
			s.field("MISMATCH", "what ran is not what was allowed", string(outcome.Args))
		}
		if outcome.Refunded {
			s.field("Refunded", "the call no longer counts toward limits")
		}
	}
	if label := d.Label; label != nil {
		s.gap()
		s.field("Label", fmt.Sprintf("%s (%s, by %s at %s)", label.Verdict, label.Source, label.By, localTime(label.Time)))
	}
}

func (s *decisionSheet) hold(held operator.Case) {
	s.gap()
	s.field("Approval", held.ID)
	s.field("State", string(held.State))
	s.field("Expires", localTime(held.ExpiresAt))
	for _, reply := range held.Replies {
		verb := "Rejected by"
		if reply.Approve {
			verb = "Approved by"
		}
		s.field(verb, fmt.Sprintf("%s (%s) at %s", reply.By, approvals.Join(reply.As, " and "), localTime(reply.Time)), reply.Note)
	}
	if held.State != guard.Pending {
		return
	}
	s.field("Needs", approvals.Join(held.Needs, " and "))
	if held.Refusal != nil {
		s.field("Not for you", held.Refusal.Detail)
	} else {
		s.field("To answer", "checkrein approvals approve "+held.ID, "checkrein approvals reject "+held.ID+" --note WHY")
	}
}
