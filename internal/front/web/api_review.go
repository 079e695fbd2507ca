package web

import (
	"context"
	"net/http"
	"slices"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/control/review"
)

// fileOptions say how to read a table that a person has edited.
var fileOptions = []parameter{
	{"name", "string", "For a bare body, the file's name, whose extension helps to tell the format."},
	{"sheet", "string", "The sheet of a workbook."},
	{"encoding", "string", "The encoding of a text file that is not UTF-8."},
	{"export_of", "string", "The batch that the file was exported from, if it no longer says so itself."},
}

// edits is the body that corrects rows, or answers those of an audit.
type edits struct {
	Edits []review.Edit `json:"edits"`
}

// undoing names a change, or with 0 the last that still stands.
type undoing struct {
	Change int64 `json:"change,omitempty"`
}

// drawing asks for an audit of at least so many rows.
type drawing struct {
	Rows int `json:"rows,omitempty"`
}

func (s *Server) reviewEndpoints() []endpoint {
	const get, post = http.MethodGet, http.MethodPost
	const batch = "/batches/{id}"
	file, reviews := media{"application/octet-stream", "multipart/form-data"}, s.svc.Review
	return []endpoint{
		{method: get, path: batch + "/labels", id: "countLabels", summary: "Count the items that match, and each label among them", query: itemFilters, reply: results.LabelCounts{}, handle: s.countLabels},
		{method: get, path: "/diff", id: "diffBatches", summary: "List what differs in two batches' definitions and answers", reply: results.Diff{}, handle: s.diffBatches,
			query: slices.Concat([]parameter{{"before", "string", "A batch's id."}, {"after", "string", "The other's."}}, labelling, paging)},

		{method: post, path: batch + "/corrections", id: "correctItems", summary: "Correct, accept or reset answers, as one change", body: edits{}, reply: review.Change{},
			handle: withBody(func(ctx context.Context, id string, body edits) (*review.Change, error) {
				return reviews.Correct(ctx, id, body.Edits)
			})},
		{method: post, path: batch + "/corrections/file", id: "correctFromFile", summary: "Record the answers that were changed in an export", query: fileOptions, body: file, reply: review.Recorded{},
			handle: func(c *call) (any, error) { return s.recordFile(c.Request, reviews.CorrectFrom) }},
		{method: get, path: batch + "/corrections", id: "listChanges", summary: "List the changes that people have made, oldest first", reply: []review.Change{}, handle: byID(reviews.Changes)},
		{method: post, path: batch + "/corrections/undo", id: "undoChange", summary: "Take a change back", body: undoing{}, reply: review.Change{},
			handle: withBody(func(ctx context.Context, id string, body undoing) (*review.Change, error) {
				return reviews.Undo(ctx, id, body.Change)
			})},

		{method: post, path: batch + "/audit", id: "drawAudit", summary: "Draw a random sample for a blind audit, or enlarge it", body: drawing{}, reply: review.Findings{},
			handle: withBody(func(ctx context.Context, id string, body drawing) (*review.Findings, error) {
				return reviews.Draw(ctx, id, body.Rows)
			})},
		{method: get, path: batch + "/audit", id: "getAudit", summary: "Estimate accuracy and each label's share from the audit so far", reply: review.Findings{}, handle: byID(reviews.Audit)},
		{method: get, path: batch + "/audit/rows", id: "listAuditRows", summary: "List the audit's rows, with nothing of the model's answers", reply: []review.BlindRow{}, handle: s.listBlindRows,
			query: append([]parameter{{"open", "boolean", "Only those that still lack an answer."}}, paging...)},
		{method: get, path: batch + "/audit/export", id: "exportAudit", summary: "Download the audit's rows, to be filled in", reply: exportTypes()[:2], handle: s.exportAudit,
			query: []parameter{{"format", "string", "csv, which is the default, or xlsx."}}},
		{method: post, path: batch + "/audit/answers", id: "answerAudit", summary: "Record a person's answers to rows of the audit", body: edits{}, reply: review.Change{},
			handle: withBody(func(ctx context.Context, id string, body edits) (*review.Change, error) {
				return reviews.Answer(ctx, id, body.Edits)
			})},
		{method: post, path: batch + "/audit/file", id: "answerAuditFromFile", summary: "Record the answers in the audit's file", query: fileOptions, body: file, reply: review.Recorded{},
			handle: func(c *call) (any, error) { return s.recordFile(c.Request, reviews.AnswerFrom) }},
	}
}

func withBody[Body, Reply any](handle func(context.Context, string, Body) (Reply, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		var body Body
		if err := c.decode(&body); err != nil {
			return nil, err
		}
		return handle(c.Context(), c.PathValue("id"), body)
	}
}

func (s *Server) countLabels(c *call) (any, error) {
	q := c.in.itemQuery(0, 0)
	if c.in.err != nil {
		return nil, c.in.err
	}
	return s.svc.Results.CountLabels(c.Context(), c.PathValue("id"), q)
}

func (s *Server) diffBatches(c *call) (any, error) {
	limit, cursor := c.paging()
	if c.in.err != nil {
		return nil, c.in.err
	}
	diff, err := s.svc.Results.Diff(c.Context(), c.in.Get("before"), c.in.Get("after"), results.DiffQuery{Field: c.in.Get("field"), Gold: c.in.Get("gold"), After: cursor, Limit: limit})
	if err == nil {
		c.linkNext(diff.Next)
	}
	return diff, err
}

func (s *Server) recordFile(r *http.Request, read func(context.Context, string, review.File) (*review.Recorded, error)) (*review.Recorded, error) {
	u, err := s.receive(r, fileOptions)
	if err != nil {
		return nil, err
	}
	defer u.discard()
	source, err := u.source()
	if err != nil {
		return nil, err
	}
	recorded, err := read(r.Context(), r.PathValue("id"), review.File{Dataset: source.Dataset, ExportOf: u.options.Get("export_of")})
	return recorded, u.explain(err)
}

func (s *Server) listBlindRows(c *call) (any, error) {
	limit, cursor := c.paging()
	openOnly := c.in.flag("open")
	if c.in.err != nil {
		return nil, c.in.err
	}
	rows, next, err := s.svc.Review.BlindRows(c.Context(), c.PathValue("id"), cursor, limit, openOnly)
	c.linkNext(next)
	return rows, err
}

func (s *Server) exportAudit(c *call) (any, error) {
	format, err := c.offerAs(c.PathValue("id")+"-audit", "csv")
	if err != nil {
		return nil, err
	}
	return nil, s.svc.Review.ExportAuditTo(c.Context(), c.PathValue("id"), format.Name, c.w)
}
