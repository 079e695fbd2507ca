package web

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"os"

	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// usualPilot is enough rows to forecast a cost to within about a twentieth.
const usualPilot = 60

// jobEditor is the form, or the file, in which a job is written.
type jobEditor struct {
	Form    url.Values
	Dataset *datasets.Dataset
	Columns []job.Column
	Fields  []outputField
	Types   any
	Models  []Model
}

func (s *Server) jobPage(r *http.Request) (*view, error) {
	form := r.Form
	if id := form.Get("from"); id != "" {
		j, err := s.jobOfBatch(r.Context(), id)
		if err != nil {
			return nil, err
		}
		j.Deadline = asGiven(j.Deadline)
		if form, err = formOf(j); err != nil {
			return nil, err
		}
	}
	return s.editorView(r, form)
}

func (s *Server) editorView(r *http.Request, form url.Values) (*view, error) {
	isFile := form.Get("mode") == "file"
	if form.Get("dataset") == "" && !isFile {
		v, err := s.datasetsView(r, url.Values{})
		if err == nil {
			v.template, v.Title, v.Section = "choose", "New batch", "new"
		}
		return v, err
	}
	if !form.Has("model") {
		form.Set("model", cmp.Or(os.Getenv("TRANCHE_MODEL"), s.svc.Config.Model))
	}
	editor := &jobEditor{Form: form, Fields: outputFields(form), Types: fieldTypes, Models: s.options.Models}
	if editor.Fields == nil {
		editor.Fields = []outputField{{}}
	}
	versionID, column := "dsv_…", "text"
	if form.Get("dataset") != "" {
		d, err := s.svc.Datasets.Get(r.Context(), form.Get("dataset"))
		if err != nil {
			return nil, err
		}
		editor.Dataset, editor.Columns, versionID = d, d.Columns[:min(len(d.Columns), maxColumns)], d.VersionID
		column = longestColumn(d.Columns)
	}
	if isFile && !form.Has("source") {
		form.Set("source", starterFile(versionID, column, form.Get("model")))
	}
	return &view{template: map[bool]string{false: "job", true: "jobfile"}[isFile], Title: "New batch", Section: "new", Data: editor}, nil
}

func longestColumn(columns []job.Column) string {
	var longest job.Column
	for _, column := range columns {
		if column.Bytes >= longest.Bytes {
			longest = column
		}
	}
	return longest.Name
}

// preflightPage shows what a job would take and, when asked to, creates or starts it.
func (s *Server) preflightPage(r *http.Request) (*view, error) {
	form := maps.Clone(r.PostForm)
	form.Del("do")
	form.Del("pilot")
	v, fault := s.preflightView(r, form)
	if fault == nil {
		return v, nil
	}
	v, err := s.editorView(r, form)
	if err != nil {
		return nil, err
	}
	return v.blame(fault)
}

func (s *Server) preflightView(r *http.Request, form url.Values) (*view, error) {
	in := reader{Values: r.PostForm}
	j, err := jobOf(form)
	if form.Get("mode") == "file" {
		j, err = s.parseJob([]byte(in.lines("source")))
	}
	isFresh, pilot := in.flag("fresh"), in.count("pilot", 0)
	if err = cmp.Or(err, in.err); err != nil {
		return nil, err
	}
	p, err := s.preflight(r.Context(), j, isFresh)
	if err != nil {
		return nil, err
	}
	switch in.Get("do") {
	case "create":
		return leadTo(s.svc.Preflight.Create(r.Context(), p))
	case "start":
		return leadTo(s.svc.Preflight.Launch(r.Context(), p, 0))
	case "pilot":
		if pilot == 0 {
			return nil, problem.New(problem.Usage, "a pilot needs a number of rows, from 1 upwards")
		}
		return leadTo(s.svc.Preflight.Launch(r.Context(), p, pilot))
	}
	return &view{template: "preflight", Title: "Check before you start", Section: "new", Data: struct {
		*preflight.Preflight
		Form  url.Values
		Pilot int64
	}{p, form, min(usualPilot, p.Rows/2)}}, nil
}

func leadTo(b *job.Batch, err error) (*view, error) {
	if err != nil {
		return nil, err
	}
	return &view{redirect: "/batches/" + b.ID}, nil
}
