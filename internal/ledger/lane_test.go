package ledger

import (
	"sync"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
)

func TestAProfileAtItsLimitHoldsUpNoOther(t *testing.T) {
	f := newFixture(t, testenv.MemoryFolder)
	s := f.running(3, job.Settings{})
	limited := func() *Reservation {
		r := f.reservation()
		r.Profile, r.Limits = "limited", config.Limits{Concurrency: 1}
		return r
	}
	first := flight{Journal: s.journal(1)}
	var err error
	first.call, err = first.Reserve(limited())
	f.must(err)

	waits, second, granted := make(chan struct{}), s.journal(2), make(chan error)
	r, once := limited(), sync.OnceFunc(func() { close(waits) })
	r.Waiting = func(string) { once() }
	go func() {
		_, err := second.Reserve(r)
		granted <- err
	}()
	<-waits
	s.send(3)
	f.equal("calls in flight", f.now(s.batch).Books.Live.Calls, int64(2))
	f.must(first.answer(Succeeded, "1"))
	f.must(<-granted)
}
