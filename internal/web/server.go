// Package web is the pages and the HTTP API, over the same use cases as the command line.
package web

import (
	"encoding/json"
	"net/http"

	"github.com/tranche/tranche/internal/service"
)

// Options are the operator's choices.
type Options struct {
	// Token is the secret that every caller needs.
	Token string
	// Hosts are the names that the server answers to, besides the loopback ones.
	Hosts []string
	// Mounts are further handlers by pattern, behind the same checks.
	Mounts map[string]http.Handler
}

// Server answers for one store.
type Server struct {
	http.Handler
	svc     *service.Service
	options Options
}

// New returns the server of a store.
func New(svc *service.Service, options Options) *Server {
	s, mux := &Server{svc: svc, options: options}, http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
	})
	for pattern, handler := range options.Mounts {
		mux.Handle(pattern, handler)
	}
	s.Handler = s.guard(mux)
	return s
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // Only a caller that has gone makes it fail.
}
