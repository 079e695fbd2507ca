//go:build unix

package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/ledger"
)

func (c call) pack() fake.Pack { return fake.PackOf(c.body.Get("messages.@reverse.0.content").Str) }

func signEach(c call) message {
	time.Sleep(20 * time.Millisecond)
	if c.pack() == nil {
		return c.signed()
	}
	return message{Text: c.pack().Reply(func(values gjson.Result) string { return fmt.Sprintf(`"%s by %s"`, values.Get("text").Str, c.worker) })}
}

func testPacks(t *testing.T, store string) {
	shortenLeases(t, store)
	s := newSite(t, store, signEach)
	s.create(2000, "concurrency: 4\npack: 20")
	releaseA := s.hold("a")
	a := s.worker("a")
	s.awaitWorkers(1)
	s.run("start", "b")
	await(t, "a pack from the first worker", func() bool { return len(s.callsOf("a")) > 0 })
	// Started any earlier, the second worker could take every slot.
	s.worker("b")
	s.awaitWorkers(2)
	kill(a)
	releaseA()
	s.awaitState("completed")
	expect(t, "the number of answers", len(s.answers()), 2000)
	if calls := len(s.callsOf(everyone)); calls > 115 {
		t.Errorf("100 packs took %d calls", calls)
	}
}

func testTwins(t *testing.T, store string) {
	s := newSite(t, store, after(50*time.Millisecond))
	s.create(400, "concurrency: 8\npartition_size: 20\ndedupe: true\nsteps: [{name: look, prompt_template: '{picture}', save_as: seen}]")
	s.worker("a")
	s.worker("b")
	s.awaitWorkers(2)
	s.run("start", "b")
	b := s.awaitState("completed")
	expect(t, "the number of calls", len(s.callsOf(everyone)), 2)
	for item, err := range s.open().Items(t.Context(), b, ledger.Filter{}) {
		must(t, err)
		expect(t, "whether a row has an answer", strings.Contains(string(item.Output), " by "), true)
	}
}
