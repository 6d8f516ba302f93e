package evidence

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"checkrein.dev/checkrein/webhook/record"
	"checkrein.dev/checkrein/webhook/tally"
)

// Store has decisions, and tallies that spare reading them all.
type Store interface {
	Tallies(ctx context.Context, query tally.Query, visit func(tally.Scope, tally.Counts)) error
	Decisions(ctx context.Context, filter record.Filter) iter.Seq2[*record.Record, error]
	Outlines(ctx context.Context, query tally.Query) iter.Seq2[*record.Record, error]
}

const day = 24 * time.Hour

// FromStore reports on stored calls. It reads tallies and labelled calls, and the other calls only for a grouping that
// the tallies lack.
func FromStore(ctx context.Context, store Store, query Query) (*Report, error) {
	b, err := newBuilder(query)
	if err != nil {
		return nil, err
	}
	if err := b.read(ctx, store); err != nil {
		return nil, err
	}
	if err := b.readGroups(ctx, store); err != nil {
		return nil, err
	}
	mismatched, newest := query.Filter(), query.Filter()
	mismatched.Mismatch = true
	if err := each(ctx, store, mismatched, func(r *record.Record) { b.family(r.Family).mismatches++ }); err != nil {
		return nil, err
	}
	newest.Family, newest.Limit = "", RecentCalls
	if err := each(ctx, store, newest, b.recent.add); err != nil {
		return nil, err
	}
	return b.report(), nil
}

// Summarize is the evidence on the one family that a query names, as a page or a rollout's gate needs it. It is quick
// enough to ask for every few seconds. A family without calls has no counts, and bounds of 1.
func Summarize(ctx context.Context, store Store, query tally.Query) (Family, error) {
	if query.Family == "" {
		return Family{}, errors.New("name the family to summarize")
	}
	b := &builder{query: Query{Query: query}, families: map[string]*dossier{}}
	if err := b.read(ctx, store); err != nil {
		return Family{}, err
	}
	return b.family(query.Family).family(query.Family, DefaultPrice), nil
}

func (b *builder) read(ctx context.Context, store Store) error {
	err := store.Tallies(ctx, b.query.Query, func(scope tally.Scope, counts tally.Counts) {
		d := b.family(scope.Family)
		d.addTime(time.Unix(scope.Start, 0))
		for key, n := range counts {
			d.addCount(key, n)
			for _, g := range b.groupings {
				if g.tallied != nil && accounted(key.Measure) {
					d.group(g.by, g.tallied(scope, key)).count(key, n)
				}
			}
		}
	})
	if err != nil {
		return err
	}
	for name, d := range b.families {
		if err := b.sharpenTimes(ctx, store, name, d); err != nil {
			return err
		}
	}
	labelled := b.query.Filter()
	labelled.Labelled = true
	return each(ctx, store, labelled, func(r *record.Record) { b.family(r.Family).addLabel(r, b.groupings) })
}

func (b *builder) readGroups(ctx context.Context, store Store) error {
	groupings := slices.DeleteFunc(slices.Clone(b.groupings), func(g grouping) bool { return g.tallied != nil })
	if len(groupings) == 0 {
		return nil
	}
	for r, err := range store.Outlines(ctx, b.query.Query) {
		if err != nil {
			return err
		}
		b.counts = tally.Append(b.counts[:0], r)
		b.family(r.Family).addToGroups(r, b.counts, groupings)
	}
	return nil
}

// sharpenTimes replaces the starts of a family's first and last tallies with the times of calls, if those are kept.
func (b *builder) sharpenTimes(ctx context.Context, store Store, name string, d *dossier) error {
	if name == "" {
		return nil
	}
	for _, end := range []*time.Time{&d.first, &d.last} {
		filter := b.query.Filter()
		filter.Family, filter.Limit, filter.OldestFirst = name, 1, end == &d.first
		if end.After(filter.Since) {
			filter.Since = *end
		}
		if filter.Until.IsZero() || end.Add(day).Before(filter.Until) {
			filter.Until = end.Add(day)
		}
		if err := each(ctx, store, filter, func(r *record.Record) { *end = r.Time }); err != nil {
			return err
		}
	}
	return nil
}

func each(ctx context.Context, store Store, filter record.Filter, visit func(*record.Record)) error {
	for r, err := range store.Decisions(ctx, filter) {
		if err != nil {
			return err
		}
		visit(r)
	}
	return nil
}

// Point is the calls of one step of time.
type Point struct {
	Start    time.Time `json:"start"`
	Verdicts Verdicts  `json:"verdicts"`
	Errors   int64     `json:"errors"`
}

// Timeline counts verdicts for each step from Since to Until, both of which must be set. Steps without calls are there
// too. The step is a day by default, and may be any number of minutes. One under an hour is slow beyond the last day.
func Timeline(ctx context.Context, store Store, query tally.Query) ([]Point, error) {
	const mostPoints = 2000
	step := cmp.Or(query.Step, day)
	if step <= 0 || step%time.Minute != 0 || query.Until.Before(query.Since) || query.Until.Sub(query.Since)/step > mostPoints {
		return nil, errors.New("a timeline needs a start, an end, and a step of whole minutes that gives at most 2,000 points")
	}
	for _, period := range []time.Duration{time.Minute, time.Hour, day} {
		if step%period == 0 {
			query.Step = period
		}
	}
	start := query.Since.Truncate(step)
	accounts := make([]account, (query.Until.Sub(start)+step-1)/step)
	err := store.Tallies(ctx, query, func(scope tally.Scope, counts tally.Counts) {
		a := &accounts[time.Unix(scope.Start, 0).Sub(start)/step]
		for key, n := range counts {
			a.count(key, n)
		}
	})
	if err != nil {
		return nil, err
	}
	points := make([]Point, len(accounts))
	for i, a := range accounts {
		points[i] = Point{Start: start.Add(time.Duration(i) * step).UTC(), Verdicts: a.verdicts, Errors: a.errors}
	}
	return points, nil
}
