package web

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// firstAnswers is how many items the overview shows.
const firstAnswers = 5

// batchHead is the top of each of a batch's pages.
type batchHead struct {
	*job.Batch
	Tab string
	// Here is the page's own address.
	Here string
}

// Path is the address of the batch's overview.
func (h batchHead) Path() string { return "/batches/" + h.ID }

// Unsuccessful counts the items that a retry would take.
func (h batchHead) Unsuccessful() int64 { return h.Counts.Unsuccessful() }

// CanRetry says whether a retry is legal and would do something.
func (h batchHead) CanRetry() bool { return h.State.Allows(job.Retry) && h.Unsuccessful() > 0 }

// HasSettingsForm says whether the page has fields for run settings. Every button that leads towards running sends them.
func (h batchHead) HasSettingsForm() bool {
	return h.Tab == "overview" && (h.State == job.Ready || h.State == job.Paused || h.CanRetry())
}

// Verb is the command that would set the batch running.
func (h batchHead) Verb() job.Action {
	return cmp.Or(map[job.State]job.Action{job.Ready: job.Start, job.Paused: job.Resume, job.Running: job.Resume}[h.State], job.Retry)
}

// Rows is the address of some of the batch's items.
func (h batchHead) Rows(parameters ...any) string { return amend(h.Path()+"/items", parameters...) }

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
	return batchHead{b, tab, here(r)}, err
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
	open, err := s.openDrafts(r.Context())
	in := reader{Values: r.Form}
	batches, next := olderThan(all, batchOrder, int64(in.count("cursor", 0)), listLength)
	return &view{template: "batches", Title: "Batches", Section: "batches", Data: struct {
		Batches []*job.Batch
		Next    int64
		Upload  uploadForm
		Drafts  []*draft
	}{batches, next, uploadForm{Limit: s.options.MaxUploadBytes}, open}}, cmp.Or(err, in.err)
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
	if o.Typed = noteOf(r).Typed.Has("budget"); o.Typed {
		o.Form = noteOf(r).Typed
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
	o.Answers, err = s.tableOf(r, head, answers)
	return head.view(o), err
}

func (s *Server) reportPage(r *http.Request) (*view, error) {
	head, err := s.head(r, "report")
	if err != nil {
		return nil, err
	}
	books, err := s.svc.Results.ProjectBooks(r.Context(), "")
	if err != nil {
		return nil, err
	}
	report, err := recall(r.Context(), s, fmt.Sprint("report ", books), []string{head.ID}, func() (*results.Report, error) { return s.svc.Results.Report(r.Context(), head.ID) })
	return head.view(struct {
		batchHead
		Report *results.Report
	}{head, report}), err
}

// downloadPage is an export whose refusal is shown on the page that asked for it.
func (s *Server) downloadPage(r *http.Request) (*view, error) {
	back := "/batches/" + url.PathEscape(r.PathValue("id"))
	if r.Form.Has("shown") {
		back = amend(back+"/items?"+r.URL.RawQuery, "format", "", "shown", "")
	}
	send := s.exportBatch
	if r.Form.Has("audit") {
		back, send = back+"/review?queue=audit", s.exportAudit
	}
	return &view{redirect: back, download: func(c *call) error {
		_, err := send(c)
		return err
	}}, nil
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
	head := batchHead{b, "definition", here(r)}
	return head.view(struct {
		batchHead
		Job       *job.Job
		Source    string
		Revisions []revision
	}{head, j, source, revisionsOf(b.History)}), err
}
