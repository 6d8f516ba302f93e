package server

import (
	"sync"

	"checkrein.dev/checkrein/api/guard"
)

// budget shares a scarce thing among namespaces. None may hold more than is left free, so one flood takes half at
// most, two take a third each, and there is room for a quiet namespace throughout.
type budget struct {
	mu   sync.Mutex // guards free and held
	free int64
	held map[string]int64
}

func newBudget(size int64) *budget { return &budget{free: size, held: map[string]int64{}} }

// share is what one request holds of a budget.
type share struct {
	budget    *budget
	namespace string
	size      int64
}

func (s *share) grow(size int64) error {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	held := b.held[s.namespace] + size
	if held > b.free-size {
		return guard.Problemf(guard.CodeOverloaded,
			"namespace %s has too many requests in flight, or too large ones: retry in a moment, or send fewer at once", s.namespace)
	}
	b.held[s.namespace] = held
	b.free -= size
	s.size += size
	return nil
}

func (s *share) release() {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += s.size
	if held := b.held[s.namespace] - s.size; held > 0 {
		b.held[s.namespace] = held
	} else {
		delete(b.held, s.namespace)
	}
}
