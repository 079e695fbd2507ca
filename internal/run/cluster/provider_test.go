//go:build unix

package cluster_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/model"
)

// call is a request as the provider saw it. Each worker has a key of its own, which is its name.
type call struct {
	row, worker string
	body        gjson.Result
	at          time.Time
}

// message is the model's turn.
type message = fake.Answer

// signed is the answer that ties a row to the worker that asked.
func (c call) signed() message { return message{Text: c.row + " by " + c.worker} }

// provider keeps books of each worker's calls.
type provider struct {
	url string

	mu           sync.Mutex
	calls        []call
	inFlight     map[string]int
	most         map[string]int
	gates        map[string]chan struct{}
	forgetBodies bool
}

// everyone stands for all workers together.
const everyone = ""

var rowName = regexp.MustCompile(`row\d+`)

func after(delay time.Duration) func(call) message {
	return func(c call) message {
		time.Sleep(delay)
		return c.signed()
	}
}

func newProvider(t testing.TB, answer func(call) message) *provider {
	p := &provider{inFlight: map[string]int{}, most: map[string]int{}, gates: map[string]chan struct{}{}}
	p.url = fake.Chat(t, func(r fake.Request) fake.Answer {
		c := call{strings.Clone(rowName.FindString(r.Raw)), strings.TrimPrefix(r.Key, "key-of-"), r.Result, time.Now()}
		gate := p.enter(c)
		defer p.count(c.worker, -1)
		if gate != nil && !r.Await(gate) {
			return message{HangUp: true}
		}
		turn := answer(c)
		turn.Usage = model.Usage{InputTokens: 20, OutputTokens: 5}
		return turn
	}) + "/v1"
	return p
}

func (p *provider) enter(c call) (gate chan struct{}) {
	p.count(c.worker, 1)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.forgetBodies {
		c.body = gjson.Result{}
	}
	p.calls = append(p.calls, c)
	return p.gates[c.worker]
}

func (p *provider) count(worker string, change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, who := range []string{worker, everyone} {
		p.inFlight[who] += change
		p.most[who] = max(p.most[who], p.inFlight[who])
	}
}

// hold keeps back the replies to a worker's calls from now on, until release is called.
func (p *provider) hold(worker string) (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	gate := make(chan struct{})
	p.gates[worker] = gate
	return func() { close(gate) }
}

func (p *provider) callsOf(worker string) []call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.calls), func(c call) bool { return worker != everyone && c.worker != worker })
}

// load returns a worker's calls in flight, now and at their most.
func (p *provider) load(worker string) (now, most int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inFlight[worker], p.most[worker]
}

func (p *provider) awaitLoad(t testing.TB, worker string, calls int) {
	t.Helper()
	await(t, fmt.Sprintf("%d calls in flight from %q", calls, worker), func() bool {
		now, _ := p.load(worker)
		return now == calls
	})
}
