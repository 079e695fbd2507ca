package fake

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// Chat serves only live calls to /v1/chat/completions, and returns its origin. It takes
// any key and keeps no bill, and answer is called for many at once and may block.
// Requests that match one of the other patterns go to answer too; any others fail the test.
func Chat(t testing.TB, answer func(Request) Answer, patterns ...string) string {
	s := &Server{provider: "openai", mux: http.NewServeMux()}
	for _, pattern := range append(patterns, "POST /v1/chat/completions") {
		s.mux.Handle(pattern, http.NotFoundHandler())
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A host in the URL shows that this server was used as a proxy.
		if _, pattern := s.mux.Handler(r); pattern == "" || r.URL.Host != "" {
			t.Errorf("the provider was asked for %s %s", r.Method, r.RequestURI)
			http.NotFound(w, r)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // Its sender was killed.
		}
		request := readRequest(gjson.ParseBytes(body))
		request.HTTP, request.Key = r, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		given := answer(request).withUsage(request)
		if given.HangUp {
			panic(http.ErrAbortHandler)
		}
		s.written(given, chatCompletion).send(w)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// Await reports whether released was closed before the caller of a Chat left.
func (r Request) Await(released <-chan struct{}) bool {
	select {
	case <-released:
		return true
	case <-r.HTTP.Context().Done():
		return false
	}
}
