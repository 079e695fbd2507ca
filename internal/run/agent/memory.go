package agent

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/model"
)

// maxAttachedBytes takes several times as much memory, since each file is also encoded into a request.
const maxAttachedBytes = 48 << 20

// Memory bounds the bytes of attachments that a run's items hold at once.
type Memory struct {
	// reading lets one item at a time hold files that have yet to be counted.
	reading sync.Mutex
	held    *semaphore.Weighted
}

// NewMemory returns one that holds nothing.
func NewMemory() *Memory { return &Memory{held: semaphore.NewWeighted(maxAttachedBytes)} }

// hold reads an item's files, and waits until there is room for them. free is never nil.
func (m *Memory) hold(stop context.Context, files []string, read func() ([]model.Attachment, error)) (attachments []model.Attachment, free func(), err error) {
	if free = func() {}; m == nil || len(files) == 0 {
		attachments, err = read()
		return attachments, free, err
	}
	m.reading.Lock()
	defer m.reading.Unlock()
	if stop.Err() != nil {
		return nil, free, ledger.ErrStopped
	}
	if attachments, err = read(); err != nil {
		return nil, free, err
	}
	var size int64
	for _, a := range attachments {
		size = min(size+int64(len(a.Data)), maxAttachedBytes)
	}
	if m.held.Acquire(stop, size) != nil {
		return nil, free, ledger.ErrStopped
	}
	return attachments, func() { m.held.Release(size) }, nil
}
