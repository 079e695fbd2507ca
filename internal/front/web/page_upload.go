package web

import (
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// uploadForm is the form that takes a file, with the options that it has been given.
type uploadForm struct {
	Options url.Values
	Limit   int64
	// Columns are those found so far.
	Columns []job.Column
}

// Encodings are those on offer, with any other that was named.
func (f uploadForm) Encodings() []job.Encoding {
	offered, named := job.UsualEncodings(), f.Options.Get("encoding")
	if named != "" && !slices.ContainsFunc(offered, func(e job.Encoding) bool { return e.Name == named }) {
		offered = append(offered, job.Encoding{Name: named, Languages: "Other"})
	}
	return offered
}

func (u *upload) address() string {
	return amend("/uploads/" + filepath.Base(u.folder) + "?" + u.options.Encode())
}

func (s *Server) uploadPage(r *http.Request) (*view, error) {
	u, err := s.receive(r, importOptions)
	if err != nil {
		return s.refuse(r, "/datasets", err)
	}
	return s.importFor(r, u)
}

func (s *Server) importAgain(r *http.Request) (*view, error) {
	u, err := s.keptUpload(r.PathValue("id"), r.PostForm)
	if err != nil {
		return s.refuse(r, "/datasets", err)
	}
	return s.importFor(r, u)
}

// importFor leads to the new version or, if the file is refused, to where it can be read another way.
func (s *Server) importFor(r *http.Request, u *upload) (*view, error) {
	began := time.Now()
	d, err := s.importUpload(r.Context(), u)
	if err != nil {
		return s.refuse(r, u.address(), err)
	}
	stored, err := s.svc.Datasets.Get(r.Context(), d.VersionID)
	if err != nil {
		return nil, err
	}
	n := note{Notice: say("%s was read as %s. ", d.Name, d.Detected), Warnings: place{form: u.address()}.words(d.Warnings)}
	if stored.Name != d.Name || stored.CreatedAt.Before(began.Add(-time.Second)) {
		n.Notice = say("%s has the same rows as %s, which was here already. Rows are stored once, under their first name. ", d.Name, stored.Name)
	}
	n.Notice = n.Notice.link("Read the file another way", u.address())
	return s.leave(r, "/datasets/"+d.VersionID, n)
}

func (s *Server) keptUploadPage(r *http.Request) (*view, error) {
	u, err := s.keptUpload(r.PathValue("id"), r.Form)
	if err != nil {
		return nil, err
	}
	sheet := &struct {
		uploadForm
		Path, Name, Detected string
		First                sampleTable
		Unreadable           phrase
	}{uploadForm: uploadForm{Options: u.options}, Path: r.URL.Path, Name: u.name}
	source, err := u.source()
	var d *datasets.Dataset
	if err == nil {
		// A column that does not name each row must not hide the others.
		source.IdentityField = ""
		d, err = s.svc.Datasets.Preview(r.Context(), source)
	}
	if err != nil {
		sheet.Unreadable = place{}.word(problem.MessageOf(u.explain(err)))
	} else {
		sheet.First, sheet.Detected = sampleOf(d), d.Detected
		sheet.Columns = sheet.First.Shown
	}
	return &view{template: "upload", Title: "How to read " + u.name, Section: "data", Data: sheet}, nil
}
