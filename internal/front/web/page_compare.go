package web

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/spec/job"
)

type comparisonSheet struct {
	// Candidates are the batches to choose from, and Chosen the ids of those that are.
	Candidates []*job.Batch
	Chosen     map[string]bool
	Choice     labelChoice
	Comparison *results.Comparison
	// Numbers are those by which the table and the chart know each batch.
	Numbers map[string]int
	Plot    *scatter
}

func (s *Server) comparePage(r *http.Request) (*view, error) {
	ids := r.Form["batch"]
	sheet := &comparisonSheet{Chosen: map[string]bool{}, Numbers: map[string]int{}}
	v := &view{template: "compare", Title: "Compare", Section: "compare", Data: sheet}
	for i, id := range ids {
		sheet.Chosen[id], sheet.Numbers[id] = true, i+1
	}
	if err := s.offerCandidates(r, sheet, ids); err != nil {
		return nil, err
	}
	if len(ids) < 2 {
		return v, nil
	}
	var err error
	if sheet.Comparison, err = s.svc.Results.Compare(r.Context(), ids, sheet.Choice.Field, sheet.Choice.Gold); err != nil {
		return v.blame(err)
	}
	sheet.Plot = scatterOf(sheet.Comparison)
	return v, nil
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
		if sheet.Choice, err = s.labelChoice(r, first.ID); err != nil {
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
