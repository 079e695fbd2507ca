// Package openaibatch serves OpenAI's Files and Batch APIs in front of any model.
package openaibatch

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/tranche/tranche/internal/control"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

type api struct {
	orders         *Orders
	maxUploadBytes int64
	// sweptAt is when expired uploads were last removed, in Unix seconds.
	sweptAt atomic.Int64
}

// Handler serves every path under /v1/. Its caller checks the token.
func Handler(svc *control.Services, maxUploadBytes int64) http.Handler {
	a, mux := &api{orders: NewOrders(svc), maxUploadBytes: maxUploadBytes}, http.NewServeMux()
	mux.Handle("POST /v1/files", endpoint(a.upload))
	mux.Handle("GET /v1/files", endpoint(a.listFiles))
	mux.Handle("GET /v1/files/{id}", endpoint(a.showFile))
	mux.Handle("DELETE /v1/files/{id}", endpoint(a.deleteFile))
	mux.HandleFunc("GET /v1/files/{id}/content", a.download)
	mux.Handle("POST /v1/batches", endpoint(a.createBatch))
	mux.Handle("GET /v1/batches", endpoint(a.listBatches))
	mux.Handle("GET /v1/batches/{id}", endpoint(a.showBatch))
	mux.Handle("POST /v1/batches/{id}/cancel", endpoint(a.cancelBatch))
	mux.Handle("/", endpoint(func(r *http.Request) (any, error) {
		return nil, &refusal{status: http.StatusNotFound, code: "unknown_url",
			message: fmt.Sprintf("there is no %s %s; tranche serves /v1/files and /v1/batches", r.Method, text.Clip(r.URL.Path, 200))}
	}))
	return mux
}

// endpoint answers a request with JSON, or with an error in OpenAI's shape.
type endpoint func(*http.Request) (any, error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if reply, err := e(r); err != nil {
		refuse(w, r, err)
	} else {
		writeJSON(w, http.StatusOK, reply)
	}
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // The client has gone.
}

// refusal is an error as OpenAI's clients read it.
type refusal struct {
	status               int
	code, param, message string
}

func (r *refusal) Error() string { return r.message }

func invalid(param, format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, code: "invalid_value", param: param, message: fmt.Sprintf(format, args...)}
}

type errorBody struct {
	Error errorObject `json:"error"`
}

type errorObject struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    string  `json:"code"`
}

func (r *refusal) body() errorBody {
	object := errorObject{Message: r.message, Type: "invalid_request_error", Code: r.code}
	if r.status >= http.StatusInternalServerError {
		object.Type = "server_error"
	}
	if r.param != "" {
		object.Param = &r.param
	}
	return errorBody{object}
}

func refuse(w http.ResponseWriter, r *http.Request, err error) {
	why, own := errors.AsType[*refusal](err)
	if !own {
		why = &refusal{status: http.StatusInternalServerError, code: string(problem.CodeOf(problem.Default(problem.Store, err))), message: err.Error()}
		switch problem.CodeOf(err) {
		case problem.NotFound:
			why.status = http.StatusNotFound
		case problem.IllegalTransition, problem.StaleRevision:
			why.status = http.StatusConflict
			// The official clients would otherwise send it twice more.
			w.Header().Set("X-Should-Retry", "false")
		default:
			logFailure(r, err)
		}
	}
	writeJSON(w, why.status, why.body())
}

func logFailure(r *http.Request, err error) {
	if r.Context().Err() == nil {
		slog.ErrorContext(r.Context(), "cannot answer a request", "route", r.Pattern, "error", err)
	}
}
