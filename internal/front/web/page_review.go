package web

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/control/review"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// The queues of rows to review.
const unsureQueue, filterQueue, auditQueue = "unsure", "filter", "audit"

const maxReviewInputs = 8

// reviewSheet shows one row of a queue. The address holds the last row that was skipped, and the steps that can be undone.
type reviewSheet struct {
	batchHead
	Queue  string
	Labels *results.LabelCounts
	// Filter is the address of the rows of a filter's queue.
	Filter string
	// Row is 0 at the queue's end. Place is where the queue goes on if it is skipped.
	Row, Place int64
	Inputs     []markedField
	// Item is nil in an audit, which shows nothing of the answer.
	Item          *job.Item
	Asked, Others []answerCell
	CanUndo       bool
	HasSkipped    bool
	// Findings is nil unless this is an audit that has been drawn.
	Findings *review.Findings
	Limit    int64
}

func (s *Server) reviewPage(r *http.Request) (*view, error) {
	head, err := s.head(r, "review")
	if err != nil {
		return nil, err
	}
	in := reader{Values: r.Form}
	after := int64(in.count("after", 0))
	sheet := &reviewSheet{batchHead: head, Queue: in.Get("queue"), CanUndo: in.Get("trail") != "", HasSkipped: after > 0, Limit: s.options.MaxUploadBytes}
	sheet.Filter = amend(head.Path()+"/items?"+r.URL.RawQuery, "queue", "", "after", "", "trail", "", "note", "")
	if sheet.Labels, err = s.svc.Results.CountLabels(r.Context(), head.ID, results.Query{}); err != nil {
		return nil, err
	}
	if sheet.Queue == "" {
		sheet.Queue = map[bool]string{true: unsureQueue, false: filterQueue}[sheet.Labels.HasConfidence]
	}
	if sheet.Queue == auditQueue {
		err = s.nextBlindRow(r, sheet, after)
	} else {
		err = s.nextAnswer(r, sheet, in.itemQuery(after, 1))
	}
	if err != nil {
		return head.view(sheet).blame(err)
	}
	return head.view(sheet), nil
}

func (s *Server) nextAnswer(r *http.Request, sheet *reviewSheet, q results.Query) error {
	if q.Unreviewed, q.State = true, cmp.Or(q.State, job.ItemSucceeded); sheet.Queue == unsureQueue {
		if q.Order = results.ByConfidence; !sheet.Labels.HasConfidence {
			return nil
		}
	}
	items, err := s.svc.Results.Items(r.Context(), sheet.ID, q)
	if err != nil {
		return err
	}
	for sheet.Item, err = range items {
		break
	}
	if sheet.Item == nil {
		return err
	}
	sheet.Row, sheet.Place = sheet.Item.Row, sheet.Item.Row
	fields, err := s.svc.Review.Fields(r.Context(), sheet.ID, sheet.Item.Output)
	if err != nil {
		return err
	}
	asked := review.Judged(fields)
	others := slices.DeleteFunc(slices.Clone(fields), func(f review.Field) bool { return f.Choices != nil || len(asked) == len(fields) })
	sheet.Asked, sheet.Others = answerCells(sheet.Item, asked, noteOf(r).Typed), answerCells(sheet.Item, others, nil)
	return s.showInputs(r.Context(), sheet, sheet.Item)
}

func (s *Server) nextBlindRow(r *http.Request, sheet *reviewSheet, after int64) (err error) {
	if sheet.Findings, err = s.svc.Review.Audit(r.Context(), sheet.ID); problem.CodeOf(err) == problem.NotFound {
		return nil
	} else if err != nil {
		return err
	}
	rows, _, err := s.svc.Review.BlindRows(r.Context(), sheet.ID, after, 1, true)
	if err != nil || len(rows) == 0 {
		return err
	}
	fields, err := s.svc.Review.AuditFields(r.Context(), sheet.ID)
	if err != nil {
		return err
	}
	blind := &job.Item{Input: rows[0].Input}
	sheet.Row, sheet.Place, sheet.Asked = rows[0].Row, rows[0].Place, answerCells(blind, review.Judged(fields), noteOf(r).Typed)
	return s.showInputs(r.Context(), sheet, blind)
}

func (s *Server) showInputs(ctx context.Context, sheet *reviewSheet, item *job.Item) error {
	_, p, err := s.svc.Batches.Load(ctx, sheet.ID)
	if err != nil {
		return err
	}
	names, err := s.inputsOf(ctx, sheet.ID, item.Input, maxReviewInputs)
	sheet.Inputs = slices.DeleteFunc(markQuotes(p, item), func(f markedField) bool { return !slices.Contains(names, f.Name) })
	return err
}

// reviewAnswer records, skips or undoes, and leads to the row that is then next.
func (s *Server) reviewAnswer(r *http.Request) (*view, error) {
	id, in, query := r.PathValue("id"), reader{Values: r.PostForm}, r.URL.Query()
	back, after, trail := here(r), query.Get("after"), strings.Fields(query.Get("trail"))
	var change *review.Change
	var err error
	switch edit, do := editOf(&in), in.Get("do"); {
	case do == "draw":
		_, err = s.svc.Review.Draw(r.Context(), id, in.count("rows", 0))
		after, trail = "", nil
	case do == "skip":
		trail, after = append(trail, "0:"+after), in.Get("place")
	case do == "undo" && len(trail) > 0:
		var number string
		number, after, _ = strings.Cut(trail[len(trail)-1], ":")
		if n, _ := strconv.ParseInt(number, 10, 64); n > 0 {
			_, err = s.svc.Review.Undo(r.Context(), id, n)
		}
		trail = trail[:len(trail)-1]
	case do == "undo":
	case query.Get("queue") == auditQueue:
		maps.DeleteFunc(edit.Typed, func(_, typed string) bool { return strings.TrimSpace(typed) == "" })
		change, err = s.svc.Review.Answer(r.Context(), id, []review.Edit{edit})
	default:
		// A field of choices starts empty, and stands for the model's answer until something is typed.
		maps.DeleteFunc(edit.Typed, func(field, typed string) bool { return typed == "" && slices.Contains(in.Values["closed"], field) })
		edit.Accept = true
		change, err = s.svc.Review.Correct(r.Context(), id, []review.Edit{edit})
	}
	if err = cmp.Or(in.err, err); err != nil {
		return s.refuse(r, back, err)
	}
	if change != nil && change.Number > 0 {
		trail = append(trail, fmt.Sprint(change.Number, ":", after))
	}
	return &view{redirect: amend(back, "after", after, "trail", strings.Join(trail[max(len(trail)-maxTrail, 0):], " "))}, nil
}
