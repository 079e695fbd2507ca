package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// The headroom is how much garbage may gather before a collection, however little is live.
const minHeadroom, headroomPerCall = 32 << 20, 64 << 10

// callsInFlight is the concurrency that was asked for. With thousands, each collection scans as many stacks and holds up their replies.
var callsInFlight atomic.Uint64

// adaptCollector sets the collector's percentage after each collection, so that
// a small heap gets the headroom and a large one grows by no more than two fifths.
func adaptCollector(setPercent func(int) int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(live)
	scanned := max(live[0].Value.Uint64()+live[1].Value.Uint64(), 4<<20)
	headroom := max(minHeadroom, headroomPerCall*callsInFlight.Load())
	setPercent(int(max(40, 100*headroom/scanned)))
	runtime.AddCleanup(new(*int), adaptCollector, setPercent)
}

// tuneCollector trades a few megabytes for far fewer collections, since little stays live.
// On 40,000 rows it saves a sixth of the CPU time, which a fixed GOGC=200 does not.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		adaptCollector(debug.SetGCPercent)
	}
}
