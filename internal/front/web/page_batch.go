package web

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// firstAnswers is how many items the overview shows.
const firstAnswers = 5

// batchHead is the top of each of a batch's pages.
type batchHead struct {
	*job.Batch
	Tab string
}

// Path is the address of the batch's overview.
func (h batchHead) Path() string { return "/batches/" + h.ID }

// Unsuccessful counts the items that a retry would take.
func (h batchHead) Unsuccessful() int64 { return h.Counts.Unsuccessful() }

// CanRetry says whether a retry is legal and would do something.
func (h batchHead) CanRetry() bool { return h.State.Allows(job.Retry) && h.Unsuccessful() > 0 }

// HasSettingsForm says whether the page has fields for run settings. Every button that leads towards running sends them.
func (h batchHead) HasSettingsForm() bool {
	return h.Tab == "overview" && (h.State == job.Ready || h.State == job.Paused)
}

// PilotDefault says what an empty field for the pilot means.
func (h batchHead) PilotDefault() string {
	if h.InPilot() {
		return fmt.Sprintf("The %s under way", text.Number(h.Pilot.Rows))
	}
	return "No pilot"
}

// Announcement is read out when it changes, which is with the state and with each quarter of the rows.
func (h batchHead) Announcement() string {
	if h.State == job.Running {
		done, total := h.Progress()
		return [...]string{"Running", "Running, a quarter done", "Running, half done", "Running, three quarters done"}[min(int(4*portion(done, total)), 3)]
	}
	said := fmt.Sprintf("The batch is %s", h.State)
	if h.PauseReason != nil {
		return said + ". " + adviceFor(h.Batch).Title
	}
	return fmt.Sprintf("%s: %s succeeded and %s failed", said, text.Number(h.Counts.Succeeded), text.Number(h.Counts.Failed))
}

func (s *Server) head(r *http.Request, tab string) (batchHead, error) {
	b, err := s.svc.Batches.Get(r.Context(), r.PathValue("id"))
	return batchHead{b, tab}, err
}

func (h batchHead) view(data any) *view {
	title := h.Title
	if h.Tab != "overview" {
		title += ": " + h.Tab
	}
	return &view{template: h.Tab, Title: title, Section: "batches", Data: data}
}

func (s *Server) batchesPage(r *http.Request) (*view, error) {
	all, err := s.svc.Batches.List(r.Context())
	if err != nil {
		return nil, err
	}
	in := reader{Values: r.Form}
	batches, next := olderThan(all, batchOrder, int64(in.count("cursor", 0)), listLength)
	return &view{template: "batches", Title: "Batches", Section: "batches", Data: struct {
		Batches []*job.Batch
		Next    int64
		Upload  uploadForm
	}{batches, next, uploadForm{Limit: s.options.MaxUploadBytes}}}, in.err
}

type overview struct {
	batchHead
	Advice *advice
	Form   url.Values
	// Typed says that Form holds what was sent with a command that failed.
	Typed       bool
	Activity    *results.Activity
	Charts      []chart
	Answers     itemTable
	Submissions []batches.Submission
	// SecondsLeft is 0 unless there is a pace to go by.
	SecondsLeft float64
}

func (s *Server) overviewPage(r *http.Request) (*view, error) {
	head, err := s.head(r, "overview")
	if err != nil {
		return nil, err
	}
	o := &overview{batchHead: head, Advice: adviceFor(head.Batch), Form: settingsForm(head.Settings)}
	if o.Typed = r.PostForm.Has("budget"); o.Typed {
		o.Form = r.PostForm
	}
	if o.Activity, err = s.svc.Results.Activity(r.Context(), head.ID); err != nil {
		return nil, err
	}
	if timeline := o.Activity.Timeline; len(timeline) > 0 {
		end := timeline[len(timeline)-1]
		if o.Charts = chartsOf(head.Batch, timeline); head.State == job.Running && (head.Agreement == nil || head.Agreement.Phase == job.Plain) {
			done, total := head.Progress()
			o.SecondsLeft = end.Seconds / end.Finished * float64(total-done)
		}
	}
	if o.Submissions, err = s.svc.Batches.Submissions(r.Context(), head.ID); err != nil {
		return nil, err
	}
	answers, _, err := s.svc.Results.Page(r.Context(), head.ID, results.Query{State: job.ItemSucceeded, Limit: firstAnswers})
	if err != nil {
		return nil, err
	}
	o.Answers, err = s.tableOf(r.Context(), head, answers)
	return head.view(o), err
}

// commandPage carries out a button's command, and leads back to the overview.
func (s *Server) commandPage(r *http.Request) (*view, error) {
	id, action := r.PathValue("id"), job.Action(r.PathValue("action"))
	if !slices.Contains([]job.Action{job.Start, job.Pause, job.Resume, job.Cancel, job.Retry}, action) {
		return nil, problem.New(problem.NotFound, "there is nothing at %s", r.URL.Path)
	}
	in := reader{Values: r.PostForm}
	c := command{
		ExpectedRevision: given(&in, "revision", int64(in.count("revision", 0))), Reason: in.word("reason"),
		ErrorCode: in.word("error_code"), Pilot: in.count("pilot", 0), Settings: in.settings(),
	}
	if c.Pilot == 0 && in.word("pilot") != "" {
		in.refuse("pilot", "a number of rows, from 1 upwards")
	}
	if in.Has("selection") {
		c.ItemKeys = append([]string{}, in.Values["item"]...)
	}
	fault := in.err
	if fault == nil {
		if _, fault = s.apply(r.Context(), id, action, c); fault == nil {
			return &view{redirect: "/batches/" + id}, nil
		}
	}
	if problem.CodeOf(fault) == problem.StaleRevision {
		return s.staleView(r, action, *c.ExpectedRevision)
	}
	v, err := s.overviewPage(r)
	if err != nil {
		return nil, err
	}
	return v.blame(fault)
}

// staleView shows what happened to a batch after the page with the button was drawn.
func (s *Server) staleView(r *http.Request, action job.Action, seen int64) (*view, error) {
	b, err := s.svc.Batches.Show(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	since := slices.DeleteFunc(b.History, func(e job.Event) bool { return e.Revision <= seen })
	return &view{template: "stale", Title: "Nothing was changed", Section: "batches", status: http.StatusConflict, Data: struct {
		batchHead
		Action job.Action
		Seen   int64
		Since  []job.Event
	}{batchHead{Batch: b}, action, seen, since}}, nil
}

func (s *Server) reportPage(r *http.Request) (*view, error) {
	report, err := s.svc.Results.Report(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	head := batchHead{report.Batch, "report"}
	return head.view(struct {
		batchHead
		Report *results.Report
	}{head, report}), nil
}

func (s *Server) definitionPage(r *http.Request) (*view, error) {
	b, err := s.svc.Batches.Show(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	j, err := s.jobOfBatch(r.Context(), b.ID)
	if err != nil {
		return nil, err
	}
	source, err := fileOf(j)
	head := batchHead{b, "definition"}
	return head.view(struct {
		batchHead
		Job    *job.Job
		Source string
	}{head, j, source}), err
}
