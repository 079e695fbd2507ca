// Package web is the pages and the HTTP API, over the same use cases as the command line.
package web

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/control"
	"github.com/tranche/tranche/internal/control/drafts"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
)

// Options are the operator's choices.
type Options struct {
	// Token is the secret that every caller needs.
	Token string
	// Hosts are the names that the server answers to, besides the loopback ones.
	Hosts []string
	Allow Allowances
	// WorkDir is the folder that a job's paths start from, and where its commands run.
	WorkDir        string
	MaxUploadBytes int64
	// Models are listed, and offered as choices if they can run. A job may still name any other.
	Models []Model
	// Mounts are further handlers by pattern, behind the same checks.
	Mounts map[string]http.Handler
	Log    *slog.Logger
	// Answered, if set, is told of each request by the pattern that it matched.
	Answered func(route string, status int, took time.Duration)
}

// Model is a profile, or a model whose price is known.
type Model struct {
	Name string `json:"name"`
	// Price is for a million tokens, or nil if it is unknown.
	Price    *price.Rates `json:"price"`
	Provider string       `json:"-"`
	// KeyVariable is "" for one that needs no key.
	KeyVariable string `json:"-"`
	KeyFound    bool   `json:"-"`
}

// CanRun says whether the server has what it needs to call the model.
func (m Model) CanRun() bool { return m.KeyFound || m.KeyVariable == "" }

// Server answers for one store.
type Server struct {
	http.Handler
	svc     *control.Services
	options Options
	mux     *http.ServeMux
	feeds   *feeds
	drafts  drafts.Shelf[draft]
	notes   drafts.Shelf[note]
	memos   memos
}

// New returns the server of a store. Its streams of events end with ctx.
func New(ctx context.Context, svc *control.Services, options Options) *Server {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	s := &Server{svc: svc, options: options, mux: http.NewServeMux(), feeds: newFeeds(ctx)}
	s.drafts, s.notes = drafts.Shelf[draft]{Store: svc.Store, Kind: "draft"}, drafts.Shelf[note]{Store: svc.Store, Kind: "note"}
	go s.tidy(ctx)
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
	})
	s.mux.HandleFunc("GET /static/{name}", s.serveStatic)
	s.mux.HandleFunc("/", s.unrouted)
	for _, p := range s.pages() {
		s.mux.Handle(p.pattern, s.pageHandler(p))
	}
	for _, e := range s.endpoints() {
		s.mux.Handle(e.method+" "+apiRoot+e.path, s.apiHandler(e))
	}
	for pattern, handler := range options.Mounts {
		s.mux.Handle(pattern, handler)
	}
	s.Handler = s.record(s.guard(s.mux))
	return s
}

// tidy deletes old notes and uploads, until ctx ends.
func (s *Server) tidy(ctx context.Context) {
	for ticks := time.Tick(10 * time.Minute); ; {
		s.expireUploads(time.Now().Add(-uploadLifetime))
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			if err := s.notes.Expire(ctx, now.Add(-noteLifetime)); err != nil && ctx.Err() == nil {
				s.options.Log.Warn("cannot delete old notes", "error", err)
			}
		}
	}
}

func (s *Server) unrouted(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL, Host: r.Host}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		s.fail(w, r, problem.New(problem.NotFound, "there is nothing at %s", r.URL.Path))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	s.fail(w, r, problem.New(wrongMethod, "%s takes %s", r.URL.Path, strings.Join(allowed, " or ")))
}

// record logs a request by its pattern, since an address may hold a token or a search for row text.
func (s *Server) record(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began, reply := time.Now(), &statusWriter{ResponseWriter: w}
		next.ServeHTTP(reply, r)
		route, status, took := cmp.Or(r.Pattern, "refused"), cmp.Or(reply.status, http.StatusOK), time.Since(began)
		if s.options.Answered != nil && w.Header().Get("Content-Type") != eventStream {
			s.options.Answered(route, status, took)
		}
		level := slog.LevelInfo
		if status >= http.StatusInternalServerError {
			level = slog.LevelError
		} else if r.Method == http.MethodGet && status < http.StatusBadRequest {
			level = slog.LevelDebug
		}
		s.options.Log.Log(r.Context(), level, "request", "route", route, "status", status, "seconds", took.Round(time.Millisecond).Seconds())
	})
}

// statusWriter notes the status, which is 0 until something has been sent.
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = cmp.Or(w.status, status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Write(data []byte) (int, error) {
	w.status = cmp.Or(w.status, http.StatusOK)
	return w.ResponseWriter.Write(data)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
