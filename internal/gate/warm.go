package gate

import (
	"hash/fnv"
	"io"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/model"
)

// leastCachedBytes is about the shortest prefix that any provider caches.
const leastCachedBytes = 2048

// warmer lets one call write a prompt cache before the others are sent to read it.
type warmer struct {
	turn, warm chan struct{}
}

// awaitCache returns when the request may be sent. If it is the one to warm the
// cache, done is not nil, and must be told whether it was answered.
func (r *Route) awaitCache(request *model.Request) (done func(answered bool), err error) {
	size := len(request.System)
	for _, cached := range request.Cached {
		size += len(cached)
	}
	if !r.Target.Traits.WarmsCache || size < leastCachedBytes {
		return nil, nil
	}
	prefix := fnv.New64a()
	for _, part := range append([]string{request.System}, request.Cached...) {
		_, _ = io.WriteString(prefix, part) // Hashes never fail.
	}
	stored, _ := r.warmers.LoadOrStore(prefix.Sum64(), &warmer{turn: make(chan struct{}, 1), warm: make(chan struct{})})
	w := stored.(*warmer)
	select {
	case <-w.warm:
		return nil, nil
	case <-r.batch.Stop.Done():
		return nil, ledger.ErrStopped
	case w.turn <- struct{}{}:
	}
	return func(answered bool) {
		if answered {
			close(w.warm)
		} else {
			<-w.turn
		}
	}, nil
}
