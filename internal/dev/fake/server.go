// Package fake is the provider that every suite calls: the live and batch endpoints of
// OpenAI, Azure, Anthropic and Gemini on a loopback port. A Server keeps state and a bill.
// No clock is involved: a submission ends when it has been looked at often enough.
package fake

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/provider/preset"
)

// Key is the only key that a Server takes.
const Key = "fake-key-0123456789"

// Providers returns the names that New takes. The fakes of OpenAI and Azure speak both of their APIs.
func Providers() []string { return []string{"openai", "azure", "anthropic", "gemini"} }

// Stage is a kind of call to the provider.
type Stage string

// The stages. Anthropic has no Upload or File, and Gemini's Upload is two calls.
const (
	Live    Stage = "live"
	Upload  Stage = "upload"
	File    Stage = "file"
	Create  Stage = "create"
	List    Stage = "list"
	Poll    Stage = "poll"
	Cancel  Stage = "cancel"
	Results Stage = "results"
)

// Action is what a Hook does to a call.
type Action int

// The actions.
const (
	Proceed Action = iota
	// Drop closes the connection. After Results, it does so halfway through them.
	Drop
	// Fail answers 503.
	Fail
)

// Hook is called before a call takes effect, and again with done set before its
// reply is sent. It may block, as until ctx ends, which it does when the client goes.
type Hook func(ctx context.Context, stage Stage, done bool) Action

// Settings are how a Server behaves.
type Settings struct {
	// Looks is how many polls or lists show a submission running before it ends.
	Looks int
	// Hold keeps submissions running unless they are cancelled.
	Hold bool
	// Expire is how many of the next submissions to end do so by expiring, with
	// half of their requests answered; at Gemini, with none.
	Expire int
	// Queue, if set, is the most requests that may wait. OpenAI takes a submission
	// that goes over it and then fails it; the others refuse it, unless LateQueueFull
	// makes Azure and Gemini do the same.
	Queue         int
	LateQueueFull bool
	// PageSize is the most entries in a page of a list.
	PageSize int
	// AnyKey lets in a caller without Key.
	AnyKey bool
	// NoLabels makes OpenAI and Azure lose a submission's metadata.
	NoLabels bool
	// ClockAhead is how far the provider's clock is ahead of the true one.
	ClockAhead time.Duration
	Hook       Hook
}

// Server is one account at one provider.
type Server struct {
	// URL is the value for the provider's base-URL variable, or for a profile's base_url.
	URL string

	provider string
	answer   func(Request) Answer
	mux      *http.ServeMux

	mutex       sync.Mutex
	settings    Settings
	random      *rand.Rand
	files       map[string]*file
	made        int
	submissions []*submission
	bill        Bill
}

type file struct {
	name     string
	data     []byte
	uploaded bool
	// checked is set once Azure would let it be used.
	checked bool
}

// New starts a fake for the length of the test. answer decides each request,
// live or batched; it is called for one at a time, and must not block or use the Server.
func New(t testing.TB, provider string, answer func(Request) Answer) *Server {
	s := &Server{
		provider: provider, answer: answer, mux: http.NewServeMux(), settings: Settings{Looks: 1, PageSize: 2},
		random: rand.New(rand.NewPCG(1, 2)), files: map[string]*file{},
	}
	server := httptest.NewServer(s.mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	switch provider {
	case "openai":
		s.URL += "/v1"
		s.serveOpenAI("/v1")
	case "azure":
		s.serveOpenAI("/openai/v1")
		s.serveOpenAI("/openai")
	case "anthropic":
		s.serveAnthropic()
	case "gemini":
		s.serveGemini()
	default:
		t.Fatalf("there is no fake of %q", provider)
	}
	return s
}

// Env returns the provider's own variables that lead "provider/MODEL" to this Server.
func (s *Server) Env() map[string]string {
	provider := preset.Find(s.provider)
	return map[string]string{provider.BaseURLVariables[0]: s.URL, provider.KeyVariables[0]: Key}
}

// Set changes the settings, also while calls are being made. They start with 1 look and pages of 2.
func (s *Server) Set(change func(*Settings)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change(&s.settings)
}

func (s *Server) now() time.Time { return time.Now().Add(s.settings.ClockAhead).UTC() }

func (s *Server) newID(prefix string) string {
	s.made++
	return prefix + strconv.Itoa(s.made)
}

// object is JSON being built.
type object = map[string]any

// reply has a body of bytes, or one to be marshalled.
type reply struct {
	status int
	body   any
	header http.Header
}

func ok(body any) reply { return reply{status: http.StatusOK, body: body} }

func (r reply) bytes() []byte {
	if data, raw := r.body.([]byte); raw {
		return data
	}
	data, _ := json.Marshal(r.body) // It is made of strings, numbers and valid JSON.
	return data
}

func (r reply) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_, _ = w.Write(r.bytes()) // The client may have gone.
}

