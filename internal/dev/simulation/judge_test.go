package simulation

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

type promise string

const (
	noRowLost    promise = "1, no row is lost or mixed up"
	paidOnce     promise = "2, finished work is paid for once"
	budgetHolds  promise = "3, a budget holds"
	sharedFaults promise = "4, a fault that every row would meet fails no row"
	textIsData   promise = "5, row text is data"
)

func (w *world) broke(p promise, format string, args ...any) {
	w.t.Helper()
	w.t.Errorf("promise %s: at %s, %s", p, time.Since(w.began), fmt.Sprintf(format, args...))
}

func (w *world) judge() {
	ctx := w.t.Context()
	w.must(w.store.Recover(ctx))
	b, err := w.store.Reload(ctx, w.batch)
	w.must(err)
	faults, err := w.store.Check(ctx)
	w.must(err)
	for _, fault := range faults {
		w.broke(noRowLost, "the store's own check says: %s", fault)
	}
	var items []*ledger.Item
	for item, err := range w.store.Items(ctx, b, ledger.Filter{}) {
		w.must(err)
		items = append(items, item)
		w.judgeOutcome(b, item, int64(len(items)))
		w.judgeRepeats(item.Number)
		w.judgeAttempts(item)
	}
	if len(items) != len(w.job.texts) {
		w.broke(noRowLost, "%d rows went in and %d came out", len(w.job.texts), len(items))
	}
	w.judgeBooks(b, items)
	w.judgeExport(b, items)
}

func (w *world) judgeOutcome(b *ledger.Batch, item *ledger.Item, row int64) {
	if want := w.row(row); item.Number != row || item.Key != want.Key || !bytes.Equal(item.Data, want.Data) {
		w.broke(noRowLost, "place %d holds row %d, %s", row, item.Number, item.Data)
	}
	switch item.State {
	case job.ItemSucceeded:
		w.counts.add("outcome: succeeded", 1)
		w.judgeOutput(b, item)
	case job.ItemFailed:
		w.counts.add("outcome: "+item.Fault.Code, 1)
		if !w.isOwnFault(item) {
			w.broke(sharedFaults, "row %d failed with %s (%s) after: %s", row, item.Fault.Code, item.Fault.Message, w.history(row))
		}
	default:
		w.broke(noRowLost, "row %d ended %s after: %s", row, item.State, w.history(row))
	}
}

// judgeOutput holds that a success is made of valid answers that the provider gave to this very row.
func (w *world) judgeOutput(b *ledger.Batch, item *ledger.Item) {
	var output struct {
		Answer, Review, Echo string
		Approved             bool
	}
	err := json.Unmarshal(item.Output, &output)
	gave := func(is func(*call) bool) bool {
		return slices.ContainsFunc(w.provider.byRow[item.Number], func(c *call) bool { return c.delivered && c.answer != "" && is(c) })
	}
	if item.Model == job.LocalModel {
		w.counts.add("outcome: guessed", 1)
		if a, err := w.store.AgreementOf(w.t.Context(), b); err != nil || !a.Certified || !slices.Contains(labels, output.Answer) && output.Answer != "other" {
			w.broke(noRowLost, "row %d was guessed as %s under %+v: %v", item.Number, item.Output, a, err)
		}
		return
	}
	right := err == nil && gave(func(c *call) bool { return c.step == "answer" && c.answer == output.Answer })
	if w.job.shape == pipeline {
		right = right && output.Approved && gave(func(c *call) bool { return c.answer == output.Review && c.approved && c.earlier == output.Answer })
	}
	if !right {
		w.broke(noRowLost, "row %d succeeded with %s after: %s", item.Number, item.Output, w.history(item.Number))
	}
	if text := w.job.texts[item.Number-1]; w.job.shape == shell && output.Echo != text {
		w.broke(textIsData, "a command was given %q and printed %q", text, output.Echo)
	}
}

func (w *world) count(row int64, is func(*call) bool) (n int) {
	for _, c := range w.provider.byRow[row] {
		if is(c) {
			n++
		}
	}
	return n
}

// met leaves out packs, which never fail a row.
func (w *world) met(row int64, fates ...fate) int {
	return w.count(row, func(c *call) bool { return !c.packed && slices.Contains(fates, c.fate) })
}

