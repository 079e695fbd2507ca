package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/document"
)

// maxFormBytes holds the largest job file even if each of its bytes is escaped.
const maxFormBytes = 4 * document.MaxBytes

//go:embed templates static
var files embed.FS

// page is one route of the pages.
type page struct {
	pattern string
	show    func(*http.Request) (*view, error)
	// live pages also stream their own content, to a request that accepts events.
	live bool
}

func (s *Server) pages() []page {
	return []page{
		{pattern: "GET /signin", show: s.signIn},
		{pattern: "POST /signin", show: s.signIn},
		{pattern: "POST /signout", show: signOut},
		{pattern: "GET /{$}", show: func(*http.Request) (*view, error) { return &view{redirect: "/batches"}, nil }},
		{pattern: "GET /datasets", show: s.datasetsPage},
		{pattern: "POST /datasets", show: s.uploadPage},
		{pattern: "GET /uploads/{id}", show: s.keptUploadPage},
		{pattern: "POST /uploads/{id}", show: s.importAgain},
		{pattern: "GET /datasets/{id}", show: s.datasetPage},
		{pattern: "GET /datasets/{id}/delete", show: s.confirmDatasetPage},
		{pattern: "POST /datasets/{id}/delete", show: s.deleteDatasetPage},
		{pattern: "GET /new", show: s.newPage},
		{pattern: "GET /drafts/{id}", show: s.draftPage},
		{pattern: "POST /drafts/{id}", show: s.saveDraft},
		{pattern: "GET /drafts/{id}/price", show: s.pricePage},
		{pattern: "POST /drafts/{id}/price", show: s.launchDraft},
		{pattern: "GET /batches", show: s.batchesPage, live: true},
		{pattern: "GET /batches/{id}", show: s.overviewPage, live: true},
		{pattern: "POST /batches/{id}/{action}", show: s.commandPage},
		{pattern: "GET /batches/{id}/delete", show: s.confirmBatchPage},
		{pattern: "POST /batches/{id}/delete", show: s.deleteBatchPage},
		{pattern: "GET /batches/{id}/download", show: s.downloadPage},
		{pattern: "GET /batches/{id}/items", show: s.itemsPage, live: true},
		{pattern: "GET /batches/{id}/items/{row}", show: s.itemPage, live: true},
		{pattern: "POST /batches/{id}/correct", show: s.correctPage},
		{pattern: "POST /batches/{id}/corrections", show: s.correctionsFilePage},
		{pattern: "POST /batches/{id}/undo", show: s.undoPage},
		{pattern: "GET /batches/{id}/review", show: s.reviewPage},
		{pattern: "POST /batches/{id}/review", show: s.reviewAnswer},
		{pattern: "GET /batches/{id}/score", show: s.scorePage},
		{pattern: "GET /batches/{id}/report", show: s.reportPage},
		{pattern: "GET /batches/{id}/definition", show: s.definitionPage},
		{pattern: "GET /compare", show: s.comparePage},
		{pattern: "GET /models", show: s.modelsPage},
		{pattern: "GET /workers", show: s.workersPage, live: true},
	}
}

// view is what a page's handler decides: a template and its data, a redirect, or a download.
// A POST always ends in a redirect, so that every page can be reloaded.
type view struct {
	template string
	status   int
	redirect string
	cookie   *http.Cookie
	download func(*call) error

	Title string
	// Section is the part of the navigation that the page belongs to.
	Section string
	note
	// Live says that the page should follow its stream.
	Live bool
	Data any
}

// Navigable is false only where the reader has yet to sign in.
func (v *view) Navigable() bool { return v.template != "signin" }

func (s *Server) pageHandler(p page) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		most := int64(maxFormBytes)
		if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data") {
			most = s.options.MaxUploadBytes
		}
		r.Body = http.MaxBytesReader(w, r.Body, most)
		var v *view
		err := problem.Default(problem.Usage, r.ParseForm())
		switch r = s.withNote(r); {
		case err != nil:
		case p.live && r.Header.Get("Accept") == eventStream:
			s.feeds.stream(w, r, contentOf(p, r))
			return
		default:
			v, err = p.show(r)
		}
		if err == nil && v.download != nil {
			if err = s.write(w, r, v.download); err == nil {
				return
			}
			v, err = s.refuse(r, v.redirect, err)
		}
		if err != nil && r.Method == http.MethodPost {
			v, err = s.refuse(r, "/batches", err)
		}
		if err != nil {
			s.fail(w, r, err)
			return
		}
		if v.Live = p.live && !r.Form.Has("edit"); v.Fault == nil {
			v.note = *noteOf(r)
		}
		s.render(w, r, v)
	})
}

// contentOf renders a page without its frame, for its stream.
func contentOf(p page, r *http.Request) loader {
	shared, n := r.Clone(context.Background()), noteOf(r)
	return func(ctx context.Context) (any, error) {
		v, err := p.show(shared.WithContext(context.WithValue(ctx, noteKey{}, n)))
		if err != nil {
			return nil, err
		}
		var html strings.Builder
		err = templates()[v.template].ExecuteTemplate(&html, "content", v)
		return html.String(), err
	}
}

func (s *Server) render(w http.ResponseWriter, r *http.Request, v *view) {
	if v.cookie != nil {
		http.SetCookie(w, v.cookie)
	}
	if v.redirect != "" {
		w.Header().Set("Location", v.redirect)
		w.WriteHeader(http.StatusSeeOther)
		return
	}
	var html bytes.Buffer
	if err := templates()[v.template].ExecuteTemplate(&html, "layout", v); err != nil {
		s.options.Log.Error("cannot render a page", "route", r.Pattern, "error", err)
		http.Error(w, "The page could not be drawn. The server's log says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(max(v.status, http.StatusOK))
	_, _ = html.WriteTo(w) // Only a caller that has gone makes it fail.
}

// templates holds each page with the shared parts. Only serve pays for parsing them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(templateFunctions()).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // The pattern is valid.
	all := map[string]*template.Template{}
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
})

func (s *Server) serveStatic(w http.ResponseWriter, r *http.Request) {
	name := "static/" + r.PathValue("name")
	content, err := files.ReadFile(name)
	if err != nil {
		s.fail(w, r, problem.New(problem.NotFound, "there is nothing at %s", r.URL.Path))
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.8x"`, sha256.Sum256(content)))
	http.ServeFileFS(w, r, files, name)
}
