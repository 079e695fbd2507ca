package gate

import (
	"hash/fnv"
	"io"
	"math"

	"github.com/tranche/tranche/model"
)

// minCachedBytes is about the shortest prefix that any provider caches.
const minCachedBytes = 2048

// awaitCache lets one call write a prompt cache before the others are sent to
// read it. For that call, done is not nil, and must be told whether it was answered.
func (r *Route) awaitCache(request *model.Request) (done func(answered bool), err error) {
	size := len(request.System)
	for _, cached := range request.Cached {
		size += len(cached)
	}
	if !r.Target.Traits.WarmsCache || size < minCachedBytes {
		return nil, nil
	}
	prefix := fnv.New64a()
	for _, part := range append([]string{request.System}, request.Cached...) {
		_, _ = io.WriteString(prefix, part) // Hashes never fail.
	}
	return leaderOf(&r.warmers, prefix.Sum64()).await(r.batch.Stop, math.MaxInt)
}
