package rollout

import (
	"context"
	"time"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/api/v1alpha1"
	"checkrein.dev/checkrein/webhook/evidence"
	"checkrein.dev/checkrein/webhook/record"
	"checkrein.dev/checkrein/webhook/tally"
)

// gather reads a family's calls since its step began, and its labels since its evidence did.
func gather(ctx context.Context, store Store, family *v1alpha1.ToolFamily, evidenceSince, stepSince time.Time) (Evidence, error) {
	e := Evidence{FalseAllowBound: 1}
	err := store.Tallies(ctx, tally.Query{Family: family.Name, Since: stepSince}, func(_ tally.Scope, counts tally.Counts) { e.add(counts) })
	if err != nil {
		return e, err
	}
	e.Calls, e.Held, e.Denied = max(e.Calls, 0), max(e.Held, 0), max(e.Denied, 0) // two switches can stop one call
	e.Errors = min(e.Errors, e.Calls)                                             // and one call can both err and go unjudged
	if gates := family.Spec.Rollout.Gates; gates.MinLabels == 0 && gates.MaxFalseAllowRate == nil {
		return e, nil
	}
	summary, err := evidence.Summarize(ctx, store, tally.Query{Family: family.Name, Since: evidenceSince})
	e.Labels, e.ShouldStop, e.FalseAllows = summary.Labels, summary.FalseAllows.Of, summary.FalseAllows.Count
	e.FalseAllowRate, e.FalseAllowBound = summary.Weighted.FalseAllows.Rate, summary.Weighted.FalseAllows.UpperBound
	return e, err
}

func (e *Evidence) add(counts tally.Counts) {
	for key, n := range counts {
		switch {
		case key.Measure == tally.Calls:
			e.count(key.Verdict, int(n))
		case key.Measure == tally.Fired && key.Name == string(record.LayerKillSwitch):
			e.count(key.Verdict, -int(n)) // what a kill switch stopped says nothing of the policy
		case key.Measure == tally.Errors, key.Measure == tally.Unjudged:
			e.Errors += int(n)
		case key.Measure == tally.Models:
			e.Models = append(e.Models, key.Name)
		}
	}
}

func (e *Evidence) count(verdict guard.Verdict, n int) {
	e.Calls += n
	if verdict.Held() {
		e.Held += n
	} else if verdict == guard.Deny {
		e.Denied += n
	}
}
