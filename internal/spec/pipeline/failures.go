package pipeline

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

// OldFailures are the faults for good of a job's last batch, which are not paid for again. It may be nil.
type OldFailures struct {
	pipeline *Pipeline
	faults   map[[sha256.Size]byte]*job.Fault
}

// OldFailures returns nil if the job takes over none, or their batch has been deleted.
func (p *Pipeline) OldFailures(ctx context.Context, store Ledger) (*OldFailures, error) {
	if p.Plan.FailedIn == "" {
		return nil, nil
	}
	b, err := store.Batch(ctx, p.Plan.FailedIn)
	if problem.CodeOf(err) == problem.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	old := &OldFailures{p, map[[sha256.Size]byte]*job.Fault{}}
	for item, err := range store.Items(ctx, b, ledger.Filter{State: job.ItemFailed}) {
		if err != nil || len(old.faults) == maxOldFailures {
			return old, err
		}
		if item.Fault.IsForGood() {
			old.faults[old.keyOf(item.Row)] = item.Fault
		}
	}
	return old, nil
}

// Of returns the fault that a row would meet again, or nil.
func (o *OldFailures) Of(row job.Row) *job.Fault {
	if o == nil {
		return nil
	}
	return o.faults[o.keyOf(row)]
}

// keyOf stands for a row and all of it that the job reads.
func (o *OldFailures) keyOf(row job.Row) [sha256.Size]byte {
	read := append([]byte{}, row.Key[:]...)
	if !o.pipeline.Single {
		return sha256.Sum256(append(read, row.Data...))
	}
	fields := record.Parse(row.Data)
	for _, name := range o.pipeline.Used {
		value, _ := fields.Get(name)
		read = record.AppendString(read, string(value))
	}
	return sha256.Sum256(read)
}
