//go:build linux

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

const (
	vendorKey  = "sk-vendor-4f1c9a77d2e0"
	profileKey = "sk-profile-b83e05c6a1d9"
)

// provider speaks Chat Completions on loopback, and keeps books.
type provider struct {
	t           *testing.T
	origin, url string

	mu       sync.Mutex
	script   func(*request) reply
	log      []*request
	seen     map[string]int
	billed   bill
	inFlight int
	peak     int
	held     int
	holds    func(*request) bool
	released chan struct{}
}

type bill struct{ calls, input, output int }

// request is one call as it arrived.
type request struct {
	document
	at  time.Time
	key string
	// prompt is the first user message, and results are those of tools.
	prompt  string
	results []string
	// number counts all requests, and nth those with this prompt, from 1.
	number, nth int
}

// reply is an answer, or with a status or a body, whatever those say.
type reply struct {
	text, finish, refusal string
	calls                 []call
	// input and output replace the usual bill: a token for four bytes in, and 10 out.
	input, output, cached int
	noUsage, hangUp       bool
	status                int
	body                  string
	header                map[string]string
}

// call is a tool's name and its arguments as JSON.
type call struct{ tool, arguments string }

func newProvider(t *testing.T) *provider {
	p := &provider{t: t, script: echo, seen: map[string]int{}}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.origin, p.url = server.URL, server.URL+"/v1"
	return p
}

// echo answers with the prompt, as a label if there is a schema.
func echo(r *request) reply {
	if r.Get("response_format").Exists() {
		return object(fields{"label": r.prompt})
	}
	return reply{text: "echo: " + r.prompt}
}

func object(answer fields) reply {
	encoded, _ := json.Marshal(answer)
	return reply{text: string(encoded)}
}

func rejection(status int, code, message string) reply {
	return reply{status: status, body: object(fields{"error": fields{"type": code, "code": code, "message": message}}).text}
}

// answer sets how requests are answered from now on.
func (p *provider) answer(script func(*request) reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.script = script
}

// spoil gives some prompts a certain reply, and echoes the others.
func (p *provider) spoil(with reply, prompts ...string) {
	p.answer(func(r *request) reply {
		if len(prompts) == 0 || slices.Contains(prompts, r.prompt) {
			return with
		}
		return echo(r)
	})
}

// hold keeps the chosen requests waiting until release, or until their caller leaves.
func (p *provider) hold(chosen func(*request) bool) (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	released := make(chan struct{})
	p.holds, p.released = chosen, released
	return func() { close(released) }
}

func (p *provider) holdAfter(n int) (release func()) {
	return p.hold(func(r *request) bool { return r.number > n })
}

func (p *provider) requests() []*request {
	return locked(p, func() []*request { return slices.Clone(p.log) })
}
func (p *provider) bill() bill     { return locked(p, func() bill { return p.billed }) }
func (p *provider) holding() int   { return locked(p, func() int { return p.held }) }
func (p *provider) maxAtOnce() int { return locked(p, func() int { return p.peak }) }

func (p *provider) last() *request { return locked(p, func() *request { return p.log[len(p.log)-1] }) }

func (p *provider) prompts() (prompts []string) {
	for _, r := range p.requests() {
		prompts = append(prompts, r.prompt)
	}
	return prompts
}

func locked[T any](p *provider, read func() T) T {
	p.mu.Lock()
	defer p.mu.Unlock()
	return read()
}

func (p *provider) ServeHTTP(w http.ResponseWriter, incoming *http.Request) {
	if incoming.RequestURI != "/v1/chat/completions" {
		p.t.Errorf("tranche asked for %s %s", incoming.Method, incoming.RequestURI)
		http.NotFound(w, incoming)
		return
	}
	body, err := io.ReadAll(incoming.Body)
	if err != nil {
		return // Its sender was killed.
	}
	r := &request{document: document{p.t, gjson.ParseBytes(body)}, at: time.Now(), key: strings.TrimPrefix(incoming.Header.Get("Authorization"), "Bearer ")}
	content := r.Get(`messages.#(role=="user").content`)
	if r.prompt = content.Str; content.IsArray() {
		r.prompt = content.Get(`#(type=="text").text`).Str
	}
	for _, result := range r.Get(`messages.#(role=="tool")#.content`).Array() {
		r.results = append(r.results, result.Str)
	}

	p.mu.Lock()
	p.log = append(p.log, r)
	p.seen[r.prompt]++
	r.number, r.nth = len(p.log), p.seen[r.prompt]
	p.inFlight++
	p.peak = max(p.peak, p.inFlight)
	if released := p.released; p.holds != nil && p.holds(r) {
		p.held++
		p.mu.Unlock()
		select {
		case <-released:
		case <-incoming.Context().Done():
		}
		p.mu.Lock()
		p.held--
	}
	script := p.script
	p.mu.Unlock()

	// As at a real provider, a caller that has left is billed all the same.
	answer := script(r)
	answer.input, answer.output = cmp.Or(answer.input, len(body)/4), cmp.Or(answer.output, min(10, r.outputCap()))
	p.mu.Lock()
	if p.inFlight--; answer.status == 0 && !answer.hangUp {
		p.billed = bill{p.billed.calls + 1, p.billed.input + answer.input, p.billed.output + answer.output}
	}
	p.mu.Unlock()
	answer.send(w, r)
}

func (r *request) outputCap() int {
	return int(cmp.Or(r.Get("max_completion_tokens").Int(), r.Get("max_tokens").Int()))
}

func (a reply) send(w http.ResponseWriter, r *request) {
	if a.hangUp {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	for name, value := range a.header {
		w.Header().Set(name, value)
	}
	if a.status != 0 || a.body != "" {
		w.WriteHeader(cmp.Or(a.status, http.StatusOK))
		_, _ = io.WriteString(w, a.body)
		return
	}
	message, finish := fields{"role": "assistant", "content": a.text}, "stop"
	if a.refusal != "" {
		message["content"], message["refusal"] = nil, a.refusal
	}
	var calls list
	for i, c := range a.calls {
		calls = append(calls, fields{"id": fmt.Sprint("call_", len(r.results)+i), "type": "function", "function": fields{"name": c.tool, "arguments": c.arguments}})
		message["tool_calls"], finish = calls, "tool_calls"
	}
	body := fields{"id": "c", "object": "chat.completion", "model": r.Get("model").Str,
		"choices": list{fields{"index": 0, "message": message, "finish_reason": cmp.Or(a.finish, finish)}}}
	if !a.noUsage {
		body["usage"] = fields{"prompt_tokens": a.input, "completion_tokens": a.output, "total_tokens": a.input + a.output,
			"prompt_tokens_details": fields{"cached_tokens": a.cached}}
	}
	_ = json.NewEncoder(w).Encode(body)
}

// agent makes the calls one to a turn, with PROMPT standing for the prompt, and
// answers with their results, joined by a line of dashes.
func agent(calls ...call) func(*request) reply {
	return func(r *request) reply {
		if len(r.results) < len(calls) {
			next := calls[len(r.results)]
			return reply{calls: []call{{next.tool, strings.ReplaceAll(next.arguments, "PROMPT", r.prompt)}}}
		}
		return reply{text: strings.Join(r.results, "\n---\n")}
	}
}
