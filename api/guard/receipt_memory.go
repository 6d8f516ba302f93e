package guard

import (
	"context"
	"maps"
	"sync"
	"time"
)

// ReceiptMemory knows which receipts were used. The replicas of a tool server share one, such as a table with a
// unique key or Redis's SET NX.
type ReceiptMemory interface {
	// Spend marks the claims' DecisionID as used, at least until the given time, and reports whether this was its
	// first use. It must be atomic. An error refuses the call.
	Spend(ctx context.Context, claims ReceiptClaims, until time.Time) (first bool, err error)
}

// processMemory counts every receipt from before its own start as used, so that a restart allows no replay.
type processMemory struct {
	started time.Time

	mu    sync.Mutex // guards used and swept
	used  map[string]time.Time
	swept time.Time
}

func newProcessMemory() *processMemory {
	return &processMemory{started: time.Now(), used: map[string]time.Time{}}
}

func (m *processMemory) Spend(_ context.Context, claims ReceiptClaims, until time.Time) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now := time.Now(); now.Sub(m.swept) > time.Minute {
		maps.DeleteFunc(m.used, func(_ string, until time.Time) bool { return until.Before(now) })
		m.swept = now
	}
	if _, used := m.used[claims.DecisionID]; used || claims.IssuedAt < m.started.Unix() {
		return false, nil
	}
	m.used[claims.DecisionID] = until
	return true, nil
}
