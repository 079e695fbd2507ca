//go:build unix

package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
)

// The workers start together on an empty database, so they also race to migrate it.
func (s *site) threeWorkers() {
	for _, name := range []string{"a", "b", "c"} {
		s.worker(name)
	}
	s.awaitWorkers(3)
}

func (s *site) awaitMembers(count int) {
	s.Helper()
	await(s, fmt.Sprint(count, " members"), func() bool {
		standing, err := s.open().Standing(s.Context(), s.batch())
		return err == nil && len(standing.Members) == count
	})
}

func testSharedConcurrency(t *testing.T, store string) {
	s := newSite(t, store, after(200*time.Millisecond))
	s.threeWorkers()
	s.create(2000, "concurrency: 12")
	s.run("start", "b")
	s.awaitMembers(3)
	await(t, "every worker to have begun", func() bool { return min(len(s.callsOf("a")), len(s.callsOf("b")), len(s.callsOf("c"))) > 12 })
	for _, name := range []string{"a", "b", "c"} {
		s.hold(name)
	}
	for _, name := range []string{"a", "b", "c"} {
		s.awaitLoad(t, name, 4)
	}
	// A call from before the hold may have been among a worker's four, and have ended since.
	s.awaitLoad(t, everyone, 12)
	_, most := s.load(everyone)
	expect(t, "the most calls in flight", most, 12)
}

func testSharedRateLimit(t *testing.T, store string) {
	s := newSite(t, store, after(0))
	s.write("limits.yaml", "profiles: {slow: {provider: openai, model: m, limits: {requests_per_minute: 1200}}}")
	s.flags = []string{"--config", "limits.yaml"}
	s.threeWorkers()
	s.create(100, "model: slow")
	started := time.Now()
	s.run("start", "b")
	s.awaitState(job.Completed)
	for n, c := range s.callsOf(everyone) {
		// Twenty a second, after a burst of half a second's worth.
		if allowed := 11 + 20*c.at.Sub(started).Seconds(); float64(n) > allowed {
			t.Fatalf("call %d came after %s", n+1, c.at.Sub(started))
		}
	}
	s.answers()
}

func testSlotsOverBatches(t *testing.T, store string) {
	s := newSite(t, store, after(20*time.Millisecond))
	s.create(100, "")
	s.write("other.yaml", "batch_id: other\ndataset: rows.jsonl\nmodel: openai/other\nprompt_template: '{text}'")
	s.run("create", "other.yaml")
	s.run("start", "other")
	s.run("start", "b")
	s.worker("a", "--slots=6")
	await(t, "both batches", func() bool { return len(s.callsOf("a")) == 200 })
	_, most := s.load("a")
	expect(t, "the most calls in flight", most, 6)
}

func testPauseAndCancel(t *testing.T, store string) {
	s := newSite(t, store, after(0))
	s.create(100, "concurrency: 8")
	releaseA, releaseB := s.hold("a"), s.hold("b")
	s.worker("a", "--slots=4")
	s.worker("b", "--slots=4")
	s.run("start", "b")
	s.awaitLoad(t, everyone, 8)
	s.run("pause", "b")
	releaseA()
	releaseB()
	s.awaitMembers(0)
	expect(t, "the items after a pause", s.batch().Counts, job.Counts{Total: 100, Succeeded: 8, Pending: 92})
	expect(t, "the calls after a pause", len(s.callsOf(everyone)), 8)

	s.hold("a")
	s.hold("b")
	s.run("resume", "b")
	s.awaitLoad(t, everyone, 8)
	s.run("cancel", "b")
	s.awaitLoad(t, everyone, 0)
	s.awaitMembers(0)
	expect(t, "the items after a cancel", s.batch().Counts, job.Counts{Total: 100, Succeeded: 8, Cancelled: 92})
	expect(t, "the calls after a cancel", len(s.callsOf(everyone)), 16)
}

// A pilot runs none of the partitions that were queued before it.
func testPilot(t *testing.T, store string) {
	s := newSite(t, store, after(0))
	s.create(200, "concurrency: 2\npartition_size: 5")
	s.worker("a")
	release := s.holdCalls(2)
	s.run("pause", "b")
	release()
	s.awaitMembers(0)
	s.run("resume", "b", "--pilot", "7", "--wait")
	b := s.batch()
	expect(t, "the reason for the pause", b.Pause.Code, job.PausedPilot)
	if b.Counts.Succeeded < 7 || b.Counts.Succeeded > 9 {
		t.Errorf("%d rows ran, not 2 and a pilot of 7", b.Counts.Succeeded)
	}
	s.run("resume", "b", "--wait")
	s.answers()
	expect(t, "the calls that the provider billed", len(s.callsOf(everyone)), 200)
}

func testPromptList(t *testing.T, store string) {
	s := newSite(t, store, after(20*time.Millisecond))
	s.threeWorkers()
	var prompts []string
	for n := range 12 {
		prompts = append(prompts, fmt.Sprint("row", n+1))
	}
	s.write("prompts.txt", strings.Join(prompts, "\n"))
	var b job.Batch
	s.decode(&b, "run", "--batch-file", "prompts.txt", "-m", "openai/m")
	_, most := s.load(everyone)
	expect(t, "the most calls in flight", most, 1)
	for n, c := range s.callsOf(everyone) {
		expect(t, "the next prompt", c.row, prompts[n])
		answer, err := os.ReadFile(filepath.Join(b.RunFolder, fmt.Sprintf("run_%03d", n+1), "agent_outputs", "answer.md"))
		must(t, err)
		expect(t, "its answer", string(answer), c.row+" by "+c.worker+"\n")
	}
	_, err := os.Stat(filepath.Join(b.RunFolder, "batch_summary.json"))
	must(t, err)
}

// A worker that is given nothing but such a row must not take it for an outage.
func testPoisonedRow(t *testing.T, store string) {
	s := newSite(t, store, func(c call) message {
		// A probe names no row.
		if c.worker == "a" && c.row != "" {
			return message{Status: 500, Body: "internal error"}
		}
		return after(100 * time.Millisecond)(c)
	})
	s.create(2000, "")
	s.worker("a", "--slots=1")
	s.worker("b", "--slots=1")
	s.run("start", "b")
	await(t, "a row to fail", func() bool { return s.batch().Counts.Failed > 0 })
	expect(t, "the batch's state", s.batch().State, job.Running)
}
