package web

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"

	"github.com/tranche/tranche/internal/control/review"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

const maxInputs, maxOutputs = 3, 12

// itemTable is items with a column for each of the prompt's inputs, and for each field of the answers.
type itemTable struct {
	Batch   batchHead
	Inputs  []string
	Outputs []review.Field
	Rows    []itemRow
	// Selectable adds a box to each row that can be retried, and Editable a link to correct each. Editing is the row that is being corrected.
	Selectable, Editable bool
	Editing              int64
}

type itemRow struct {
	*job.Item
	InputCells []record.Value
	Answers    []answerCell
}

// answerCell is one field of one answer.
type answerCell struct {
	review.Field
	// Was is the model's value, if a person has changed it.
	Value, Was record.Value
	// Typed is what its field in a form holds.
	Typed string
	// Shown is the value as a form holds it before anything is typed, or nil if the row has no answer.
	Shown *string
}

func isUnsuccessful(item *job.Item) bool {
	return item.State == job.ItemFailed || item.State == job.ItemCancelled
}

// Unsuccessful says whether a retry would take the item.
func (r itemRow) Unsuccessful() bool { return isUnsuccessful(r.Item) }

// CanCorrect says whether the item has come to an answer, or failed to.
func (r itemRow) CanCorrect() bool { return r.State == job.ItemSucceeded || r.State == job.ItemFailed }

// valueIn is one field of an answer or, for "", all of it.
func valueIn(answer []byte, field string) record.Value {
	if field == "" {
		return record.Value(answer)
	}
	value, _ := record.Parse(answer).Get(field)
	return value
}

func answerCells(item *job.Item, fields []review.Field, typed url.Values) (cells []answerCell) {
	for _, field := range fields {
		cell := answerCell{Field: field, Value: valueIn(item.Output, field.Name)}
		if was := valueIn(item.ModelOutput, field.Name); item.Corrected && was != cell.Value {
			cell.Was = was
		}
		if cell.Value != record.Null {
			cell.Typed = cell.Value.Text()
		}
		if item.Output != nil {
			cell.Shown = new(cell.Typed)
		}
		if name := valuePrefix + field.Title(); typed.Has(name) {
			cell.Typed = typed.Get(name)
		}
		cells = append(cells, cell)
	}
	return cells
}

// inputsOf names the columns that a batch's prompts use or, if they use none, the first few.
func (s *Server) inputsOf(ctx context.Context, id string, row json.RawMessage, most int) ([]string, error) {
	_, p, err := s.svc.Batches.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	var all, used []string
	for _, field := range record.Parse(row) {
		if all = append(all, field.Name); slices.Contains(p.Used, field.Name) || field.Name == "path" && len(p.Used) > 0 {
			used = append(used, field.Name)
		}
	}
	if used == nil {
		used = all
	}
	return used[:min(len(used), most)], nil
}

// tableOf shows also those of the columns in more that the rows have.
func (s *Server) tableOf(r *http.Request, head batchHead, items []*job.Item, more ...string) (table itemTable, err error) {
	if table.Batch = head; len(items) == 0 {
		return table, nil
	}
	example := slices.MaxFunc(items, func(a, b *job.Item) int { return min(len(a.Output), 1) - min(len(b.Output), 1) })
	if table.Inputs, err = s.inputsOf(r.Context(), head.ID, example.Input, maxInputs); err != nil {
		return table, err
	}
	for _, name := range more {
		if _, found := record.Parse(example.Input).Get(name); found && !slices.Contains(table.Inputs, name) {
			table.Inputs = append(table.Inputs, name)
		}
	}
	table.Outputs, err = s.svc.Review.Fields(r.Context(), head.ID, example.Output)
	table.Outputs = table.Outputs[:min(len(table.Outputs), maxOutputs)]
	for _, item := range items {
		table.Rows = append(table.Rows, itemRow{item, cellsOf(record.Parse(item.Input), table.Inputs), answerCells(item, table.Outputs, noteOf(r).Typed)})
	}
	return table, err
}
