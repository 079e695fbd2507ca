package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/engine"
)

// patience is how long a worker may sit on rows that others could be starting.
const patience = 2 * partitionTime

// shift is a worker's run of one revision of a batch, within one term.
type shift struct {
	*attendance
	batch *ledger.Batch
	run   *engine.Run
	// working ends when the shift is to start no more items.
	working context.Context
	stop    context.CancelFunc
	queue   queue
	atOnce  int
	// offered is the slots that the worker has enlisted with.
	offered int

	mu       sync.Mutex
	division division
	feeds    map[ledger.Lease]feed
	err      error
}

// feed is a partition whose items are being started.
type feed struct {
	since    time.Time
	handBack context.CancelFunc
}

// startShift prepares the batch, and takes its jobs until the run stops. It then reports to a.ended.
func (a *attendance) startShift(ctx, term context.Context, b *ledger.Batch) (s *shift, err error) {
	s = &shift{attendance: a, batch: b, feeds: map[ledger.Lease]feed{}}
	local, tidy, err := engine.OnThisMachine(b)
	if err != nil {
		return nil, err
	}
	s.working, s.stop = during(ctx, term)
	if s.run, err = engine.Start(s.working, a.Env, local); err != nil {
		s.stop()
		tidy()
		return nil, err
	}
	s.run.Within(a.share)
	if s.offered = s.run.Slots(); a.presence.Slots > 0 {
		s.offered = min(s.offered, a.presence.Slots)
	}
	s.atOnce = feeders(b, s.offered)
	if err = s.run.CheckMachine(); err == nil {
		s.queue, err = newQueue(a.store, b, s.atOnce, s.work)
	}
	if err != nil {
		s.stop()
		defer tidy()
		return nil, errors.Join(err, s.run.Wait())
	}
	a.shifts++
	go func() {
		if a.alone {
			// Its commands and tools must not go on in a workspace that is no longer its own.
			defer context.AfterFunc(term, s.run.Abort)()
		}
		s.takeJobs()
		err := s.run.Wait()
		s.stop()
		tidy()
		a.ended <- errors.Join(s.err, err)
	}()
	return s, nil
}

func (s *shift) takeJobs() {
	if s.run.AwaitSlot(); s.stopped() {
		return
	}
	calm := context.WithoutCancel(s.working)
	if err := s.queue.Start(calm); err != nil {
		s.fail(s.store.Explain(err))
		return
	}
	<-s.run.Stopped()
	_ = s.queue.Stop(calm) // It fails only when its context ends.
}

func (s *shift) stopped() bool {
	select {
	case <-s.run.Stopped():
		return true
	default:
		return false
	}
}

func (s *shift) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
	}
	s.stop()
}

func (s *shift) failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err != nil || s.run.Failed()
}

// work is a partition's job. It lasts until the worker has room for more, which keeps River from fetching sooner.
func (s *shift) work(queued ledger.Lease) {
	// A stopped run claims too, and so gives the rows back at once.
	lease, err := s.store.Claim(context.WithoutCancel(s.working), s.batch, queued, s.presence.ID, s.window())
	if err != nil {
		s.fail(err)
		return
	}
	if lease == nil {
		s.noticeChange()
		return
	}
	feeding, handBack := context.WithCancel(s.working)
	defer handBack()
	s.mu.Lock()
	s.feeds[*lease] = feed{time.Now(), handBack}
	s.mu.Unlock()
	s.run.Feed(feeding, *lease)
	s.mu.Lock()
	delete(s.feeds, *lease)
	s.mu.Unlock()
	s.run.AwaitSlot()
}

// noticeChange keeps a shift from using up the jobs of a later revision.
func (s *shift) noticeChange() {
	if now, err := s.store.Reload(s.working, s.batch); err == nil && now.Revision != s.batch.Revision {
		s.stop()
	}
}

func (s *shift) window() ledger.Window {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := ledger.Window{Partitions: (s.division.active + 1) * s.atOnce, Rows: s.division.partitionRows, Enqueue: s.queue.enqueue}
	if w.InOrder = inOrder(s.batch); w.InOrder {
		w.Partitions = 1
	}
	return w
}

// adjust fits the shift to how its batch stands.
func (s *shift) adjust(standing ledger.Standing) {
	now := divide(standing.Settings.CallLimit(), standing.Members, s.presence.ID)
	s.mu.Lock()
	defer s.mu.Unlock()
	joined := now.active > s.division.active
	s.division = now
	for _, f := range s.feeds {
		if now.own == 0 || now.active > 1 && (joined || time.Since(f.since) > patience) {
			f.handBack()
		}
	}
	last := len(s.feeds) == 0 && standing.Queued == 0 && (standing.Pilot != nil || !hasUnopenedRows(standing.Batch))
	s.share.Set(now.own, !last)
}

func hasUnopenedRows(b *ledger.Batch) bool {
	return b.Counts.Pending > 0 && b.NextRow <= b.Counts.Total
}
