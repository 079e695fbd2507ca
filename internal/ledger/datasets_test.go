package ledger

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// bulkyRows take more than one transaction to import.
func bulkyRows() []job.Row {
	rows := numberedRows(60)
	for i := range rows {
		rows[i].Data = fmt.Appendf(nil, `{"text":"%d %s"}`, i, strings.Repeat("x", 80_000))
	}
	return rows
}

func (f *fixture) storedRows(d *Dataset, after int64) (rows []job.Row) {
	for row, err := range f.Rows(f.ctx, d, after) {
		f.must(err)
		rows = append(rows, row)
	}
	return rows
}

func importKeepsRows(f *fixture) {
	rows := bulkyRows()
	rows[3].ID, rows[4].Invalid = []byte(`"case-4"`), "too many cells"
	empty, d := f.dataset("dsv_empty", nil), f.dataset("dsv_a", rows)
	f.equal("rows", f.storedRows(d, 0), rows)
	f.equal("rows after 58", f.storedRows(d, 58), rows[58:])
	f.equal("rows of an empty version", f.storedRows(empty, 0), []job.Row(nil))

	again, err := f.Import(f.ctx, Dataset{VersionID: "dsv_a", Name: "another"}, streamOf[job.Row](nil, errors.New("read again")), nil)
	f.must(err)
	f.equal("a version that is imported twice", []any{again.Number, again.Name}, []any{d.Number, ""})
	versions, err := f.Datasets(f.ctx)
	f.must(err)
	f.equal("versions", []any{len(versions), versions[0].VersionID}, []any{2, "dsv_a"})
}

func failedImportLeavesNothing(f *fixture) {
	rows, broken, watcher := bulkyRows(), errors.New("the file is cut short"), f.other()
	d := Dataset{VersionID: "dsv_a", Rows: int64(len(rows))}
	absent := func() {
		_, err := watcher.Dataset(f.ctx, d.VersionID)
		f.refused(err, problem.NotFound, "tranche datasets")
		versions, err := watcher.Datasets(f.ctx)
		f.must(err)
		f.equal("versions", len(versions), 0)
	}
	_, err := f.Import(f.ctx, d, streamOf(rows, broken), nil)
	f.equal("the error of a row", err, broken)
	absent()
	_, err = f.Import(f.ctx, d, streamOf(rows, nil), streamOf(keysOf(rows), broken))
	f.equal("the error of a key", err, broken)
	absent()

	// The store fails at each commit in turn, as if the process had been killed there.
	for failAt := 1; ; failAt++ {
		dying, commits := f.other(), 0
		dying.InjectFaults(func(at Moment) error {
			if at == BeforeCommit {
				commits++
			}
			if commits >= failAt {
				return broken
			}
			return nil
		})
		_, err := dying.tryImport(d.VersionID, rows)
		if f.must(dying.Close()); err == nil {
			break
		}
		f.refused(err, problem.Store, broken.Error())
		absent()
	}
	f.equal("rows", f.storedRows(f.dataset(d.VersionID, nil), 0), rows)
	f.equal("rows and versions held", []int{f.rowsIn("dataset_rows"), f.rowsIn("datasets")}, []int{len(rows), 1})
}

func racingImportsMakeOneVersion(f *fixture) {
	rows, errs := numberedRows(700), make([]error, 4)
	var racing sync.WaitGroup
	for i := range errs {
		process := f.other()
		racing.Go(func() { _, errs[i] = process.tryImport(fmt.Sprint("dsv_", i%2), rows) })
	}
	racing.Wait()
	f.must(errors.Join(errs...))
	f.equal("rows and versions held", []int{f.rowsIn("dataset_rows"), f.rowsIn("datasets")}, []int{2 * len(rows), 2})
}

func keysAreFoundByPrefix(f *fixture) {
	rows := numberedRows(3 * pairsPerBlock)
	// The ends of the range, and keys that the index cannot tell apart.
	rows[0].Key, rows[1].Key = [32]byte{}, [32]byte(slices.Repeat([]byte{0xff}, 32))
	copy(rows[2].Key[:20], rows[3].Key[:])
	f.dataset("dsv_other", numberedRows(4*pairsPerBlock))
	b := f.batchOver(f.dataset("dsv_a", rows), job.Settings{})
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = hex.EncodeToString(row.Key[:])
	}
	prefixes := []string{keys[2], keys[3], keys[2][:40], strings.ToUpper(keys[1]), keys[5] + "0", "0", "f", "fffe"}
	for i, pair := range keysOf(rows) {
		if place := i % pairsPerBlock; place < 2 || place > pairsPerBlock-3 || i%40 == 0 {
			key := keys[pair.Value-1]
			prefixes = append(prefixes, key, key[:2], key[:3], key[:16], key[:17])
		}
	}
	for _, prefix := range prefixes {
		var matching []int64
		for i, key := range keys {
			if strings.HasPrefix(key, strings.ToLower(prefix)) {
				matching = append(matching, int64(i+1))
			}
		}
		switch row, err := f.RowOfKey(f.ctx, b, prefix); len(matching) {
		case 0:
			f.refused(err, problem.NotFound, "no item whose key")
		case 1:
			f.equal("the row of "+prefix, []any{row, err}, []any{matching[0], nil})
		default:
			f.refused(err, problem.Usage, "give more of it")
		}
	}
	for _, notHex := range []string{"", "a%b", "0x1", "a\x00"} {
		_, err := f.RowOfKey(f.ctx, b, notHex)
		f.refused(err, problem.Usage, "hexadecimal")
	}
}

