package web

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/tranche/tranche/internal/control/review"
	"github.com/tranche/tranche/internal/text"
)

// These begin the names of a form's fields that hold a value of an answer, and that value as the form first showed it.
const valuePrefix, shownPrefix = "value.", "shown."

// editOf reads a form that corrects or answers one row.
func editOf(in *reader) review.Edit {
	edit := review.Edit{Row: int64(in.count("row", 0)), Typed: map[string]string{}}
	for name := range in.Values {
		if field, isValue := strings.CutPrefix(name, valuePrefix); isValue {
			edit.Typed[field] = in.lines(name)
		}
	}
	return edit
}

func (s *Server) correctPage(r *http.Request) (*view, error) {
	id, in := r.PathValue("id"), reader{Values: r.PostForm}
	edit, back := editOf(&in), backOr(r, "/batches/"+url.PathEscape(id)+"/items")
	for field, typed := range edit.Typed {
		// Someone else may since have corrected a field that this form has left as it was.
		if in.Has(shownPrefix+field) && typed == in.lines(shownPrefix+field) {
			delete(edit.Typed, field)
			edit.Accept = true
		}
	}
	if edit.Reset = in.Has("reset"); edit.Reset {
		edit.Typed, edit.Accept = nil, false
	}
	change, err := s.svc.Review.Correct(r.Context(), id, []review.Edit{edit})
	switch {
	case err != nil:
		return s.refuse(r, amend(back, "edit", edit.Row), err)
	case change.Number == 0:
		return s.leave(r, back, note{Notice: say("Row %d has that answer already.", edit.Row)})
	}
	return s.leave(r, back, note{Notice: say("The answer of row %d was saved.", edit.Row), Undo: &undoOffer{id, change.Number, back}})
}

func (s *Server) correctionsFilePage(r *http.Request) (*view, error) {
	id, isAudit := r.PathValue("id"), r.URL.Query().Has("audit")
	back, read := "/batches/"+url.PathEscape(id)+"/review", s.svc.Review.CorrectFrom
	if isAudit {
		back, read = back+"?queue=audit", s.svc.Review.AnswerFrom
	}
	recorded, err := s.recordFile(r, read)
	if err != nil {
		return s.refuse(r, back, err)
	}
	n := note{Notice: say("%s of the file's %s were recorded.", text.Number(recorded.Rows), text.Count(recorded.Lines, "row")), Warnings: place{}.words(recorded.Warnings)}
	if recorded.Number > 0 {
		n.Undo = &undoOffer{id, recorded.Number, back}
	}
	return s.leave(r, back, n)
}

func (s *Server) undoPage(r *http.Request) (*view, error) {
	id, in := r.PathValue("id"), reader{Values: r.PostForm}
	back := backOr(r, "/batches/"+url.PathEscape(id)+"/review")
	change, err := s.svc.Review.Undo(r.Context(), id, int64(in.count("change", -1)))
	if err != nil {
		return s.refuse(r, back, err)
	}
	return s.leave(r, back, note{Notice: say("That was undone, for %s.", text.Count(change.Rows, "row"))})
}