// isOwnFault says whether the provider did to this row what its error says.
func (w *world) isOwnFault(item *ledger.Item) bool {
	row := item.Number
	switch code := item.Fault.Code; code {
	case job.InvalidRow:
		return row == w.job.invalid
	case job.ItemBudget:
		limit := w.job.settings.ItemBudget.ModelCalls
		return limit != nil && int64(w.count(row, func(c *call) bool { return c.fate.fault() == nil })) >= *limit
	case job.RewindLimit:
		return w.count(row, func(c *call) bool { return c.step == "review" && c.answer != "" && !c.approved }) > maxRewinds
	case job.ProviderError:
		return row == w.job.broken || w.met(row, rejected) >= 3 || w.met(row, dropped, hiccup) > 6
	case job.TooLarge:
		return w.met(row, tooLarge, overLimit) > 0
	default:
		causes := map[string]fate{
			job.InvalidJSON: garbled, job.SchemaMismatch: misfit, job.Truncated: truncated, job.Refused: refused,
			job.ContentFiltered: filtered, job.Timeout: hang,
		}
		return w.met(row, causes[code]) > 0
	}
}

// judgeAttempts holds that only an answer or a fault of the row's own uses an attempt.
func (w *world) judgeAttempts(item *ledger.Item) {
	if w.job.shape != plain || !w.job.settings.ItemBudget.IsZero() || item.Number == w.job.invalid || item.Number == w.job.broken {
		return
	}
	own := w.met(item.Number, answered, unreported, garbled, misfit, truncated, refused, filtered, tooLarge, overLimit, hang) + w.met(item.Number, rejected)/3 + w.met(item.Number, dropped, hiccup)/7
	if packs := w.count(item.Number, func(c *call) bool { return c.packed }); item.Attempts > int64(own+packs) {
		w.broke(sharedFaults, "row %d used %d attempts on: %s", item.Number, item.Attempts, w.history(item.Number))
	}
}

// judgePause holds that a batch pauses only for something that happened.
func (w *world) judgePause(b *ledger.Batch) {
	causes := map[string][]fate{
		job.PausedAuth: {badKey}, job.PausedQuota: {noQuota}, job.PausedBadRequest: {misconfigured, suspended},
		job.PausedUnreachable: {unreachable, overloaded, failing, dropping, loginPage, throttled},
	}[b.Pause.Code]
	p := w.provider
	p.books.Lock()
	defer p.books.Unlock()
	if causes != nil && !slices.ContainsFunc(p.calls, func(c *call) bool { return slices.Contains(causes, c.fate) }) {
		w.broke(sharedFaults, "the batch paused with no cause: %s", b.Pause.Message)
	}
}

// judgeExport holds that a CSV has each row in its place, and no cell that a spreadsheet would run.
func (w *world) judgeExport(b *ledger.Batch, items []*ledger.Item) {
	var file bytes.Buffer
	w.must(export.Write(&file, export.CSV, export.Table{Rows: b.Counts.Total, Items: func(yield func(*job.Item, error) bool) {
		for i := 0; i < len(items) && yield(items[i].View(b), nil); i++ {
			continue
		}
	}}))
	lines, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(file.String(), "\uFEFF"))).ReadAll()
	w.must(err)
	if len(lines) != len(w.job.texts)+1 {
		w.broke(noRowLost, "the export has %d lines", len(lines))
		return
	}
	column := slices.Index(lines[0], "text")
	for i, line := range lines[1:] {
		if text := w.job.texts[i]; line[column] != text && line[column] != "'"+text {
			w.broke(noRowLost, "row %d was exported as %q", i+1, line)
		}
		if slices.ContainsFunc(line, func(cell string) bool { return strings.IndexAny(cell, "=+@") == 0 }) {
			w.broke(textIsData, "row %d was exported with a formula: %q", i+1, line)
		}
	}
}

func (w *world) history(row int64) string {
	var calls []string
	for _, c := range w.provider.byRow[row] {
		calls = append(calls, fmt.Sprintf("\n\tcall %d, %s, %s to %s: %s", c.serial, c.step, c.sent.Sub(w.began), c.ended.Sub(w.began), c.fate))
	}
	return strings.Join(calls, "")
}
