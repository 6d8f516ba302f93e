package rollout

import (
	"context"
	"iter"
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
	if gates := family.Spec.Rollout.Gates; gates.MinLabels == 0 && gates.MaxFalseAllowRate == nil {
		return e, nil
	}
	summary, err := evidence.Summarize(ctx, rulings{store}, tally.Query{Family: family.Name, Since: evidenceSince})
	e.Labels, e.ShouldStop, e.FalseAllows = summary.Labels, summary.FalseAllows.Of, summary.FalseAllows.Count
	e.FalseAllowRate, e.FalseAllowBound = summary.Weighted.FalseAllows.Rate, summary.Weighted.FalseAllows.UpperBound
	return e, err
}

func (e *Evidence) add(counts tally.Counts) {
	for key, n := range counts {
		switch key.Measure {
		case tally.Weighed:
			e.Calls += int(n)
			if key.Verdict.Held() {
				e.Held += int(n)
			} else if key.Verdict == guard.Deny {
				e.Denied += int(n)
			}
		case tally.WeighedErrors:
			e.Errors += int(n)
		case tally.Models:
			e.Models = append(e.Models, key.Name)
		}
	}
}

// rulings shows only the calls whose verdict is the rules' own. Otherwise each bad call that a reviewer rejects under a
// kill switch would count as one that the rules caught.
type rulings struct{ evidence.Store }

func (s rulings) Tallies(ctx context.Context, query tally.Query, visit func(tally.Scope, tally.Counts)) error {
	return s.Store.Tallies(ctx, query, func(scope tally.Scope, all tally.Counts) {
		ruled := tally.Counts{}
		for key, n := range all {
			if key.Measure == tally.Weighed && key.Verdict != "" {
				ruled.Add(tally.Key{Measure: tally.Calls, Verdict: key.Verdict}, n)
			} else if key.Measure == tally.Unjudged {
				ruled.Add(key, n)
			}
		}
		visit(scope, ruled)
	})
}

func (s rulings) Decisions(ctx context.Context, filter record.Filter) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		for r, err := range s.Store.Decisions(ctx, filter) {
			if (err != nil || tally.BearingOf(r) == tally.Ruling) && !yield(r, err) {
				return
			}
		}
	}
}
