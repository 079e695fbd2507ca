package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/engine"
)

// maxHold is how long a worker may sit on rows that others could be starting.
const maxHold = 2 * partitionTime

// consumer is a worker's run of one revision of a batch, within one term.
type consumer struct {
	*member
	batch *ledger.Batch
	run   *engine.Run
	// working ends when the consumer is to start no more items.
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

// startConsumer prepares the batch, and takes its jobs until the run stops. It then reports to m.ended.
func (m *member) startConsumer(ctx, term context.Context, b *ledger.Batch) (c *consumer, err error) {
	c = &consumer{member: m, batch: b, feeds: map[ledger.Lease]feed{}}
	local, tidy, err := engine.OnThisMachine(b)
	if err != nil {
		return nil, err
	}
	c.working, c.stop = during(ctx, term)
	if c.run, err = engine.Start(c.working, m.Env, local); err != nil {
		c.stop()
		tidy()
		return nil, err
	}
	c.run.Within(m.share)
	if c.offered = c.run.Slots(); m.presence.Slots > 0 {
		c.offered = min(c.offered, m.presence.Slots)
	}
	c.atOnce = feeders(b, c.offered*c.run.RowsPerSlot())
	if err = c.run.CheckMachine(); err == nil {
		c.queue, err = newQueue(m.store, b, c.atOnce, c.work)
	}
	if err != nil {
		c.stop()
		defer tidy()
		return nil, errors.Join(err, c.run.Wait())
	}
	m.consumers++
	go func() {
		if m.alone {
			// Its commands and tools must not go on in a workspace that is no longer its own.
			defer context.AfterFunc(term, c.run.Abort)()
		}
		c.takeJobs()
		err := c.run.Wait()
		c.stop()
		tidy()
		m.ended <- errors.Join(c.err, err)
	}()
	return c, nil
}

func (c *consumer) takeJobs() {
	if c.run.AwaitSlot(); c.stopped() {
		return
	}
	calm := context.WithoutCancel(c.working)
	if err := c.queue.Start(calm); err != nil {
		c.fail(c.store.Explain(err))
		return
	}
	<-c.run.Stopped()
	_ = c.queue.Stop(calm) // It fails only when its context ends.
}

func (c *consumer) stopped() bool {
	select {
	case <-c.run.Stopped():
		return true
	default:
		return false
	}
}

func (c *consumer) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.err = err
	}
	c.stop()
}

func (c *consumer) failed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err != nil || c.run.Failed()
}

// work is a partition's job. It lasts until the worker has room for more, which keeps River from fetching sooner.
func (c *consumer) work(queued ledger.Lease) {
	// A stopped run claims too, and so gives the rows back at once.
	lease, err := c.store.Claim(context.WithoutCancel(c.working), c.batch, queued, c.presence.ID, c.window())
	if err != nil {
		c.fail(err)
		return
	}
	if lease == nil {
		c.noticeChange()
		return
	}
	feeding, handBack := context.WithCancel(c.working)
	defer handBack()
	c.mu.Lock()
	c.feeds[*lease] = feed{time.Now(), handBack}
	c.mu.Unlock()
	c.run.Feed(feeding, *lease)
	c.mu.Lock()
	delete(c.feeds, *lease)
	c.mu.Unlock()
	c.run.AwaitSlot()
}

// noticeChange keeps a consumer from using up the jobs of a later revision.
func (c *consumer) noticeChange() {
	if now, err := c.store.Reload(c.working, c.batch); err == nil && now.Revision != c.batch.Revision {
		c.stop()
	}
}

func (c *consumer) window() ledger.Window {
	c.mu.Lock()
	defer c.mu.Unlock()
	shared := c.division
	rows := func(b *ledger.Batch) int64 { return shared.partitionRows(b, int64(c.run.RowsPerSlot())) }
	w := ledger.Window{Partitions: (c.division.active + 1) * c.atOnce, Rows: rows, Enqueue: c.queue.enqueue}
	if w.InOrder = inOrder(c.batch); w.InOrder {
		w.Partitions = 1
	}
	return w
}

// adjust fits the consumer to how its batch stands.
func (c *consumer) adjust(standing ledger.Standing) {
	now := divide(standing.Settings.CallLimit(), standing.Members, c.presence.ID)
	c.mu.Lock()
	defer c.mu.Unlock()
	joined := now.active > c.division.active
	c.division = now
	for _, f := range c.feeds {
		if now.own == 0 || now.active > 1 && (joined || time.Since(f.since) > maxHold) {
			f.handBack()
		}
	}
	last := len(c.feeds) == 0 && standing.Queued == 0 && (standing.IsHeld() || !hasUnopenedRows(standing.Batch))
	c.share.Set(now.own, !last)
}

func hasUnopenedRows(b *ledger.Batch) bool {
	return b.Counts.Pending > 0 && b.NextRow <= b.Counts.Total
}
