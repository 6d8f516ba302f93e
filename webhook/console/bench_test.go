package console_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"checkrein.dev/checkrein/webhook/operator/operatortest"
	"checkrein.dev/checkrein/webhook/record"
)

var benchDecisions = flag.Int("decisions", 1_000_000, "how many decisions BenchmarkPages stores")

// BenchmarkPages serves each page from a store with a million decisions, of which 1 in 200 is labelled, and 1,000
// pending holds. The aim is 300 ms a page.
func BenchmarkPages(b *testing.B) {
	s := newSite(b)
	s.Grant("root", "", operatortest.Reviewer...)
	hold := s.openShop(b, 200)
	s.multiply(b, *benchDecisions)
	for i := range 1000 {
		s.Hold(b, fmt.Sprint("team-", i%20), fmt.Sprintf(`{"tool": "grant_role", "args": {"account": %d}}`, i))
	}
	for _, page := range [][2]string{
		{"queue", "/"}, {"hold", "/holds/" + hold}, {"decision", "/decisions/" + hold}, {"decisions", "/decisions"},
		{"filter-without-match", "/decisions?tool=none"}, {"text-without-match", "/decisions?text=none+such"},
		{"session", "/session?workload=shop/agent&session=chat-81"},
		{"families", "/families?window=30d"}, {"family-day", "/families/refunds"}, {"family-month", "/families/refunds?window=30d"},
	} {
		for _, user := range []string{"root", "ann"} {
			b.Run(page[0]+"/"+user, func(b *testing.B) {
				want(b, s.ask(user, page[1], ""), http.StatusOK)
				for b.Loop() {
					s.ask(user, page[1], "")
				}
			})
		}
	}
}

// multiply stores copies of the site's decisions, spread over four weeks and twenty-one namespaces.
func (s site) multiply(b *testing.B, count int) {
	var models []record.Record
	for r, err := range s.Store.Decisions(b.Context(), record.Filter{}) {
		if err != nil {
			b.Fatal(err)
		}
		r.Label = nil
		models = append(models, *r)
	}
	const span = 28 * 24 * time.Hour
	start, labelled := time.Now().Add(-span), []string{}
	var writers errgroup.Group
	writers.SetLimit(512)
	for i := range count {
		r := models[i%len(models)]
		r.Time = start.Add(span / time.Duration(count) * time.Duration(i)).UTC()
		r.ID, r.Session = record.NewID(r.Time), fmt.Sprint("session-", i/10)
		if i%21 > 0 {
			r.Caller.Namespace = fmt.Sprint("team-", i%21-1)
		}
		if i%200 == 0 {
			labelled = append(labelled, r.ID)
		}
		if i%100_000 == 0 {
			fmt.Printf("storing decision %d of %d\n", i, count)
		}
		writers.Go(func() error {
			return s.Store.Commit(b.Context(), record.Claim{Now: r.Time, Namespace: r.Caller.Namespace},
				func(record.Standing, bool) record.Entry { return record.Entry{Record: &r} })
		})
	}
	if err := writers.Wait(); err != nil {
		b.Fatal(err)
	}
	for ids := range slices.Chunk(labelled, 1000) {
		labels := map[string]record.Label{}
		for _, id := range ids {
			labels[id] = record.Label{Verdict: "allow", Source: record.FromSample, Time: time.Now()}
		}
		if err := s.Store.SetLabels(b.Context(), labels); err != nil {
			b.Fatal(err)
		}
	}
}
