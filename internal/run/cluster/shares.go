package cluster

import (
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/engine"
)

const (
	// A partition is sized to keep a worker supplied for about this long.
	partitionTime = time.Second
	// maxSpan bounds a partition in which few rows are pending.
	maxSpan = 10 * engine.DefaultPartition
	// maxFeeders bounds how many small partitions a worker takes at once.
	maxFeeders = 32
)

// division is how a batch's concurrency is shared out.
type division struct {
	// own is this worker's part, of total. active counts the workers that have one.
	own, total, active int
}

// divide shares limit in proportion to slots. What does not divide goes to the longest-serving members.
func divide(limit int, members []ledger.Member, self string) (d division) {
	offered := 0
	for _, m := range members {
		offered += m.Slots
	}
	limit = min(limit, offered)
	reached := 0
	for _, m := range members {
		if m.Slots == 0 {
			continue
		}
		reached += m.Slots
		part := ceilDiv(limit*reached, offered) - d.total
		if d.total += part; part > 0 {
			d.active++
		}
		if m.Worker == self {
			d.own = part
		}
	}
	return d
}

func ceilDiv[N int | int64](a, b N) N { return (a + b - 1) / b }

// inOrder says whether each of a batch's rows must end before the next starts.
func inOrder(b *ledger.Batch) bool {
	return b.Settings.CallLimit() == 1 && (b.Kind.Rules().Sequential || b.Settings.StopsOnError())
}

// feeders is how many partitions a worker must start at once to fill its slots.
func feeders(b *ledger.Batch, slots int) int {
	switch size := b.Settings.PartitionSize; {
	case inOrder(b):
		return 1
	case b.IsHeld():
		return min(slots, maxFeeders)
	case size != nil:
		return min(ceilDiv(slots, *size), maxFeeders)
	}
	return 1
}

// partitionRows sizes the next partition: large enough to be worth a job, and
// small enough that workers end together.
func (d division) partitionRows(b *ledger.Batch, rowsPerSlot int64) int64 {
	if size := b.Settings.PartitionSize; size != nil {
		return int64(*size)
	}
	if d.active <= 1 {
		return engine.DefaultPartition
	}
	rows := int64(ceilDiv(d.total, d.active))
	if finished := b.Counts.Succeeded + b.Counts.Failed; finished > 0 {
		each := max(b.Books.Used.Time/time.Duration(finished), time.Microsecond)
		rows = max(rows, rows*int64(partitionTime)/int64(each))
	}
	pending := max(b.Counts.Pending, 1)
	rows = max(rows, int64(ceilDiv(d.total, d.active))*rowsPerSlot)
	rows = min(rows, engine.DefaultPartition, ceilDiv(pending, int64(2*d.active)))
	rows = ceilDiv(rows, rowsPerSlot) * rowsPerSlot
	// After a retry, the pending rows lie scattered among finished ones.
	return min(rows*max((b.Counts.Total-b.NextRow+1)/pending, 1), maxSpan)
}
