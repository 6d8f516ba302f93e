package jev

import (
	"context"
	"time"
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