func itemsAreFilteredAndPaged(f *fixture) {
	f.finished(Succeeded, job.Refused)
	lone := f.finished(Succeeded)
	s := f.running(2*pageRows+1, job.Settings{})
	s.finish(Succeeded, job.Refused, job.Timeout)
	s.send(5)
	f.must(s.send(2*pageRows+1).answer(job.Refused, "no"))
	f.finished(job.Refused, job.Refused, job.Refused)

	expect := func(filter Filter, count int, ends ...int64) {
		f.Helper()
		items := f.all(s.batch, filter)
		if f.equal(fmt.Sprintf("items of %+v", filter), len(items), count); len(items) > 0 {
			f.equal("their ends", []int64{items[0].Number, items[len(items)-1].Number}, ends)
		}
	}
	expect(Filter{}, 1001, 1, 1001)
	expect(Filter{After: -7, Through: 2}, 2, 1, 2)
	expect(Filter{After: 499, Through: 502}, 3, 500, 502)
	expect(Filter{After: 1001}, 0)
	expect(Filter{State: job.ItemPending}, 996, 4, 1000)
	expect(Filter{State: job.ItemRunning}, 1, 5, 5)
	expect(Filter{State: job.ItemFailed}, 3, 2, 1001)
	expect(Filter{ErrorCode: job.Refused, After: 2}, 1, 1001, 1001)
	expect(Filter{State: "x' OR '1' = '1"}, 0)
	f.do(s.batch, job.Cancel)
	expect(Filter{State: job.ItemPending}, 0)
	expect(Filter{State: job.ItemCancelled}, 997, 4, 1000)

	for _, row := range []int64{-1, 0, 2, 1<<rowBits + 1} {
		_, err := f.Item(f.ctx, lone, row)
		f.refused(err, problem.NotFound, fmt.Sprintf("no row %d;", row))
	}
}

func anyTextComesBack(f *fixture) {
	const odd = "a\x00b \xff\xfe '$1' \\x00 %s <&> \u2028 😀"
	// Text that is kept inside JSON loses only what is not UTF-8.
	mended := strings.NewReplacer("\xff", "\uFFFD", "\xfe", "\uFFFD").Replace(odd)
	rows := numberedRows(2)
	rows[0].Data, rows[0].ID, rows[0].Invalid = []byte(odd), []byte(odd), odd
	plan := &job.Plan{Kind: job.Table, Definition: job.Definition{Ask: job.Ask{PromptTemplate: odd, OutputSchema: []byte(`{"title":"<\u0000&>"}`)}}}
	b, err := f.Create(f.ctx, Draft{ID: "b", Title: odd, Dataset: f.dataset("dsv_a", rows), Plan: plan})
	f.must(err)
	s := f.lease(f.do(b, job.Start), 2)
	first := s.send(1)
	first.call.Raw, first.Item.Position.LastError = []byte(odd), odd
	first.Remember(false, odd, odd)
	f.must(first.answer(job.Refused, odd))
	second := s.send(2)
	second.Add(&Entry{Kind: ToolEntry, State: Failed, Message: odd})
	f.apply(b, Command{Action: job.Pause, Reason: odd})
	f.must(second.answer(Succeeded, odd))

	for _, f := range []*fixture{f, f.restoredCopy()} {
		b = f.now(b)
		stored, err := f.Plan(f.ctx, b)
		f.must(err)
		recalled, _, err := f.Journal(b, s.lease, first.Item).Recall(f.ctx, false, odd)
		f.must(err)
		item, call := f.itemAt(b, 1), f.history(b, 1)[0]
		f.equal("the row", item.Row, rows[0])
		f.equal("the schema", stored.OutputSchema, plan.OutputSchema)
		f.equal("exact text", []string{item.Fault.Message, string(call.Raw), string(call.Result), f.history(b, 2)[1].Message, string(f.itemAt(b, 2).Output), recalled},
			slices.Repeat([]string{odd}, 6))
		f.equal("text inside JSON", []string{b.Title, b.Pause.Message, stored.PromptTemplate, item.Position.LastError}, slices.Repeat([]string{mended}, 4))
	}
	_, err = f.Batch(f.ctx, odd)
	f.refused(err, problem.NotFound, "there is no batch")
	_, err = f.Dataset(f.ctx, odd)
	f.refused(err, problem.NotFound, "there is no dataset")
}
