package web

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/drafts"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// listedDrafts is how many the list of batches shows.
const listedDrafts = 10

// draft is a job as it has been typed so far, in the form or as a file.
type draft struct {
	ID        string     `json:"-"`
	Form      url.Values `json:"form"`
	UpdatedAt time.Time  `json:"updated_at"`
}

// Path is the address of the draft's editor.
func (d *draft) Path() string { return "/drafts/" + d.ID }

// Name is enough to know it by.
func (d *draft) Name() string {
	return cmp.Or(d.Form.Get("title"), d.Form.Get("prompt"), d.Form.Get("source"), "No prompt yet")
}

func (d *draft) isFile() bool { return d.Form.Get("mode") == "file" }

func (d *draft) place() place { return place{form: d.Path(), inJobFile: d.isFile()} }

func (s *Server) jobOfDraft(d *draft) (*job.Job, error) {
	if in := (reader{Values: d.Form}); d.isFile() {
		return s.parseJob([]byte(in.lines("source")))
	}
	return jobOf(d.Form)
}

// newPage gives a job its address. It is stored once something is typed.
func (s *Server) newPage(r *http.Request) (*view, error) {
	if r.Form.Get("dataset")+r.Form.Get("from")+r.Form.Get("mode") != "" {
		return &view{redirect: "/drafts/" + drafts.NewID() + "?" + r.URL.RawQuery}, nil
	}
	v, err := s.datasetsPage(r)
	if err == nil {
		v.template, v.Title, v.Section = "choose", "New batch", "new"
	}
	return v, err
}

// draftOf finds the stored draft, or else makes the one that the address describes.
func (s *Server) draftOf(r *http.Request) (*draft, error) {
	id, query := r.PathValue("id"), r.URL.Query()
	d, err := s.drafts.Get(r.Context(), id)
	if err == nil {
		d.ID = id
	}
	if query.Del("note"); problem.CodeOf(err) != problem.NotFound || len(query) == 0 && r.Method == http.MethodGet || !drafts.IsID(id) {
		return d, err
	}
	d = &draft{ID: id, Form: query}
	if from := query.Get("from"); from != "" {
		return d, s.copyInto(r.Context(), d, from)
	}
	if !query.Has("model") {
		query.Set("model", cmp.Or(os.Getenv("TRANCHE_MODEL"), s.svc.Config.Model))
	}
	if d.isFile() && !query.Has("source") {
		query.Set("source", fmt.Sprintf("dataset_version_id: %s\nmodel: %s\nprompt_template: |\n  Summarise {text} in one sentence.\noutput_schema: summary\n",
			cmp.Or(query.Get("dataset"), "dsv_…"), cmp.Or(query.Get("model"), "PROVIDER/MODEL")))
	}
	return d, nil
}

// copyInto fills a draft from a batch, with the size of its last pilot.
func (s *Server) copyInto(ctx context.Context, d *draft, id string) error {
	b, err := s.svc.Batches.Show(ctx, id)
	if err != nil {
		return err
	}
	j, err := s.jobOfBatch(ctx, id)
	if err != nil {
		return err
	}
	j.Deadline = asGiven(j.Deadline)
	var isWhole bool
	if d.Form, isWhole = formOf(j); !isWhole {
		err = d.becomeFile(j)
	}
	d.Form.Set("from", b.ID)
	for _, event := range b.History {
		if event.Pilot > 0 {
			d.Form.Set("pilot", fmt.Sprint(event.Pilot))
		}
	}
	return err
}

func (d *draft) becomeFile(j *job.Job) error {
	source, err := fileOf(j)
	d.Form.Set("mode", "file")
	d.Form.Set("source", source)
	return err
}

// becomeForm keeps the form as it was typed, if the file still says the same.
func (d *draft) becomeForm(j *job.Job) error {
	if typed, err := jobOf(d.Form); err != nil || !saysTheSame(typed, j) {
		form, isWhole := formOf(j)
		if !isWhole || form.Get("dataset") == "" {
			return problem.New(problem.Usage, "the form cannot show all that this job says, such as steps or tools, so it stays a file. Nothing was lost")
		}
		d.replace(form)
	}
	d.Form.Del("mode")
	return nil
}

