package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// reporter is a test, or one run of a property.
type reporter interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// fixture is an open store, with shorthand for what hosts and users do to it.
type fixture struct {
	reporter
	*Store
	t           *testing.T
	ctx         context.Context
	location    string
	newLocation func(testing.TB) string
}

func newFixture(t *testing.T, newLocation func(testing.TB) string) *fixture {
	f := &fixture{reporter: t, t: t, ctx: t.Context(), location: newLocation(t), newLocation: newLocation}
	f.open()
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func (f *fixture) open() {
	var err error
	f.Store, err = Open(f.ctx, f.location)
	f.must(err)
}

// other opens the same store as another process would.
func (f *fixture) other() *fixture {
	return newFixture(f.t, func(testing.TB) string { return f.location })
}

func (f *fixture) must(err error) {
	if f.Helper(); err != nil {
		f.Fatalf("%v", err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	if f.Helper(); !reflect.DeepEqual(got, want) {
		f.Errorf("%s:\n got %.600s\nwant %.600s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func (f *fixture) refused(err error, code problem.Code, words string) {
	if f.Helper(); problem.CodeOf(err) != code || !strings.Contains(fmt.Sprint(err), words) {
		f.Errorf("got the error %q with code %q, want %q with %q", err, problem.CodeOf(err), code, words)
	}
}

func (f *fixture) sound() {
	f.Helper()
	faults, err := f.Check(f.ctx)
	f.must(err)
	f.equal("broken invariants", faults, []string(nil))
}

func (f *fixture) sql(statement string, args ...any) {
	f.Helper()
	f.must(f.write(f.ctx, func(t *session) error {
		t.exec(statement, args...)
		return nil
	}))
}

func (f *fixture) rowsIn(table string) (n int) {
	f.must(f.read(f.ctx, func(r *session) error {
		r.row("SELECT COUNT(*) FROM " + table)(&n)
		return nil
	}))
	return n
}

func numberedRows(n int) (rows []job.Row) {
	for i := range int64(n) {
		data := fmt.Appendf(nil, `{"n":%d}`, i+1)
		rows = append(rows, job.Row{Number: i + 1, Line: i + 2, Key: sha256.Sum256(data), Data: data})
	}
	return rows
}

// streamOf yields the values, and then err if there is one.
func streamOf[T any](values []T, err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, value := range values {
			if !yield(value, nil) {
				return
			}
		}
		if err != nil {
			yield(*new(T), err)
		}
	}
}

func keysOf(rows []job.Row) (keys []extsort.Pair) {
	for _, row := range rows {
		keys = append(keys, extsort.Pair{Key: binary.BigEndian.Uint64(row.Key[:]), Value: uint64(row.Number)})
	}
	slices.SortStableFunc(keys, func(a, b extsort.Pair) int { return cmp.Compare(a.Key, b.Key) })
	return keys
}

func (f *fixture) tryImport(version string, rows []job.Row) (*Dataset, error) {
	return f.Import(f.ctx, Dataset{VersionID: version, Rows: int64(len(rows))}, streamOf(rows, nil), streamOf(keysOf(rows), nil))
}

func (f *fixture) dataset(version string, rows []job.Row) *Dataset {
	d, err := f.tryImport(version, rows)
	f.must(err)
	return d
}

func (f *fixture) batchOver(d *Dataset, settings job.Settings) *Batch {
	plan := &job.Plan{Kind: job.Table, Models: map[string]job.ResolvedModel{"m": {Name: "test/m"}}}
	b, err := f.Create(f.ctx, Draft{ID: "b-" + NewUID(), Dataset: d, Plan: plan, Settings: settings})
	f.must(err)
	return b
}

func (f *fixture) ready(rows int, settings job.Settings) *Batch {
	return f.batchOver(f.dataset(fmt.Sprint("dsv_", rows), numberedRows(rows)), settings)
}

func (f *fixture) apply(b *Batch, c Command) *Batch {
	f.Helper()
	b, err := f.Apply(f.ctx, b, c)
	f.must(err)
	return b
}

func (f *fixture) do(b *Batch, action job.Action) *Batch {
	f.Helper()
	return f.apply(b, Command{Action: action})
}

func (f *fixture) now(b *Batch) *Batch {
	b, err := f.Reload(f.ctx, b)
	f.must(err)
	return b
}

func (f *fixture) itemAt(b *Batch, row int64) *Item {
	item, err := f.Item(f.ctx, f.now(b), row)
	f.must(err)
	return item
}

func (f *fixture) all(b *Batch, filter Filter) (items []*Item) {
	for item, err := range f.Items(f.ctx, f.now(b), filter) {
		f.must(err)
		items = append(items, item)
	}
	return items
}

// states spells the items' states by their first letters.
func (f *fixture) states(b *Batch) (letters string) {
	for _, item := range f.all(b, Filter{}) {
		letters += string(item.State[0])
	}
	return letters
}

func (f *fixture) history(b *Batch, row int64) []*Entry {
	entries, err := f.Entries(f.ctx, b, row, 0)
	f.must(err)
	return entries
}

func (f *fixture) projectBooks() Books {
	books, err := f.ProjectBooks(f.ctx)
	f.must(err)
	return books
}

// Unless a test says otherwise, a call reserves worstCase and costs usualBill.
func worstCase() Tally { return Tally{Input: 100, Output: 50, Calls: 1, Cost: 1500, Time: time.Minute} }
func usualBill() Tally { return Tally{Input: 10, Output: 5, Calls: 1, Cost: 150, Time: time.Second} }

func times(n int, one Tally) (sum Tally) {
	for range n {
		sum.Add(one)
	}
	return sum
}

// holder is a host's hold on one partition.
type holder struct {
	*fixture
	batch *Batch
	lease Lease
}

func (f *fixture) lease(b *Batch, size int64) *holder {
	f.Helper()
	b = f.now(b)
	lease, _, err := f.OpenPartition(f.ctx, b, size, "")
	if f.must(err); lease == nil {
		f.Fatalf("batch %s has no rows to lease", b.ID)
		return nil
	}
	return &holder{f, b, *lease}
}

// running starts a batch and leases all of it.
func (f *fixture) running(rows int, settings job.Settings) *holder {
	return f.lease(f.do(f.ready(rows, settings), job.Start), int64(rows))
}

func (s *holder) release() { s.must(s.Release(s.ctx, s.batch, s.lease)) }

func (s *holder) journal(row int64) *Journal {
	return s.Journal(s.batch, s.lease, s.itemAt(s.batch, row))
}

func (f *fixture) reservation() *Reservation {
	return &Reservation{Stop: f.ctx, Model: "test/m", Worst: exactly(worstCase()), Waiting: func(string) {}}
}

func exactly(worst Tally) func(int64) Tally { return func(int64) Tally { return worst } }

// flight is a call that has been reserved.
type flight struct {
	*Journal
	call *Entry
}

func (s *holder) send(row int64) flight {
	s.Helper()
	j := s.journal(row)
	call, err := j.Reserve(s.reservation())
	s.must(err)
	return flight{j, call}
}

// answer ends the item with the call: a success if outcome is Succeeded, and otherwise a failure with that code.
func (c flight) answer(outcome, result string) error {
	c.call.State, c.call.Usage, c.call.Result = Answered, usualBill(), []byte(result)
	c.Settle(c.call)
	c.EndAttempt(outcome, "")
	c.Item.Allowance.Add(c.call.Usage)
	if c.Item.State, c.Item.Output = job.ItemSucceeded, []byte(result); outcome != Succeeded {
		c.Item.State, c.Item.Output, c.Item.Fault = job.ItemFailed, nil, &job.Fault{Code: outcome, Message: result}
	}
	return c.Commit()
}

// finish gives rows their outcomes, from the lease's first on.
func (s *holder) finish(outcomes ...string) {
	s.Helper()
	for i, outcome := range outcomes {
		s.must(s.send(s.lease.First+int64(i)).answer(outcome, fmt.Sprint(s.lease.First+int64(i))))
	}
}

// finished returns a batch whose rows have these outcomes.
func (f *fixture) finished(outcomes ...string) *Batch {
	s := f.running(len(outcomes), job.Settings{})
	s.finish(outcomes...)
	s.release()
	return f.now(s.batch)
}
