package engine

import (
	"context"
	"crypto/sha256"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// maxOldFailures bounds their memory. Any beyond it are tried again.
const maxOldFailures = 200_000

// loadOldFailures reads the faults for good of the job's last batch, unless that has been deleted.
func (r *Run) loadOldFailures(ctx context.Context) error {
	if r.pipeline.Plan.FailedIn == "" {
		return nil
	}
	b, err := r.Store.Batch(ctx, r.pipeline.Plan.FailedIn)
	if problem.CodeOf(err) == problem.NotFound {
		return nil
	} else if err != nil {
		return err
	}
	r.oldFailures = map[[sha256.Size]byte]*job.Fault{}
	for item, err := range r.Store.Items(ctx, b, ledger.Filter{State: job.ItemFailed}) {
		if err != nil || len(r.oldFailures) == maxOldFailures {
			return err
		}
		if item.Fault.IsForGood() {
			r.oldFailures[r.failureKey(item)] = item.Fault
		}
	}
	return nil
}

// failureKey stands for a row and all of it that the job reads.
func (r *Run) failureKey(item *ledger.Item) [sha256.Size]byte {
	read, fields := append([]byte{}, item.Key[:]...), record.Parse(item.Data)
	if !r.pipeline.Single {
		return sha256.Sum256(append(read, item.Data...))
	}
	for _, name := range r.pipeline.Used {
		value, _ := fields.Get(name)
		read = record.AppendString(read, string(value))
	}
	return sha256.Sum256(read)
}

// failsAsBefore ends an item that has not been tried in this batch as it ended in the last.
func (t *Task) failsAsBefore() bool {
	if t.Item.Position.FailedBefore = false; t.run.oldFailures == nil || t.Item.Entries > 0 {
		return false
	}
	fault := t.run.oldFailures[t.run.failureKey(t.Item)]
	if fault != nil {
		t.fail(fault)
		t.Item.Position.FailedBefore, t.Item.Position.Since = true, t.Item.Entries
	}
	return fault != nil
}
