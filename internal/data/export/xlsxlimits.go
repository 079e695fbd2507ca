package export

import (
	"fmt"
	"iter"
	"slices"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const xlsxRemedy = "export to .csv, .jsonl or .parquet instead"

// CheckInput finds out, before any work is paid for, whether a format can hold
// the input of a table that has no items yet. The sizes in its columns do not
// cover invalid rows, so anyInvalid has the rows read in any case.
func CheckInput(f Format, t Table, rows iter.Seq2[job.Row, error], anyInvalid bool) error {
	if f == ParquetReady && t.Chosen != nil {
		return errWholeItems
	}
	columns, err := newLayout(t).written(t)
	if err != nil || f != XLSX {
		return err
	}
	if err := checkColumns(len(columns)); err != nil {
		return problem.Default(problem.InvalidData, err)
	}
	if t.ClipsInput || !anyInvalid && !slices.ContainsFunc(t.Columns, func(c job.Column) bool { return c.MaxBytes > excelize.TotalCellChars }) {
		return nil
	}
	for row, err := range rows {
		if err != nil {
			return err
		}
		if len(row.Data) <= excelize.TotalCellChars {
			continue
		}
		for _, field := range record.Parse(row.Data) {
			written := t.Chosen == nil || slices.ContainsFunc(columns, func(c *column) bool { return c.name == field.Name })
			if err := checkCell(field.Value.Text()); err != nil && written {
				return problem.New(problem.InvalidData, "row %d (line %d), column %q: %w", row.Number, row.Line, text.Clip(field.Name, 60), err)
			}
		}
	}
	return nil
}

// CheckRows fails if a format cannot hold this many rows.
func CheckRows(f Format, rows int64) error {
	if limit := int64(excelize.TotalRows - 1); f == XLSX && rows > limit {
		return problem.New(problem.Output, "an xlsx sheet holds %s rows under its header, and there are %s; %s", text.Number(limit), text.Number(rows), xlsxRemedy)
	}
	return nil
}

func checkColumns(count int) error {
	if count > excelize.MaxColumns {
		return fmt.Errorf("an xlsx sheet holds %s columns, and there are %s; %s", text.Number(excelize.MaxColumns), text.Number(count), xlsxRemedy)
	}
	return nil
}

func checkCell(cell string) error {
	if len(cell) <= excelize.TotalCellChars {
		return nil
	}
	if length := len(utf16.Encode([]rune(cell))); length > excelize.TotalCellChars {
		return fmt.Errorf("an xlsx cell holds %s characters, and this has %s; %s", text.Number(excelize.TotalCellChars), text.Number(length), xlsxRemedy)
	}
	return nil
}
