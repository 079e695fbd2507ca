package web

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// The codes that only HTTP has.
const (
	unauthorized problem.Code = "unauthorized"
	forbidden    problem.Code = "forbidden"
	tooLarge     problem.Code = "too_large"
	wrongMethod  problem.Code = "method_not_allowed"
	internal     problem.Code = "internal"
)

var statuses = map[problem.Code]int{
	problem.Usage: http.StatusBadRequest, problem.InvalidJob: http.StatusBadRequest, problem.InvalidData: http.StatusBadRequest,
	problem.InvalidConfig: http.StatusBadRequest, unauthorized: http.StatusUnauthorized, forbidden: http.StatusForbidden,
	problem.NotFound: http.StatusNotFound, wrongMethod: http.StatusMethodNotAllowed, tooLarge: http.StatusRequestEntityTooLarge,
	problem.StaleRevision: http.StatusConflict, problem.IllegalTransition: http.StatusConflict,
}

// failure is the body of every error of the API.
type failure struct {
	Error struct {
		Code     problem.Code     `json:"code"`
		Message  string           `json:"message"`
		Remedies []problem.Remedy `json:"remedies,omitempty"`
	} `json:"error"`
	message problem.Message
}

func overLimit(err error) error {
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return problem.New(tooLarge, "the request is over this server's limit of %s", size(over.Limit))
	}
	return err
}

func failureOf(err error) (f failure, status int) {
	err = overLimit(err)
	f.message = problem.MessageOf(err)
	f.Error.Code, f.Error.Message, f.Error.Remedies = cmp.Or(problem.CodeOf(err), internal), f.message.Text, f.message.Remedies
	return f, cmp.Or(statuses[f.Error.Code], http.StatusInternalServerError)
}

// fail answers in the shape that the path's callers expect.
func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	f, status := failureOf(err)
	switch path := r.URL.Path; {
	case strings.HasPrefix(path, "/v1/"):
		code := f.Error.Code
		if code == unauthorized {
			code = "invalid_api_key"
		}
		writeJSON(w, status, map[string]any{"error": map[string]any{"message": f.Error.Message, "type": "invalid_request_error", "param": nil, "code": code}})
	case !strings.Contains(r.Header.Get("Accept"), "text/html") && (strings.HasPrefix(path, "/api/") || path == "/metrics"), !s.answersTo(r.Host):
		writeJSON(w, status, f)
	case f.Error.Code == unauthorized && r.Method == http.MethodPost && strings.Contains(r.Header.Get("Accept"), "text/html"):
		from, _ := url.Parse(r.Referer())
		s.render(w, r, &view{redirect: amend("/signin", "next", cmp.Or(from, &url.URL{}).RequestURI())})
	case f.Error.Code == unauthorized:
		s.render(w, r, signInView(r.URL.RequestURI()))
	default:
		s.render(w, r, errorView(err))
	}
}

func errorView(err error) *view {
	f, status := failureOf(err)
	title := map[int]string{
		http.StatusNotFound: "Not found", http.StatusForbidden: "Not allowed", http.StatusInternalServerError: "Something went wrong",
	}[status]
	return &view{template: "error", Title: cmp.Or(title, "That did not work"), status: status, note: note{Fault: place{}.word(f.message)}}
}

// blame puts on a form's own page an error that its user can mend there.
func (v *view) blame(err error) (*view, error) {
	f, status := failureOf(err)
	if status >= http.StatusInternalServerError {
		return nil, err
	}
	v.status, v.Fault = status, place{}.word(f.message)
	return v, nil
}

func size(bytes int64) string {
	if bytes < 1<<20 {
		return text.Count(bytes, "byte")
	}
	return text.Number(bytes>>20) + " MiB"
}
