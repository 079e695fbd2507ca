package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/control/drafts"
	"github.com/tranche/tranche/internal/problem"
)

const noteLifetime = 24 * time.Hour

// note is what a POST leaves for the page that it leads to.
type note struct {
	// Fault and Notice are shown at the top, and take the focus.
	Fault    phrase   `json:"fault,omitempty"`
	Notice   phrase   `json:"notice,omitempty"`
	Warnings []phrase `json:"warnings,omitempty"`
	// Typed is the form that was refused.
	Typed url.Values `json:"typed,omitempty"`
	Undo  *undoOffer `json:"undo,omitempty"`
}

// undoOffer is a button that takes a change back, and returns to a page.
type undoOffer struct {
	BatchID string `json:"batch_id"`
	Change  int64  `json:"change"`
	Back    string `json:"back"`
}

type noteKey struct{}

func (s *Server) withNote(r *http.Request) *http.Request {
	id := r.URL.Query().Get("note")
	if id == "" {
		return r
	}
	n, err := s.notes.Get(r.Context(), id)
	if err != nil {
		return r // It has expired, and the page stands without it.
	}
	return r.WithContext(context.WithValue(r.Context(), noteKey{}, n))
}

func noteOf(r *http.Request) *note {
	n, _ := r.Context().Value(noteKey{}).(*note)
	return cmp.Or(n, &note{})
}

// leave leads to an address, with a note.
func (s *Server) leave(r *http.Request, address string, n note) (*view, error) {
	id := drafts.NewID()
	return &view{redirect: amend(address, "note", id)}, s.notes.Put(r.Context(), id, &n)
}

// refuse leads back to a form, with what was typed in it and why that would not do.
func (s *Server) refuse(r *http.Request, address string, fault error) (*view, error) {
	return s.leave(r, address, note{Fault: placeOf(address).word(problem.MessageOf(overLimit(fault))), Typed: r.PostForm})
}

// backOr is the page that a form says it stands on.
func backOr(r *http.Request, otherwise string) string {
	if back := r.PostForm.Get("back"); back != "" {
		return localPath(back)
	}
	return otherwise
}

// amend sets parameters of one of this site's addresses, and removes those that are empty.
func amend(address string, parameters ...any) string {
	path, raw, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(raw) // What cannot be read is left out.
	for name, value := range pairs(parameters...) {
		if query.Set(name, fmt.Sprint(value)); query.Get(name) == "" {
			query.Del(name)
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// here is a request's address, without what is meant for one showing.
func here(r *http.Request) string { return amend(r.URL.RequestURI(), "note", "", "edit", "") }
