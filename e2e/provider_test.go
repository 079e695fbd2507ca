//go:build linux

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/model"
)

const (
	vendorKey  = "sk-vendor-4f1c9a77d2e0"
	profileKey = "sk-profile-b83e05c6a1d9"
)

// provider answers by a script that can be changed, and keeps books.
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
	fake.Request
	t  *testing.T
	at time.Time
	// number counts all requests, and nth those with this prompt, from 1.
	number, nth int
}

// reply is billed a token for four bytes in and 10 out, unless its Usage says otherwise.
type reply = fake.Answer

func tokens(input, output int64) model.Usage {
	return model.Usage{InputTokens: input, OutputTokens: output}
}

// call is a tool's name and its arguments as JSON.
type call struct{ tool, arguments string }

func newProvider(t *testing.T) *provider {
	p := &provider{t: t, script: echo, seen: map[string]int{}}
	p.origin = fake.Chat(t, p.serve)
	p.url = p.origin + "/v1"
	return p
}

// echo answers with the prompt, as a label if there is a schema.
func echo(r *request) reply {
	if r.Get("response_format").Exists() {
		return object(fields{"label": r.Prompt})
	}
	return reply{Text: "echo: " + r.Prompt}
}

func object(answer fields) reply {
	encoded, _ := json.Marshal(answer)
	return reply{Text: string(encoded)}
}

func rejection(status int, code, message string) reply {
	return reply{Status: status, Body: object(fields{"error": fields{"type": code, "code": code, "message": message}}).Text}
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
		if len(prompts) == 0 || slices.Contains(prompts, r.Prompt) {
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
		prompts = append(prompts, r.Prompt)
	}
	return prompts
}

func locked[T any](p *provider, read func() T) T {
	p.mu.Lock()
	defer p.mu.Unlock()
	return read()
}

func (p *provider) serve(incoming fake.Request) reply {
	r := &request{Request: incoming, t: p.t, at: time.Now()}
	p.mu.Lock()
	p.log = append(p.log, r)
	p.seen[r.Prompt]++
	r.number, r.nth = len(p.log), p.seen[r.Prompt]
	p.inFlight++
	p.peak = max(p.peak, p.inFlight)
	if released := p.released; p.holds != nil && p.holds(r) {
		p.held++
		p.mu.Unlock()
		r.Await(released)
		p.mu.Lock()
		p.held--
	}
	script := p.script
	p.mu.Unlock()

	// As at a real provider, a caller that has left is billed all the same.
	answer := script(r)
	usage := &answer.Usage
	usage.InputTokens, usage.OutputTokens = cmp.Or(usage.InputTokens, int64(len(r.Raw)/4)), cmp.Or(usage.OutputTokens, int64(min(10, r.outputCap())))
	answer.Calls = slices.Clone(answer.Calls)
	for i := range answer.Calls {
		answer.Calls[i].ID = fmt.Sprint("call_", len(r.Results)+i)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inFlight--; answer.Status == 0 && !answer.HangUp {
		p.billed = bill{p.billed.calls + 1, p.billed.input + int(usage.InputTokens), p.billed.output + int(usage.OutputTokens)}
	}
	return answer
}

func (r *request) has(want fields) {
	r.t.Helper()
	document{r.t, r.Result}.has(want)
}

func (r *request) outputCap() int {
	return int(cmp.Or(r.Get("max_completion_tokens").Int(), r.Get("max_tokens").Int()))
}

func calling(calls ...call) (answer reply) {
	for _, c := range calls {
		answer.Calls = append(answer.Calls, model.ToolCall{Name: c.tool, Arguments: c.arguments})
	}
	return answer
}

// agent makes the calls one to a turn, with PROMPT standing for the prompt, and
// answers with their results, joined by a line of dashes.
func agent(calls ...call) func(*request) reply {
	return func(r *request) reply {
		if len(r.Results) < len(calls) {
			next := calls[len(r.Results)]
			return calling(call{next.tool, strings.ReplaceAll(next.arguments, "PROMPT", r.Prompt)})
		}
		return reply{Text: strings.Join(r.Results, "\n---\n")}
	}
}
