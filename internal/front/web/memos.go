package web

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/tranche/tranche/internal/control/results"
)

const maxMemos = 64

// memos keeps figures that take a reading of every row, for as long as their batches stay the same.
type memos struct {
	mu    sync.Mutex
	byKey map[string]any
}

func recall[T any](ctx context.Context, s *Server, what string, ids []string, compute func() (T, error)) (value T, _ error) {
	stamp, err := s.svc.Results.Stamp(ctx, ids...)
	if err != nil {
		return value, err
	}
	m, key := &s.memos, what+"\n"+stamp
	m.mu.Lock()
	value, known := m.byKey[key].(T)
	m.mu.Unlock()
	if known {
		return value, nil
	}
	if value, err = compute(); err != nil {
		return value, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.byKey) == 0 || len(m.byKey) == maxMemos {
		m.byKey = map[string]any{}
	}
	m.byKey[key] = value
	return value, nil
}

// withGold adds the batch whose corrections are the gold, if that is another.
func withGold(gold string, ids ...string) []string {
	if other, named := strings.CutPrefix(gold, results.CorrectionsAsGold+":"); named {
		return append(slices.Clone(ids), other)
	}
	return ids
}
