package review

import (
	"context"
	"slices"
	"strconv"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// editedExport finds the edits in an export, by comparing it with the batch that it came from.
type editedExport struct {
	*sheet
	target *Subject
	// origin is the batch of the latest line, and told says that the user has named one.
	origin *Subject
	told   bool
	// sources holds, for the batches that have been needed, where each change came from.
	sources map[*Subject][]*Change
	// narrowed lists the other batches whose exports may not say that they are theirs.
	narrowed []*ledger.Batch
	// outdated and gone count the lines that are left out.
	outdated, gone int64
}

// CorrectFrom records the answers that were changed in an export of this batch or of another, or nothing if any is at fault.
func (s *Service) CorrectFrom(ctx context.Context, id string, file File) (*Recorded, error) {
	target, err := s.load(ctx, id)
	if err != nil {
		return nil, err
	}
	e := &editedExport{target: target, origin: target, told: file.ExportOf != "", sources: map[*Subject][]*Change{}}
	if e.told && file.ExportOf != id {
		if e.origin, err = s.load(ctx, file.ExportOf); err != nil {
			return nil, err
		}
	}
	if e.narrowed, err = s.Store.Batches(ctx); err != nil {
		return nil, err
	}
	e.narrowed = slices.DeleteFunc(e.narrowed, func(b *ledger.Batch) bool { return e.told || !b.ExportedNarrowly || b.Number == target.Batch.Number })
	if e.sheet, err = s.openSheet(ctx, target, file); err != nil {
		return nil, err
	}
	defer e.Close()
	if err := e.checkColumns(target); err != nil {
		return nil, err
	}
	if err := e.each(target, func(l line) error { return e.read(ctx, l) }); err != nil {
		return nil, err
	}
	if e.outdated > 0 {
		e.warn("%s in the file had been corrected since it was exported, and stayed so", text.Count(e.outdated, "answer"))
	}
	if e.gone > 0 {
		e.warn("%s of the file left out: batch %s has no such row, or its input has changed", text.Count(e.gone, "edited row"), id)
	}
	return e.record(ctx, target, ledger.Corrected, target.revise)
}

// findOrigin goes by the line's trace, which only its own batch gives to its row.
func (e *editedExport) findOrigin(ctx context.Context, l line) error {
	trace := l.word("item_trace_id")
	row, err := strconv.ParseInt(l.word("item_row"), 10, 64)
	// A spreadsheet may have taken the trace for a number.
	if err != nil || len(trace) != len(e.origin.Batch.TraceID(row)) || trace == e.origin.Batch.TraceID(row) {
		return nil
	}
	all, err := e.Store.Batches(ctx)
	if err != nil {
		return err
	}
	switch at := slices.IndexFunc(all, func(b *ledger.Batch) bool { return b.TraceID(row) == trace }); {
	case at >= 0:
		e.origin, err = e.load(ctx, all[at].ID)
	case !e.told:
		err = problem.New(problem.InvalidData, "line %d of %s was exported from no batch of this store, so its edits cannot be told from another run's answers. "+
			"To record every answer in which it differs, add `--export-of %s`", l.number, e.name, e.target.Batch.ID)
	}
	return err
}

func (e *editedExport) read(ctx context.Context, l line) error {
	if err := e.findOrigin(ctx, l); err != nil {
		return err
	}
	l.of = e.origin
	item, err := l.item(ctx)
	if item == nil || err != nil {
		return err
	}
	edits, err := e.editsOn(ctx, l, item)
	if edits == nil || err != nil {
		return err
	}
	if err := e.checkNotAnothers(ctx, l, item, edits); err != nil {
		return err
	}
	here := item
	if e.origin.Batch.Number != e.target.Batch.Number {
		if here, err = e.counterpart(ctx, e.origin, e.target, item, sharedColumns(e.origin, e.target)); here == nil {
			e.gone++
			return err
		}
	}
	l.keep(here.Number, item, edits)
	return nil
}

// checkNotAnothers refuses a line that does not name its batch, if what looks like an edit is another batch's answer.
func (e *editedExport) checkNotAnothers(ctx context.Context, l line, item *ledger.Item, edits record.Record) error {
	if l.word("item_trace_id") != "" {
		return nil
	}
	for _, b := range e.narrowed {
		theirs, err := e.Store.ItemWithKey(ctx, b, item.Key)
		if err != nil {
			return err
		}
		if theirs != nil && theirs.Result() != nil && slices.ContainsFunc(edits, func(edit record.Field) bool {
			return record.Equal(edit.Value, ledger.FieldOf(theirs.Result(), edit.Name))
		}) {
			return problem.New(problem.InvalidData, "%s does not say which batch it is an export of, and line %d has the answer of batch %s, which may be no edit. "+
				"Say where it came from, with `--export-of %[3]s` or `--export-of %s`", e.name, l.number, b.ID, e.target.Batch.ID)
		}
	}
	return nil
}

// editsOn lists the values that a person has changed on a line.
func (e *editedExport) editsOn(ctx context.Context, l line, item *ledger.Item) (edits record.Record, _ error) {
	present, state := item.Result(), l.word("item_state")
	for _, field := range e.target.fieldsOf(present) {
		cell, found := l.added(columnOf(field))
		was := ledger.FieldOf(present, field.Name)
		// A row may have got its answer since the export.
		if !found || isSpelling(cell, was) || plain(cell) == "" && state != "" && state != string(job.ItemSucceeded) {
			continue
		}
		value, err := readCell(field, cell)
		if err != nil {
			l.fault(err)
			continue
		}
		if was != "" && record.Equal(value, was) {
			continue
		}
		switch outdated, err := e.isOutdated(ctx, l, item, field, cell); {
		case err != nil:
			return nil, err
		case outdated:
			e.outdated++
		default:
			edits.Set(field.Name, value)
		}
	}
	return edits, nil
}

// isOutdated says whether a cell is as it was exported, and differs only because its row has been corrected since by other means.
func (e *editedExport) isOutdated(ctx context.Context, l line, item *ledger.Item, field Field, cell string) (_ bool, err error) {
	if item.Correction == nil {
		return false, nil
	}
	if int64(len(e.sources[l.of])) < item.Correction.Change {
		if e.sources[l.of], err = e.Store.Changes(ctx, l.of.Batch); err != nil {
			return false, err
		}
	}
	if e.sources[l.of][item.Correction.Change-1].Source == e.source() {
		return false, nil
	}
	isModels := isSpelling(cell, ledger.FieldOf(item.ModelResult(), field.Name))
	if wasCorrected, _ := truthOf(l.word("item_corrected"), true); wasCorrected != "true" {
		return isModels, nil
	}
	versions, err := e.Store.Corrections(ctx, l.of.Batch, item.Number)
	return len(versions) > 1 && slices.ContainsFunc(versions[:len(versions)-1], func(c *ledger.Correction) bool {
		answer := c.Over(item.ModelResult())
		return !record.Equal(record.Value(answer), record.Value(item.ModelResult())) && isSpelling(cell, ledger.FieldOf(answer, field.Name))
	}), err
}
