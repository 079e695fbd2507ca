//go:build unix

package cluster_test

import (
	"encoding/json"
	"io"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

// holdCalls starts the batch on the worker "a", and returns once that has its whole concurrency in flight.
func (s *site) holdCalls(calls int) (release func()) {
	release = s.hold("a")
	s.run("start", "b")
	s.awaitLoad(s, "a", calls)
	return release
}

// expectOnlySpendFrom checks that a worker's calls were all late: they cost what they took, and answered no row.
func (s *site) expectOnlySpendFrom(late []call) {
	s.Helper()
	await(s, "the late replies to be booked", func() bool { return s.batch().Books.Unconfirmed.Calls == 0 })
	askedBy := s.answers()
	for _, c := range late {
		expect(s, "the worker that answered "+c.row, askedBy[c.row], "b")
	}
	expect(s, "the calls on the books", s.batch().Books.Used.Calls, int64(len(s.callsOf(everyone))))
}

func testCutOff(t *testing.T, store string) {
	shortenLeases(t, store)
	s, link := newSite(t, store, after(0)), newProxy(t, store)
	s.create(100, "concurrency: 8\nglobal_budget: {model_calls: 60}")
	s.worker("a", "TRANCHE_STORE="+link.store)
	release := s.holdCalls(8)
	link.cut()
	release()
	b := s.worker("b")

	paused := s.awaitState(job.Paused)
	expect(t, "the reason for the pause", paused.Pause.Code, job.PausedBudget)
	expect(t, "the calls that the provider billed", len(s.callsOf(everyone)), 60)
	expect(t, "the calls that stay charged", paused.Books.Unconfirmed.Calls, 8)
	late := s.callsOf("a")
	expect(t, "the calls of the worker that was cut off", len(late), 8)
	must(t, b.Process.Signal(syscall.SIGTERM))
	must(t, b.Wait())

	link.heal()
	s.run("resume", "b", "--budget", "108calls")
	s.awaitState(job.Completed)
	s.expectOnlySpendFrom(late)
	expect(t, "the calls that the provider billed", len(s.callsOf(everyone)), 108)
	expect(t, "the calls of the healed worker", len(s.callsOf("a")), 8+48)
}

func testFrozen(t *testing.T, store string) {
	shortenLeases(t, store)
	s := newSite(t, store, after(0))
	s.create(50, "concurrency: 6")
	a := s.worker("a")
	release := s.holdCalls(6)
	must(t, a.Process.Signal(syscall.SIGSTOP))
	// Signal returns before the process has stopped, and until then it could record a reply.
	var status syscall.WaitStatus
	_, err := syscall.Wait4(a.Process.Pid, &status, syscall.WUNTRACED, nil)
	must(t, err)
	release()
	s.worker("b")
	s.awaitState(job.Completed)
	s.awaitWorkers(1)
	for row, worker := range s.answers() {
		expect(t, "the worker that answered "+row+" during the freeze", worker, "b")
	}

	must(t, a.Process.Signal(syscall.SIGCONT))
	s.awaitWorkers(2)
	s.expectOnlySpendFrom(s.callsOf("a"))
	expect(t, "the calls of the frozen worker", len(s.callsOf("a")), 6)
}

func testKilled(t *testing.T, store string) {
	s := newSite(t, store, after(0))
	s.create(50, "concurrency: 6")
	a := s.worker("a")
	release := s.holdCalls(6)
	kill(a)
	release()
	var listed []ledger.Worker
	must(t, json.Unmarshal(s.output(s.command("a", "workers", "--json")), &listed))
	expect(t, "the workers that its own machine takes to be alive", len(listed), 0)

	s.output(s.command("a", "resume", "b", "--wait"))
	s.answers()
	expect(t, "the calls that stay charged", s.batch().Books.Unconfirmed.Calls, 6)
	expect(t, "the calls that the provider billed", len(s.callsOf(everyone)), 56)
}

func testCommitsInDoubt(t *testing.T, store string) {
	s, link := newSite(t, store, after(0)), newProxy(t, store)
	s.create(200, "concurrency: 10\npartition_size: 20")
	s.worker("a", "TRANCHE_STORE="+link.store)
	s.awaitWorkers(1)
	link.dropEvery.Store(4)
	s.run("start", "b")
	books := s.awaitState(job.Completed).Books
	s.answers()
	expect(t, "the calls on the books", books.Spent().Calls, 200)
	expect(t, "the calls that the provider billed", len(s.callsOf(everyone)), 200)
	if link.dropped.Load() < 5 {
		t.Errorf("only %d commits lost their answers", link.dropped.Load())
	}
}

// A process that freezes halfway through a statement is not idle, so the server's own timeout leaves it the turn to write.
func testStalledWriter(t *testing.T, store string) {
	shortenLeases(t, store)
	s := newSite(t, store, after(0))
	s.create(5, "")
	frozen, err := pgx.Connect(t.Context(), store)
	must(t, err)
	_, err = frozen.Exec(t.Context(), "BEGIN; SELECT pg_advisory_xact_lock(hashtextextended('tranche', 0))")
	must(t, err)
	silence, rest := io.Pipe()
	ended := make(chan error)
	go func() {
		_, err := frozen.PgConn().CopyFrom(t.Context(), silence, "COPY tranche.answers FROM STDIN")
		ended <- err
	}()
	s.run("start", "b", "--wait")
	s.answers()
	rest.Close()
	if <-ended == nil {
		t.Error("the stalled session went on")
	}
}

// A worker may die between getting a job from River and claiming its partition.
func testLostJob(t *testing.T, store string) {
	shortenLeases(t, store)
	s := newSite(t, store, after(0))
	s.create(20, "concurrency: 2\npartition_size: 2")
	s.worker("a")
	release := s.holdCalls(2)
	taken, err := s.open().Pool().Exec(t.Context(),
		"UPDATE river_job SET state = 'running', attempt = 1, attempted_at = now() - interval '1 minute' WHERE state = 'available'")
	must(t, err)
	expect(t, "the jobs that were waiting", taken.RowsAffected(), 2)
	release()
	s.awaitState(job.Completed)
	s.answers()
	expect(t, "the calls that the provider billed", len(s.callsOf(everyone)), 20)
	await(t, "the queue to be swept", func() bool {
		var jobs int
		must(t, s.open().Pool().QueryRow(t.Context(), "SELECT COUNT(*) FROM river_job").Scan(&jobs))
		return jobs == 0
	})
}

func testDrain(t *testing.T, store string) {
	s := newSite(t, store, after(time.Millisecond))
	s.create(60, "concurrency: 8")
	a := s.worker("a", "--slots=4")
	release := s.holdCalls(4)
	must(t, a.Process.Signal(syscall.SIGTERM))
	s.worker("b")
	await(t, "all rows but those in flight", func() bool { return s.batch().Counts.Succeeded == 56 })
	await(t, "the listing to show who drains", func() bool {
		var workers []ledger.Worker
		s.decode(&workers, "workers")
		return len(workers) == 2 && workers[0].Draining && workers[0].Busy == 4 && !workers[1].Draining &&
			slices.Equal(workers[0].Batches, []ledger.Holding{{BatchID: "b", Partitions: 1, Rows: 4}}) &&
			slices.Equal(workers[1].Batches, []ledger.Holding{{BatchID: "b"}})
	})
	await(t, "the leader's duties to pass on", func() bool {
		workers, err := s.open().Workers(t.Context())
		return err == nil && !workers[0].Batches[0].Leader && workers[1].Batches[0].Leader
	})
	release()
	must(t, a.Wait())
	s.awaitState(job.Completed)
	s.answers()
	expect(t, "the calls that the provider billed", len(s.callsOf(everyone)), 60)
	s.awaitWorkers(1)
}
