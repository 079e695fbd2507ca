package review

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/data/dataset"
	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const maxFaults = 20

// File is a table that a person has filled in or edited.
type File struct {
	// Dataset says where it is and how to read it. Its Name, if any, stands for its path in messages.
	job.Dataset
	// ExportOf is the batch that it was exported from, for a file that no longer says so itself.
	ExportOf string
}

// Recorded is what came of reading a file.
type Recorded struct {
	*Change
	// Lines counts the file's rows.
	Lines    int64             `json:"lines"`
	Warnings []problem.Message `json:"warnings"`
}

// sheet is a file that is being read. Its lines can be in any order, and need only one column that names their rows.
type sheet struct {
	*Service
	*dataset.Staged
	name    string
	columns []string
	// names has, for each batch, what its exports call the columns that they add.
	names map[*Subject]map[string]string
	// given holds the values to record, by row.
	given    map[int64]lineValues
	faults   []string
	faulty   int64
	warnings []problem.Message
	// strangers are the lines with values whose input is not their row's.
	strangers []int64
}

type lineValues struct {
	line   int64
	values record.Record
}

// line is a row of a sheet, read as an export of one batch.
type line struct {
	*sheet
	of     *Subject
	number int64
	cells  record.Record
}

func (s *Service) openSheet(ctx context.Context, sub *Subject, file File) (*sheet, error) {
	sh := &sheet{Service: s, name: cmp.Or(file.Name, file.Source), names: map[*Subject]map[string]string{}, given: map[int64]lineValues{}, warnings: []problem.Message{}}
	hints := []string{sh.columnFor(sub, "item_key")}
	for _, field := range sub.fieldsOf(nil) {
		hints = append(hints, sh.columnFor(sub, columnOf(field)))
	}
	var err error
	if sh.Staged, err = dataset.Stage(ctx, dataset.Options{Dataset: file.Dataset, PromptNames: hints}); err != nil {
		return nil, err
	}
	for _, column := range sh.Columns {
		sh.columns = append(sh.columns, column.Name)
	}
	return sh, nil
}

// columnFor is what a batch's exports call an added column. It has a suffix if the input has taken its name.
func (sh *sheet) columnFor(sub *Subject, name string) string {
	if sh.names[sub] == nil {
		sh.names[sub] = export.AddedColumns(export.Table{Columns: sub.Dataset.Columns, OutputSchema: sub.Pipeline.OutputSchema()})
	}
	return cmp.Or(sh.names[sub][name], name)
}

func (l line) input(column string) (cell string, found bool) {
	name, found := record.FindName(l.columns, column)
	if value, _ := l.cells.Get(name); found && value != record.Null {
		cell = value.Text()
	}
	return cell, found
}

// added reads one of the columns that an export adds.
func (l line) added(name string) (cell string, found bool) { return l.input(l.columnFor(l.of, name)) }

func (l line) word(name string) string {
	cell, _ := l.added(name)
	return strings.TrimSpace(cell)
}

// checkColumns makes sure that the sheet has some answers and names their rows, and warns of edits that would go unread.
func (sh *sheet) checkColumns(sub *Subject) error {
	l, answers := line{sheet: sh, of: sub}, sub.Pipeline.Answers()
	has := func(name string) bool {
		_, found := l.added(name)
		return found
	}
	_, hasID := l.input(sub.Dataset.IdentityField)
	if hasID = sub.Dataset.IdentityField != "" && (hasID || has("item_id")); !hasID && !has("item_key") && !has("item_row") {
		return problem.New(problem.InvalidData, "%s does not say which rows it holds; keep the column %s of the export", sh.name, sh.columnFor(sub, "item_key"))
	}
	var expected, unread []string
	for _, field := range sub.fieldsOf(nil) {
		expected = append(expected, sh.columnFor(sub, columnOf(field)))
	}
	known, found := slices.Concat(expected, sub.Dataset.ColumnNames()), false
	for _, column := range sh.columns {
		_, isExpected := record.FindName(expected, column)
		_, isKnown := record.FindName(known, column)
		if isOther := !isKnown && strings.HasPrefix(column, "output_"); isExpected || isOther && !answers.Complete {
			found = true
		} else if isOther {
			unread = append(unread, column)
		}
	}
	if !found {
		return problem.New(problem.InvalidData, "%s has none of the columns of batch %s's answers: %s", sh.name, sub.Batch.ID, text.List(expected, 10))
	}
	if unread != nil {
		sh.warn("these columns are no fields of the answers, and were not read: %s", text.List(unread, 10))
	}
	return nil
}

