package jev

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// requestsPerHedge keeps hedges to a tenth of all requests, of which mostSaved may be saved up.
	requestsPerHedge = 10
	mostSaved        = 10
	// soonestHedge keeps the jitter of a fast server nearby from counting as slowness.
	soonestHedge = 100 * time.Millisecond
)

// fly sends a flight's request, and once more if it is slow. Slowness strikes single requests, so the second is
// usually back long before the first.
func (c *Client) fly(f *flight) {
	began := time.Now()
	// Callers who come and go must not keep a lost request alive for ever.
	defer time.AfterFunc(longestWait, func() { f.cancel(context.DeadlineExceeded) }).Stop()
	r := c.race(f)
	if r.err == nil {
		c.pace.observe(time.Since(began))
	}
	c.board.land(f, r)
}

func (c *Client) race(f *flight) result {
	m, err := c.endpoint.compose(f.request)
	if err != nil {
		return result{err: errUnsendable}
	}
	delay, known := c.pace.depart()
	if f.request.Shadow || !known {
		return c.attempt(f.ctx, m)
	}
	results := make(chan result, 2)
	go func() { results <- c.attempt(f.ctx, m) }()
	// Once the first attempt has failed, trying again is up to the callers.
	unsent, giveUp := context.WithCancel(f.ctx)
	defer giveUp()
	hedging := make(chan bool, 1)
	timer := time.AfterFunc(delay, func() {
		send := c.mayHedge(unsent, f.request.Tenant)
		f.hedged.Store(send)
		hedging <- send
		if send {
			c.hedges.Inc()
			results <- c.attempt(f.ctx, m)
		}
	})
	first := <-results
	giveUp()
	if timer.Stop() || !<-hedging || first.err == nil || len(first.answers) > 0 {
		return first
	}
	return <-results
}

// mayHedge waits until both the budget for hedges and the quota allow one.
func (c *Client) mayHedge(ctx context.Context, tenant string) bool {
	if !c.pace.spend() {
		return false
	}
	place := c.quota.enter(hedge, tenant)
	defer c.quota.withdraw(place)
	select {
	case <-place.granted:
		return true
	case <-ctx.Done():
		return false
	}
}

// pace learns how long Jev takes, and keeps the budget for hedges.
type pace struct {
	mu     sync.Mutex
	recent [64]time.Duration
	seen   int
	slow   time.Duration // zero until enough was seen
	credit int
}

func (p *pace) observe(took time.Duration) {
	const every = 8
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recent[p.seen%len(p.recent)] = took
	p.seen++
	if p.seen%every == 0 {
		recent := p.recent
		sorted := recent[:min(p.seen, len(recent))]
		slices.Sort(sorted)
		// Well above what four in five take: few are hedged needlessly, and a run of slow ones does not move it.
		p.slow = max(sorted[len(sorted)*4/5]*3/2, soonestHedge)
	}
}

// depart counts a request, and says after how long it is slow.
func (p *pace) depart() (time.Duration, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.credit = min(p.credit+1, mostSaved*requestsPerHedge)
	return p.slow, p.slow > 0
}

func (p *pace) spend() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.credit < requestsPerHedge {
		return false
	}
	p.credit -= requestsPerHedge
	return true
}

// allowance is the time that a request should have left when it is sent.
func (p *pace) allowance() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slow == 0 {
		return time.Second
	}
	return 2 * p.slow
}
