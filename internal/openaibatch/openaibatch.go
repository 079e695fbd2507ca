// Package openaibatch serves OpenAI's Files and Batch APIs in front of any model.
package openaibatch

import (
	"encoding/json"
	"net/http"

	"github.com/tranche/tranche/internal/service"
)

type api struct {
	service         *service.Service
	mostUploadBytes int64
}

// Handler serves every path under /v1/. Its caller checks the token.
func Handler(svc *service.Service, mostUploadBytes int64) http.Handler {
	return &api{service: svc, mostUploadBytes: mostUploadBytes}
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	Refuse(w, http.StatusNotFound, "unknown_url", "there is nothing at "+r.URL.Path)
}

// Refuse answers with an error in the shape that OpenAI's clients read.
func Refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]any{"message": message, "type": "invalid_request_error", "param": nil, "code": code}})
}
