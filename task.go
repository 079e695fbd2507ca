package tranche

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// Status is where a task stands.
type Status string

// The statuses of a task.
const (
	Pending   Status = "pending"
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	// Skipped is the end of a task for which no step ran: see [Pipeline.Agent].
	Skipped Status = "skipped"
)

// Task is one record's way through the pipeline, as it stood when it was read.
type Task[R any] struct {
	ID     string
	Record R
	Status Status
	// CompletedSteps leaves out those that a rewind has undone.
	CompletedSteps []string
	// Err is nil, or an [*Error] that says why the task failed.
	Err   error
	Usage Usage
	// Branch is the task's own in a [Repo], once the task has begun.
	Branch string
	// Files are the paths of what a finished task left outside its workspace: a
	// patch of a failed task's or uncommitted changes, and what save_output wrote.
	Files []string
}

// keyOf is stored with each task, so its encoding must never change.
func keyOf(id string) [sha256.Size]byte { return sha256.Sum256([]byte("tranche/task/1\n" + id)) }

func idOf(item *ledger.Item) string { return record.Value(item.ID).Text() }

// task returns all but the record even if that cannot be read.
func (b *Batch[R]) task(item *ledger.Item) (t Task[R], err error) {
	t = Task[R]{
		ID: idOf(item), Status: Status(item.State), CompletedSteps: slices.Clone(b.steps[:item.Position.Step]),
		Err: errorOf(item.Fault), Usage: usageOf(item.Usage), Files: item.Position.Artifacts,
	}
	if b.plan.Repo != nil {
		t.Branch = workspace.Branch(b.places, item.Number)
	}
	data := item.Result()
	if data == nil {
		data = item.Output // The steps have come so far.
	}
	if data == nil || item.StartsOver() {
		data, t.CompletedSteps = item.Data, []string{}
	}
	if t.Record, err = decodeRecord[R](data); err != nil {
		return t, fmt.Errorf("task %q: %w", t.ID, err)
	}
	return t, nil
}

// rowsAtOnce bounds a transaction of Add, which holds up running tasks.
const rowsAtOnce = 500

// Add gives the batch a task for each record whose id it does not have yet. A task
// that exists stays as it is, whatever the record holds now. If any record is
// faulty, none is added. Tasks may be added while the batch runs.
func (b *Batch[R]) Add(ctx context.Context, records ...R) error {
	rows := make([]job.Row, len(records))
	for i := range records {
		data, err := encodeRecord(&records[i])
		if err != nil {
			return problem.New(problem.InvalidData, "record %d of %d: %w", i+1, len(records), err)
		}
		id := b.config.RecordID(records[i])
		if id == "" || !utf8.ValidString(id) {
			return problem.New(problem.InvalidData, "record %d of %d has the id %q; Config.RecordID must return text that is not empty", i+1, len(records), id)
		}
		rows[i] = job.Row{Key: keyOf(id), ID: record.AppendString(nil, id), Data: data}
	}
	for some := range slices.Chunk(rows, rowsAtOnce) {
		if _, err := b.store.Append(ctx, b.opened, some); err != nil {
			return err
		}
	}
	return nil
}

// find returns the batch as it is now, and the rows of these tasks.
func (b *Batch[R]) find(ctx context.Context, ids ...string) (now *ledger.Batch, rows []int64, err error) {
	for _, id := range ids {
		key := keyOf(id)
		row, err := b.store.RowOfKey(ctx, b.opened, hex.EncodeToString(key[:]))
		if problem.CodeOf(err) == problem.NotFound {
			return nil, nil, problem.New(problem.NotFound, "%w in batch %s: %q", ErrNoTask, b.opened.ID, id)
		}
		if err != nil {
			return nil, nil, err
		}
		rows = append(rows, row)
	}
	now, err = b.store.Reload(ctx, b.opened)
	return now, rows, err
}

func (b *Batch[R]) item(ctx context.Context, id string) (*ledger.Item, error) {
	now, rows, err := b.find(ctx, id)
	if err != nil {
		return nil, err
	}
	return b.store.Item(ctx, now, rows[0])
}

// Task returns the task with this id.
func (b *Batch[R]) Task(ctx context.Context, id string) (Task[R], error) {
	item, err := b.item(ctx, id)
	if err != nil {
		return Task[R]{}, err
	}
	return b.task(item)
}

// Tasks yields every task in the order added, and reads them a page at a time.
// It goes on after a record that no longer fits R, and ends at any other error.
func (b *Batch[R]) Tasks(ctx context.Context) iter.Seq2[Task[R], error] {
	return func(yield func(Task[R], error) bool) {
		now, err := b.store.Reload(ctx, b.opened)
		if err != nil {
			yield(Task[R]{}, err)
			return
		}
		for item, err := range b.store.Items(ctx, now, ledger.Filter{}) {
			var t Task[R]
			if err == nil {
				t, err = b.task(item)
			}
			if !yield(t, err) {
				return
			}
		}
	}
}

// Version is a task's record as one run of a step left it.
type Version[R any] struct {
	// Step is "" for the record as it was added.
	Step   string
	Record R
	// Time is when the step began, and zero for the record as it was added.
	Time time.Time
	// Failure is why the step failed or sent the task back, or "".
	Failure string
}

// Versions returns all that a task's record has been, oldest first. Rewinds and retries remove none.
func (b *Batch[R]) Versions(ctx context.Context, id string) ([]Version[R], error) {
	item, err := b.item(ctx, id)
	if err != nil {
		return nil, err
	}
	entries, err := b.store.Entries(ctx, b.opened, item.Number, 0)
	if err != nil {
		return nil, err
	}
	added, err := decodeRecord[R](item.Data)
	if err != nil {
		return nil, err
	}
	versions := []Version[R]{{Record: added}}
	for _, e := range entries {
		if e.Kind != ledger.StepEntry {
			continue
		}
		stored, damage := transcript.Decode[ledger.Version](e)
		after, err := decodeRecord[R](stored.Output)
		if err := errors.Join(damage, err); err != nil {
			return nil, err
		}
		versions = append(versions, Version[R]{Step: b.stages[e.Step].name, Record: after, Time: e.Started, Failure: e.Message})
	}
	return versions, nil
}
