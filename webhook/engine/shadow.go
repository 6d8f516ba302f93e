package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/webhook/record"
)

// shadowPatience is the longest that a shadow caller waits for the store, each time.
const shadowPatience = time.Second

// shadow allows the call, and records what enforce would have done. Jev is asked after the caller has its answer.
func (a *assessment) shadow(ctx context.Context) (guard.Decision, *record.Record, error) {
	ctx = context.WithoutCancel(ctx) // the call runs whether or not its caller stays to hear so
	brief, cancel := context.WithTimeout(ctx, shadowPatience)
	defer cancel()
	a.checkExactly(brief)

	decision := guard.Decision{ID: a.id, Verdict: guard.Allow, Mode: guard.Shadow, Receipt: a.receipt(brief, a.id, a.now)}
	judged := slices.ContainsFunc(a.parts, func(p part) bool { return p.inquiry != nil }) && !a.denied()
	judgeAndCommit := func(ctx context.Context) settlement {
		if a.consultStore(ctx) {
			a.askJev(ctx, a.inForce())
		}
		if !deniedExactly(a.reasons()) {
			a.askJev(ctx, a.partsWhere(true))
		}
		return a.commit(ctx)
	}
	result := settlement{earlier: a.earlierInShadow(brief, judged)}
	switch {
	case result.earlier != nil:
	case judged && a.patient:
		result = judgeAndCommit(ctx)
	case judged && a.later(ctx, func(ctx context.Context) { a.answered = true; judgeAndCommit(ctx) }):
		return decision, nil, nil
	case judged:
		a.leaveUnjudged()
		fallthrough
	default:
		result = a.commit(brief)
	}
	if earlier := result.earlier; earlier != nil {
		decision.ID, decision.Receipt = earlier.DecisionID, a.receipt(brief, earlier.DecisionID, earlier.Time)
	}
	return decision, result.entry.Record, nil
}

// earlierInShadow finds a resend's first allow, for a call that will be answered before its commit could find it.
func (a *assessment) earlierInShadow(ctx context.Context, judged bool) *record.Allowance {
	if !judged || a.call.IdempotencyKey == "" {
		return nil
	}
	standing, err := a.engine.options.Store.Standing(ctx, record.Claim{Now: a.now, IdempotencyKey: a.claim().IdempotencyKey})
	if err != nil || standing.Earlier == nil || standing.Earlier.Digest != a.digest {
		return nil
	}
	return standing.Earlier
}

func (a *assessment) leaveUnjudged() {
	for _, p := range a.parts {
		if p.inquiry != nil {
			p.inquiry.unjudged = "the queue of shadow calls was full"
		}
	}
}

// tryShadowPolicies asks the questions of an enforced call's shadow policies, after the caller has its answer.
// They get requests of their own, so that their failures have no effect. It returns the record as it then stands.
func (a *assessment) tryShadowPolicies(ctx context.Context, result settlement) *record.Record {
	r := result.entry.Record
	if r == nil || r.Resend || result.lost || !slices.ContainsFunc(a.partsWhere(true), hasInquiry) || deniedExactly(r.Reasons) {
		return r
	}
	amend := func(ctx context.Context) *record.Record {
		a.askJev(ctx, a.partsWhere(true))
		amended := *r
		amended.Requests = a.requests
		a.addResults(&amended, result.totals)
		if err := a.engine.options.Store.Amend(ctx, &amended); err != nil {
			logStoreFailure(err)
		}
		return &amended
	}
	if a.patient {
		return amend(ctx)
	}
	a.later(context.WithoutCancel(ctx), func(ctx context.Context) { amend(ctx) })
	return r
}

// deniedExactly reports whether something other than a judge denied the call, which then never reaches Jev.
func deniedExactly(reasons []record.Reason) bool {
	return slices.ContainsFunc(reasons, func(reason record.Reason) bool {
		return reason.Verdict == guard.Deny && reason.Layer != record.LayerJudge
	})
}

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
