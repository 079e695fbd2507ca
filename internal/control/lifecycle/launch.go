package lifecycle

import (
	"cmp"
	"context"
	"encoding/binary"
	"reflect"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/artifact"
)

// Create stores a batch as ready. Its error is ledger.ErrExists if the id is taken.
func (s *Service) Create(ctx context.Context, draft ledger.Draft, withRunFolder bool) (*ledger.Batch, error) {
	if withRunFolder {
		draft.Plan.RunFolder = string(artifact.NameFolder(s.Config.OutputsRoot(), ledger.NewUID(), time.Now()))
	}
	return s.Store.Create(ctx, draft)
}

// Configure lays settings over a batch's, unless that changes nothing.
func (s *Service) Configure(ctx context.Context, b *ledger.Batch, settings job.Settings) (*ledger.Batch, error) {
	if !changesSettings(b, settings) {
		return b, nil
	}
	return s.Store.Apply(ctx, b, ledger.Command{Action: job.Configure, Settings: settings})
}

// Launch makes a batch running, unless it has completed. With retry, its failed items run again.
func (s *Service) Launch(ctx context.Context, b *ledger.Batch, settings job.Settings, retry bool, pilot int) (*ledger.Batch, error) {
	sample, err := s.PilotRows(ctx, b, pilot)
	if err != nil {
		return nil, err
	}
	// A list that a failure stopped goes on with the prompt that failed.
	retry = retry || b.Kind == job.PromptList && b.Pause != nil && b.Pause.Code == job.PausedItemFailed
	for {
		if b, err = s.Store.Reload(ctx, b); err != nil {
			return nil, err
		}
		retry = retry && (b.Counts.Unsuccessful() > 0 || b.State == job.Cancelled)
		c := ledger.Command{ExpectedRevision: &b.Revision, Settings: settings, Pilot: sample}
		switch {
		case retry && b.State == job.Running:
			c = ledger.Command{Action: job.Pause, ExpectedRevision: &b.Revision, Reason: "to retry the failed items"}
		case retry:
			c = ledger.Command{Action: job.Retry, ExpectedRevision: &b.Revision}
		case b.State == job.Cancelled:
			return nil, problem.New(problem.IllegalTransition, "batch %s was cancelled; to go on with it, add --retry-failed or first type: tranche retry %s", b.ID, b.ID)
		case b.State == job.Ready:
			c.Action = job.Start
		case b.State == job.Paused:
			c.Action = job.Resume
		case b.State == job.Running && (changesSettings(b, settings) || changesPilot(b, sample)):
			c.Action = job.Configure
		default:
			return b, nil
		}
		moved, err := s.Store.Apply(ctx, b, c)
		switch {
		case problem.CodeOf(err) == problem.StaleRevision:
			// Another process moved the batch first, so look again.
		case err != nil || moved.State == job.Running:
			return moved, err
		case c.Action == job.Retry:
			retry = false
		}
	}
}

// changesPilot goes by size alone, since one size always gives the same rows.
func changesPilot(b *ledger.Batch, sample []int64) bool {
	return sample != nil && int64(len(sample)) != cmp.Or(b.Pilot, &ledger.Pilot{}).Rows
}

// PilotRows picks n rows spread evenly over the lengths of those that need work, in row
// order. It returns nil if no pilot is asked for, and no rows if it would be the whole batch.
func (s *Service) PilotRows(ctx context.Context, b *ledger.Batch, n int) ([]int64, error) {
	if n <= 0 {
		return nil, nil
	}
	if int64(n) >= b.Counts.Total-b.ToSkip.Rows {
		return []int64{}, nil
	}
	p, err := s.Batches.Pipeline(ctx, b)
	if err != nil {
		return nil, err
	}
	d, err := s.Store.DatasetOf(ctx, b)
	if err != nil {
		return nil, err
	}
	sorter := extsort.New(s.Store.Folder())
	defer sorter.Close()
	var valid, rank int64
	for row, err := range s.Store.Rows(ctx, d, 0) {
		if err == nil && row.Invalid == "" && (b.ToSkip.Rows == 0 || !p.Skips(record.Parse(row.Data))) {
			valid++
			// The key orders rows of one length at random, but the same way each time.
			err = sorter.Add(extsort.Pair{Key: uint64(len(row.Data))<<32 | uint64(binary.BigEndian.Uint32(row.Key[:])), Value: uint64(row.Number)})
		}
		if err != nil {
			return nil, problem.Default(problem.Store, err)
		}
	}
	var rows []int64
	for pair, err := range sorter.Sorted() {
		if err != nil {
			return nil, problem.Default(problem.Store, err)
		}
		// The middle row of each of n equal bands.
		if len(rows) < n && rank >= (2*int64(len(rows))+1)*valid/(2*int64(n)) {
			rows = append(rows, int64(pair.Value))
		}
		rank++
	}
	slices.Sort(rows)
	return rows, nil
}

func changesSettings(b *ledger.Batch, settings job.Settings) bool {
	return !reflect.DeepEqual(settings.Over(b.Settings), b.Settings)
}
