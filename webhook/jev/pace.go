package jev

import (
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
