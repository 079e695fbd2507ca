package web

import (
	"net/http"
	"net/url"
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

// uploadForm is the form that takes a file, with the options of a try that failed.
type uploadForm struct {
	Options url.Values
	Limit   int64
	Failed  bool
}

// Encodings are those on offer, with any other that the failed try named.
func (f uploadForm) Encodings() []job.Encoding {
	offered, named := job.UsualEncodings(), f.Options.Get("encoding")
	if named != "" && !slices.ContainsFunc(offered, func(e job.Encoding) bool { return e.Name == named }) {
		offered = append(offered, job.Encoding{Name: named, Languages: "Other"})
	}
	return offered
}

func (s *Server) datasetsPage(r *http.Request) (*view, error) {
	return s.datasetsView(r, nil)
}

func (s *Server) datasetsView(r *http.Request, options url.Values) (*view, error) {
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
	}{uploadForm{options, s.options.MaxUploadBytes, options != nil}, versions, next}}, in.err
}

func (s *Server) uploadPage(r *http.Request) (*view, error) {
	d, options, fault := s.importUpload(r)
	switch {
	case fault != nil:
		v, err := s.datasetsView(r, options)
		if err != nil {
			return nil, err
		}
		return v.blame(fault)
	case len(d.Warnings) > 0:
		// Warnings are of this one file and are not stored, so a redirect would lose them.
		return s.datasetView(r, d)
	}
	return &view{redirect: "/datasets/" + d.VersionID}, nil
}

func (s *Server) datasetPage(r *http.Request) (*view, error) {
	d, err := s.svc.Datasets.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return s.datasetView(r, d)
}

func (s *Server) datasetView(r *http.Request, d *datasets.Dataset) (*view, error) {
	batches, err := s.batchesOver(r, d.VersionID)
	if err != nil {
		return nil, err
	}
	columns := d.Columns[:min(len(d.Columns), maxColumns)]
	var sample [][]record.Value
	for _, row := range d.Sample {
		sample = append(sample, cellsOf(record.Parse(row), d.ColumnNames()[:len(columns)]))
	}
	return &view{template: "dataset", Title: d.Name, Section: "data", Data: struct {
		*datasets.Dataset
		Shown   []job.Column
		Cells   [][]record.Value
		Batches []*job.Batch
	}{d, columns, sample, batches[:min(len(batches), listLength)]}}, nil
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
