package gate

import (
	"context"
	"sync"

	"github.com/tranche/tranche/internal/ledger"
)

// leader holds callers back until one of them, going ahead alone, has succeeded.
type leader struct {
	turn, open chan struct{}
	failures   int
}

func leaderOf(leaders *sync.Map, key any) *leader {
	stored, found := leaders.Load(key)
	if !found {
		stored, _ = leaders.LoadOrStore(key, &leader{turn: make(chan struct{}, 1), open: make(chan struct{})})
	}
	return stored.(*leader)
}

// await returns when the caller may go on. If it is to go ahead, done is not nil
// and must be told how it fared. After maxFailures all are let through.
func (l *leader) await(stop context.Context, maxFailures int) (done func(succeeded bool), err error) {
	select {
	case <-l.open:
		return nil, nil
	case <-stop.Done():
		return nil, ledger.ErrStopped
	case l.turn <- struct{}{}:
	}
	return func(succeeded bool) {
		if l.failures++; succeeded || l.failures >= maxFailures {
			close(l.open)
		} else {
			<-l.turn
		}
	}, nil
}