// handler runs with the Server locked.
type handler func(r *http.Request, body []byte) reply

func (s *Server) handle(pattern string, stage Stage, serve handler) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, stage, serve) })
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, stage Stage, serve handler) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	var out reply
	action := s.hook(r.Context(), stage, false)
	if action == Proceed {
		out = s.locked(w, r, body, serve)
		action = s.hook(r.Context(), stage, true)
	}
	if action == Fail {
		out = s.refusal(http.StatusServiceUnavailable, "", "The service is unavailable.")
	}
	switch data := out.bytes(); {
	case action != Drop:
		out.send(w)
		return
	case stage == Results && out.status == http.StatusOK:
		_, _ = w.Write(data[:len(data)/2])
		_ = http.NewResponseController(w).Flush()
	}
	panic(http.ErrAbortHandler)
}

func (s *Server) locked(w http.ResponseWriter, r *http.Request, body []byte, serve handler) reply {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	w.Header().Set("Date", s.now().Format(http.TimeFormat))
	header := map[string]string{"openai": "Authorization", "azure": "Api-Key", "anthropic": "X-Api-Key", "gemini": "X-Goog-Api-Key"}[s.provider]
	if strings.TrimPrefix(r.Header.Get(header), "Bearer ") != Key && !s.settings.AnyKey {
		return s.refusal(http.StatusUnauthorized, "", "The key is not valid.")
	}
	return serve(r, body)
}

func (s *Server) hook(ctx context.Context, stage Stage, done bool) Action {
	s.mutex.Lock()
	hook := s.settings.Hook
	s.mutex.Unlock()
	if hook == nil {
		return Proceed
	}
	return hook(ctx, stage, done)
}

// refusal is an error in the provider's own shape.
func (s *Server) refusal(status int, code, message string) reply {
	switch s.provider {
	case "anthropic":
		return reply{status: status, body: anthropicError(status, message)}
	case "gemini":
		_, name := rpcCode(status)
		return reply{status: status, body: object{"error": object{"code": status, "status": name, "message": message}}}
	}
	return reply{status: status, body: object{"error": object{"type": "invalid_request_error", "code": code, "param": nil, "message": message}}}
}

func (s *Server) invalid(message string) reply { return s.refusal(http.StatusBadRequest, "", message) }

func (s *Server) notFound() reply {
	return s.refusal(http.StatusNotFound, "", "There is no such thing.")
}

// onFile serves the file that the path's {id} names, before any colon.
func (s *Server) onFile(serve func(id string, f *file) reply) handler {
	return func(r *http.Request, _ []byte) reply {
		id, _, _ := strings.Cut(r.PathValue("id"), ":")
		if f := s.files[id]; f != nil {
			return serve(id, f)
		}
		return s.notFound()
	}
}

func (s *Server) download(_ string, f *file) reply { return ok(f.data) }

func (s *Server) delete(id string, _ *file) reply {
	delete(s.files, id)
	return ok(object{})
}