// replace takes a new form, and keeps what no field of the present editor holds.
func (d *draft) replace(form url.Values) {
	for _, name := range []string{"from", "pilot", "stamp"} {
		if !form.Has(name) && d.Form.Has(name) {
			form[name] = d.Form[name]
		}
	}
	d.Form = form
}

func (s *Server) putDraft(ctx context.Context, d *draft) error {
	d.UpdatedAt = time.Now()
	return s.drafts.Put(ctx, d.ID, d)
}

// jobEditor is the form, or the file, in which a job is written.
type jobEditor struct {
	*draft
	Dataset *datasets.Dataset
	Columns []job.Column
	Fields  []outputField
	Types   any
	Models  []Model
}

func (s *Server) draftPage(r *http.Request) (*view, error) {
	d, err := s.draftOf(r)
	if err != nil {
		return nil, err
	}
	editor := &jobEditor{draft: d, Fields: outputFields(d.Form), Types: fieldTypes, Models: s.usableModels()}
	if editor.Fields == nil {
		editor.Fields = []outputField{{}}
	}
	v := &view{template: map[bool]string{false: "job", true: "jobfile"}[d.isFile()], Title: "New batch", Section: "new", Data: editor}
	switch editor.Dataset, err = s.svc.Datasets.Get(r.Context(), d.Form.Get("dataset")); {
	case err == nil:
		editor.Columns = editor.Dataset.Columns[:min(len(editor.Dataset.Columns), maxColumns)]
	case problem.CodeOf(err) != problem.NotFound:
		return nil, err
	case !d.isFile():
		v.Fault = say("This job's data has been deleted. ").link("Upload the same rows again", "/datasets")
	}
	return v, nil
}

// saveDraft stores what was typed before it looks at it, so that no fault loses any.
func (s *Server) saveDraft(r *http.Request) (*view, error) {
	d, err := s.draftOf(r)
	if err != nil {
		return nil, err
	}
	typed, do := maps.Clone(r.PostForm), r.PostForm.Get("do")
	if do == "delete" {
		return &view{redirect: "/batches"}, s.drafts.Delete(r.Context(), d.ID)
	}
	stamp := func(form url.Values) int { return (&reader{Values: form}).count("stamp", 0) }
	if do == "" && stamp(typed) < stamp(d.Form) {
		return &view{redirect: d.Path()}, nil // A later save has overtaken it.
	}
	if typed.Del("do"); typed.Get("mode") == "file" {
		d.Form.Del("fresh")
		maps.Copy(d.Form, typed)
	} else {
		d.replace(typed)
	}
	var fault error
	if do == "file" || do == "form" {
		var j *job.Job
		if j, fault = s.jobOfDraft(d); fault == nil {
			fault = map[string]func(*job.Job) error{"file": d.becomeFile, "form": d.becomeForm}[do](j)
		}
	}
	switch err := s.putDraft(r.Context(), d); {
	case err != nil:
		return nil, err
	case fault != nil:
		return s.backToDraft(r, d, fault)
	case do == "price":
		return &view{redirect: d.Path() + "/price"}, nil
	}
	return &view{redirect: d.Path()}, nil
}

func (s *Server) backToDraft(r *http.Request, d *draft, fault error) (*view, error) {
	return s.leave(r, d.Path(), note{Fault: place{inJobFile: d.isFile()}.word(problem.MessageOf(fault))})
}

// openDrafts lists the newest that have not become a batch.
func (s *Server) openDrafts(ctx context.Context) (open []*draft, _ error) {
	ids, err := s.drafts.IDs(ctx)
	for _, id := range ids[:min(len(ids), listLength)] {
		if d, err := s.drafts.Get(ctx, id); err == nil && !d.Form.Has("batch") && len(open) < listedDrafts {
			d.ID, open = id, append(open, d)
		}
	}
	return open, err
}

// forgetDraftsOf deletes those that became a batch, since they hold its prompt.
func (s *Server) forgetDraftsOf(ctx context.Context, batchID string) error {
	ids, err := s.drafts.IDs(ctx)
	for _, id := range ids {
		if d, failed := s.drafts.Get(ctx, id); failed == nil && d.Form.Get("batch") == batchID {
			err = cmp.Or(err, s.drafts.Delete(ctx, id))
		}
	}
	return err
}
