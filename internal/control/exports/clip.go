package exports

import (
	"unicode/utf16"

	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

const (
	// maxCellUnits is a little under what a workbook's cell holds.
	maxCellUnits = 32_000
	clippedMark  = " … [cut: the rest does not fit a cell]"
)

// clipInputs cuts the input values that are too long for a workbook. Answers are never cut.
func clipInputs(t export.Table) export.Table {
	items := t.Items
	t.ClipsInput = true
	t.Items = func(yield func(*job.Item, error) bool) {
		for item, err := range items {
			if err == nil && len(item.Input) > maxCellUnits {
				input := record.Parse(item.Input)
				for i, field := range input {
					input[i].Value = clipped(field.Value)
				}
				item.Input = input.JSON()
			}
			if !yield(item, err) {
				return
			}
		}
	}
	return t
}

func clipped(value record.Value) record.Value {
	whole, units := value.Text(), 0
	for at, r := range whole {
		if units += utf16.RuneLen(r); units > maxCellUnits {
			return record.String(whole[:at] + clippedMark)
		}
	}
	return value
}
