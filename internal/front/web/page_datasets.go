package web

import (
	"net/http"
	"slices"

	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

const (
	// listLength is how many batches, versions or items one page lists.
	listLength = 50
	// maxColumns is how many of a dataset's columns a page describes or offers.
	maxColumns = 200
)

func (s *Server) datasetsPage(r *http.Request) (*view, error) {
	all, err := s.svc.Datasets.List(r.Context())
	if err != nil {
		return nil, err
	}
	in := reader{Values: r.Form}
	versions, next := olderThan(all, versionOrder, int64(in.count("cursor", 0)), listLength)
	return &view{template: "datasets", Title: "Data", Section: "data", Data: struct {
		Upload   uploadForm
		Versions []*datasets.Version
		Next     int64
	}{uploadForm{Limit: s.options.MaxUploadBytes}, versions, next}}, in.err
}

// sampleTable is a dataset's first rows.
type sampleTable struct {
	Shown []job.Column
	Cells [][]record.Value
}

func sampleOf(d *datasets.Dataset) sampleTable {
	table := sampleTable{Shown: d.Columns[:min(len(d.Columns), maxColumns)]}
	for _, row := range d.Sample {
		table.Cells = append(table.Cells, cellsOf(record.Parse(row), d.ColumnNames()[:len(table.Shown)]))
	}
	return table
}

func (s *Server) datasetPage(r *http.Request) (*view, error) {
	d, err := s.svc.Datasets.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	batches, err := s.batchesOver(r, d.VersionID)
	if err != nil {
		return nil, err
	}
	return &view{template: "dataset", Title: d.Name, Section: "data", Data: struct {
		*datasets.Dataset
		First   sampleTable
		Batches []*job.Batch
	}{d, sampleOf(d), batches[:min(len(batches), listLength)]}}, nil
}

func (s *Server) batchesOver(r *http.Request, versionID string) ([]*job.Batch, error) {
	all, err := s.svc.Batches.List(r.Context())
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(b *job.Batch) bool { return b.DatasetVersionID == nil || *b.DatasetVersionID != versionID }), nil
}

func cellsOf(row record.Record, columns []string) []record.Value {
	cells := make([]record.Value, len(columns))
	for i, name := range columns {
		cells[i], _ = row.Get(name)
	}
	return cells
}
