package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

type comparisonSheet struct {
	// Candidates are the batches to choose from, and Chosen the ids of those that are.
	Candidates []*job.Batch
	Chosen     map[string]bool
	// Choices has one for each chosen batch. Unless they have the SameFields, each is asked for its own.
	Choices    []batchChoice
	SameFields bool
	Comparison *results.Comparison
	// Numbers are those by which the table and the chart know each batch.
	Numbers map[string]int
	Plot    *scatter
	Changes *changeSheet
	Here    string
}

type batchChoice struct {
	ID string
	labelChoice
}

// changeSheet is what differs between the first batch and one other.
type changeSheet struct {
	*results.Diff
	Words  []changedWords
	Inputs []string
	Lines  []changedLine
}

type changedWords struct {
	Name     string
	Was, Now text.Excerpt
}

type changedLine struct {
	results.ChangedRow
	Cells    []record.Value
	Was, Now record.Value
}

func (s *Server) comparePage(r *http.Request) (*view, error) {
	ids := r.Form["batch"]
	sheet := &comparisonSheet{Chosen: map[string]bool{}, Numbers: map[string]int{}, Here: here(r)}
	v := &view{template: "compare", Title: "Compare", Section: "compare", Data: sheet}
	for i, id := range ids {
		sheet.Chosen[id], sheet.Numbers[id] = true, i+1
	}
	if err := s.offerCandidates(r, sheet, ids); err != nil || len(ids) < 2 {
		return v, err
	}
	fields, err := s.chooseFields(r, sheet, ids)
	if err != nil {
		return nil, err
	}
	gold := r.Form.Get("gold")
	sheet.Comparison, err = recall(r.Context(), s, fmt.Sprintf("compare %q %q", fields, gold), withGold(gold, ids...), func() (*results.Comparison, error) {
		return s.svc.Results.CompareFields(r.Context(), ids, fields, gold)
	})
	if err == nil {
		sheet.Plot = scatterOf(sheet.Comparison)
		other := max(slices.Index(ids, r.Form.Get("with")), 1)
		sheet.Changes, err = s.changesOf(r, ids[0], ids[other], fields[0], fields[other])
	}
	if err != nil {
		return v.blame(err)
	}
	return v, nil
}

// chooseFields takes for each batch the field that was picked or, failing that, the first batch's or its own first.
func (s *Server) chooseFields(r *http.Request, sheet *comparisonSheet, ids []string) (fields []string, _ error) {
	picked := r.Form["field"]
	sheet.SameFields = true
	for i, id := range ids {
		choice, err := s.labelChoice(r, id)
		if err != nil {
			return nil, err
		}
		if len(picked) == len(ids) {
			choice.Field = picked[i]
		} else if i > 0 {
			choice.Field = fields[0]
		}
		if !slices.Contains(choice.Fields, choice.Field) {
			choice.Field = cmp.Or(choice.Fields...)
		}
		sheet.Choices, fields = append(sheet.Choices, batchChoice{id, choice}), append(fields, choice.Field)
		sheet.SameFields = sheet.SameFields && slices.Equal(choice.Fields, sheet.Choices[0].Fields)
	}
	return fields, nil
}

func (s *Server) changesOf(r *http.Request, before, after, field, laterField string) (*changeSheet, error) {
	in := reader{Values: r.Form}
	q := results.DiffQuery{Field: field, LaterField: laterField, Gold: in.Get("gold"), After: int64(in.count("after", 0)), Limit: listLength}
	diff, err := recall(r.Context(), s, fmt.Sprintf("diff %#v", q), withGold(q.Gold, before, after), func() (*results.Diff, error) {
		return s.svc.Results.Diff(r.Context(), before, after, q)
	})
	if err = cmp.Or(in.err, err); err != nil {
		return nil, err
	}
	changes := &changeSheet{Diff: diff}
	wordsOf := func(raw json.RawMessage) string {
		return map[bool]string{true: record.Value(raw).Text()}[raw != nil && record.Value(raw) != record.Null]
	}
	for _, difference := range diff.Definition {
		words := changedWords{Name: cmp.Or(controlsByKey[difference.Field].label, difference.Field)}
		words.Was, words.Now = text.Contrast(wordsOf(difference.Before), wordsOf(difference.After))
		changes.Words = append(changes.Words, words)
	}
	if len(diff.Rows) > 0 {
		changes.Inputs, err = s.inputsOf(r.Context(), after, diff.Rows[0].Input, maxInputs)
	}
	for _, row := range diff.Rows {
		changes.Lines = append(changes.Lines, changedLine{row, cellsOf(record.Parse(row.Input), changes.Inputs), valueIn(row.Before, field), valueIn(row.After, laterField)})
	}
	return changes, err
}

// offerCandidates lists the newest batches or, once one is chosen, those over its data.
func (s *Server) offerCandidates(r *http.Request, sheet *comparisonSheet, ids []string) error {
	all, err := s.svc.Batches.List(r.Context())
	if err != nil {
		return err
	}
	if len(ids) > 0 {
		first, err := s.svc.Batches.Get(r.Context(), ids[0])
		if err != nil {
			return err
		}
		version := func(b *job.Batch) string { return *cmp.Or(b.DatasetVersionID, &b.ID) }
		all = slices.DeleteFunc(all, func(b *job.Batch) bool { return version(b) != version(first) && !sheet.Chosen[b.ID] })
	}
	for i, b := range all {
		if i < listLength || sheet.Chosen[b.ID] {
			sheet.Candidates = append(sheet.Candidates, b)
		}
	}
	return nil
}
