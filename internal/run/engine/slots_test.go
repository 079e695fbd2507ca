package engine

import (
	"sync/atomic"
	"testing"
)

// fill takes all the slots that a share can get without waiting.
func fill(share *Share) (taken int) {
	stop := make(chan struct{})
	close(stop)
	for share.acquire(new(atomic.Int64), stop) {
		taken++
	}
	return taken
}

func TestBatchesShareAHostsSlots(t *testing.T) {
	slots := NewSlots(10)
	slow, quick, modest := slots.Share(), slots.Share(), slots.Share()
	takes := func(when string, share *Share, want int) {
		t.Helper()
		if got := fill(share); got != want {
			t.Errorf("%s, a batch took %d slots, not %d", when, got, want)
		}
	}
	takes("with no share yet", slow, 0)
	slow.Set(100, true)
	takes("alone", slow, 10)

	quick.Set(100, true)
	modest.Set(2, true)
	takes("on a full host", quick, 0)
	for range 10 {
		slow.release()
	}
	takes("beside two others", slow, 4)
	takes("beside two others", quick, 4)
	takes("at its own limit", modest, 2)

	modest.release()
	modest.release()
	modest.Close()
	quick.Set(100, false)
	takes("once the others have no rows left", slow, 2)
}
