package engine

import (
	"context"
	"sync"
)

// backlog bounds the shadow work that waits for Jev, in calls and in bytes, overall and for each namespace.
type backlog struct {
	mu     sync.Mutex
	total  int
	shares map[string]int
	work   sync.WaitGroup
}

const (
	backlogBytes = 32 << 20
	// leastWeight stands for a small call's goroutine and state, and so caps the backlog at 512 calls.
	leastWeight = 64 << 10
)

// later runs work in the background, unless the backlog is full.
func (a *assessment) later(ctx context.Context, work func(context.Context)) bool {
	b, namespace := &a.engine.backlog, a.caller.Namespace
	weight := leastWeight + 2*(len(a.call.RawArgs)+len(a.call.RawContext))
	if !b.reserve(namespace, weight) {
		return false
	}
	b.work.Go(func() {
		defer b.reserve(namespace, -weight)
		work(ctx)
	})
	return true
}

// reserve lets a namespace take at most as much as it leaves free, so that there is always room for another.
func (b *backlog) reserve(namespace string, weight int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if weight > 0 && b.shares[namespace]+weight > backlogBytes-b.total {
		return false
	}
	if b.shares == nil {
		b.shares = map[string]int{}
	}
	b.total += weight
	if b.shares[namespace] += weight; b.shares[namespace] == 0 {
		delete(b.shares, namespace)
	}
	return true
}

// Drain waits until the shadow work in the background is recorded. Call it once no more calls arrive.
func (e *Engine) Drain() { e.backlog.work.Wait() }
