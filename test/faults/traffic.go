package faults

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/test/apiserver"
)

// mostStories ends traffic that a test forgets.
const mostStories = 1_000_000

// orders numbers the stories of all traffic, so that several can share a store.
var orders atomic.Int64

// Plan says what traffic to send.
type Plan struct {
	// Routes and Stories are each taken in turn. The clients should not retry.
	Routes  []*guard.Client
	Stories []Story
	// Rate is stories a second, however long they take, until AtOnce are under way. AtOnce defaults to 256.
	Rate   rate.Limit
	AtOnce int
	// Count, if set, ends the traffic after so many stories.
	Count int
	// Verifier, if set, checks the receipt of each allow.
	Verifier *guard.Verifier
}

// Traffic is a plan under way.
type Traffic struct {
	stop  context.CancelFunc
	ended chan struct{}

	mu sync.Mutex // guards stories
	// stories has nil for one that is not over.
	stories [][]Exchange
}

// Start sends traffic until Stop, or the end of the test.
func Start(t testing.TB, plan Plan) *Traffic {
	starting, stop := context.WithCancel(t.Context())
	traffic := &Traffic{stop: stop, ended: make(chan struct{})}
	t.Cleanup(func() { traffic.Stop() })
	go func() {
		defer close(traffic.ended)
		var running errgroup.Group
		running.SetLimit(cmp.Or(plan.AtOnce, 256))
		pace := rate.NewLimiter(plan.Rate, 20)
		for n := 0; n < cmp.Or(plan.Count, mostStories) && pace.Wait(starting) == nil; n++ {
			turn := Turn{ctx: t.Context(), routes: plan.Routes, verifier: plan.Verifier, route: n % len(plan.Routes), order: int(orders.Add(1))}
			traffic.mu.Lock()
			traffic.stories = append(traffic.stories, nil)
			traffic.mu.Unlock()
			running.Go(func() error {
				exchanges := plan.Stories[n%len(plan.Stories)](turn)
				traffic.mu.Lock()
				defer traffic.mu.Unlock()
				traffic.stories[n] = exchanges
				return nil
			})
		}
		_ = running.Wait() // Errors are in the exchanges.
	}()
	return traffic
}

// Stop starts no more stories, lets the others end, and returns every exchange.
func (tr *Traffic) Stop() []Exchange {
	tr.stop()
	return tr.Wait()
}

// Wait returns every exchange of a plan that has a Count.
func (tr *Traffic) Wait() []Exchange {
	<-tr.ended
	return slices.Concat(tr.stories...)
}

// Next returns the exchanges of the next n stories. All of them begin and end during the call, so a test knows what
// state they met without reading a clock.
func (tr *Traffic) Next(t testing.TB, n int) (exchanges []Exchange) {
	t.Helper()
	tr.mu.Lock()
	first := len(tr.stories)
	tr.mu.Unlock()
	apiserver.Eventually(t, "the next stories are over", func() bool {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		if len(tr.stories) < first+n || slices.ContainsFunc(tr.stories[first:first+n], func(story []Exchange) bool { return story == nil }) {
			return false
		}
		exchanges = slices.Concat(tr.stories[first : first+n]...)
		return true
	})
	return exchanges
}

// Until waits for a run of stories whose exchanges all meet a condition. In the run, each of up to eleven stories
// meets each of three routes.
func (tr *Traffic) Until(t testing.TB, what string, holds func(Exchange) bool) {
	t.Helper()
	began, said := time.Now(), time.Now()
	apiserver.Eventually(t, what, func() bool {
		others := slices.DeleteFunc(tr.Next(t, 33), holds)
		if len(others) > 0 && time.Since(said) > 20*time.Second {
			said = time.Now()
			t.Logf("still waiting until %s, because of %+v", what, others[0])
		}
		return len(others) == 0
	})
	t.Logf("%s after %s", what, time.Since(began).Round(100*time.Millisecond))
}

// All fails the test unless there are exchanges, and each meets a condition.
func All(t testing.TB, exchanges []Exchange, what string, holds func(Exchange) bool) {
	t.Helper()
	if len(exchanges) == 0 {
		t.Errorf("no calls show that %s", what)
	}
	if others := slices.DeleteFunc(slices.Clone(exchanges), holds); len(others) > 0 {
		t.Errorf("%d of %d calls deny that %s. The first is %+v (%v)", len(others), len(exchanges), what, others[0], others[0].Err)
	}
}