// item finds a line's row by the surest name that it has. It is nil, with a fault noted, if there is none such.
func (l line) item(ctx context.Context) (item *ledger.Item, err error) {
	b, key, id := l.of.Batch, l.word("item_key"), ""
	if l.of.Dataset.IdentityField != "" {
		id, _ = l.input(l.of.Dataset.IdentityField)
		id = cmp.Or(id, l.word("item_id"))
	}
	if numbers := numbersIn(l.word("item_row")); numbers != nil {
		if row, _ := strconv.ParseInt(string(numbers[0].value()), 10, 64); 1 <= row && row <= b.Counts.Total {
			item, err = l.Store.Item(ctx, b, row)
		}
	}
	switch digits, _ := hex.DecodeString(key); {
	case err != nil:
	case key != "" && len(digits) != 32:
		item = nil
	case key != "" && (item == nil || item.Key != [32]byte(digits)):
		item, err = l.Store.ItemWithKey(ctx, b, [32]byte(digits))
	case key == "" && id != "" && (item == nil || !isSpelling(id, record.Value(item.ID))):
		item, err = l.Store.ItemWithKey(ctx, b, dataset.KeyOfIdentity(id))
	}
	if name := cmp.Or(key, id, l.word("item_row")); item == nil && name != "" {
		l.fault(fmt.Errorf("batch %s has no row %q", b.ID, text.Clip(name, 70)))
	} else if item == nil && l.hasAnswer() {
		l.fault(fmt.Errorf("it has an answer, and no %s to say for which row", l.columnFor(l.of, "item_key")))
	}
	return item, err
}

func (l line) hasAnswer() bool {
	return slices.ContainsFunc(l.of.fieldsOf(nil), func(field Field) bool { return l.word(columnOf(field)) != "" })
}

// keep notes values for a row. from is the item that the line names, whose input it should show.
func (l line) keep(row int64, from *ledger.Item, values record.Record) {
	earlier, twice := l.given[row]
	for _, field := range values {
		if other, found := earlier.values.Get(field.Name); found && !record.Equal(other, field.Value) {
			l.fault(fmt.Errorf("line %d gives the same row another answer", earlier.line))
		}
		earlier.values.Set(field.Name, field.Value)
	}
	if l.given[row] = (lineValues{l.number, earlier.values}); twice {
		return
	}
	data := record.Parse(from.Data)
	if slices.ContainsFunc(append([]string{l.of.Dataset.IdentityField}, l.of.Pipeline.Used...), func(column string) bool {
		cell, found := l.input(column)
		value, has := data.Get(column)
		return found && has && !isSpelling(cell, value)
	}) {
		l.strangers = append(l.strangers, l.number)
	}
}

func (l line) fault(err error) {
	if l.faulty++; l.faulty <= maxFaults {
		l.faults = append(l.faults, fmt.Sprintf("\n  line %d: %s", l.number, err))
	}
}

func (sh *sheet) warn(format string, args ...any) {
	sh.warnings = append(sh.warnings, problem.Messagef(format, args...))
}

// each shows visit every line, and then refuses the file if any was at fault.
func (sh *sheet) each(sub *Subject, visit func(line) error) error {
	for row, err := range sh.Rows() {
		if err == nil {
			err = visit(line{sh, sub, row.Line, record.Parse(row.Data)})
		}
		if err != nil {
			return err
		}
		if len(sh.given) > maxChangedRows {
			return problem.New(problem.InvalidData, "%s changes more than %s rows, which is the most at one time; split it", sh.name, text.Number(maxChangedRows))
		}
	}
	if more := sh.faulty - maxFaults; more > 0 {
		sh.faults = append(sh.faults, "\n  and "+text.Number(more)+" more")
	}
	switch strangers := len(sh.strangers); {
	case sh.faulty > 0:
		return problem.New(problem.InvalidData, "nothing was recorded, since %s has %s:%s", sh.name, text.Count(sh.faulty, "fault"), strings.Join(sh.faults, ""))
	case strangers > 2 && 2*strangers > len(sh.given):
		return problem.New(problem.InvalidData, "nothing was recorded, since the input on line %d of %s, and on %s more, is not that of the row that the line names. "+
			"If only some columns were sorted, undo that; if you edited the input, delete its columns", sh.strangers[0], sh.name, text.Number(strangers-1))
	case strangers > 0:
		sh.warn("on %s (the first is line %d) the input differs from the row's; only the answers were read", text.Count(strangers, "line"), sh.strangers[0])
	}
	return nil
}

// record makes one change of all that the sheet gave.
func (sh *sheet) record(ctx context.Context, sub *Subject, kind ledger.ChangeKind, decide func(*ledger.Item, record.Record) (*ledger.Correction, error)) (*Recorded, error) {
	rows := slices.Sorted(maps.Keys(sh.given))
	change, err := sh.Store.Correct(ctx, sub.Batch, Change{Kind: kind, Source: sh.source()}, rows, func(item *ledger.Item) (*ledger.Correction, error) {
		given := sh.given[item.Number]
		c, err := decide(item, given.values)
		if err != nil {
			return nil, problem.New(problem.InvalidData, "nothing was recorded, since %s has a fault:\n  line %d: %w", sh.name, given.line, err)
		}
		return c, nil
	})
	return &Recorded{change, sh.Count, sh.warnings}, err
}

func (sh *sheet) source() string { return filepath.Base(sh.name) }
