//go:build unix

package cluster_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/spec/job"
)

// createWithLimits sets a budget and a rate limit that every call is checked against, and none is held back by.
func (s *site) createWithLimits(rows, concurrency int) {
	s.forgetBodies = true
	s.write("limits.yaml", "profiles: {limited: {provider: openai, model: m, limits: {requests_per_minute: 100000000}}}")
	s.flags = []string{"--config", "limits.yaml"}
	s.create(rows, fmt.Sprintf("model: limited\nconcurrency: %d\nglobal_budget: {tokens: 100000000000}", concurrency))
}

// BenchmarkScaling compares four workers of 250 slots with one, on calls of 500 ms of
// which one in fifty takes 5 s. Both are measured for 20 s, from when slow calls begin to end.
func BenchmarkScaling(b *testing.B) {
	server := testenv.Postgres(b)
	rate := func(workers int) float64 {
		s := newSite(b, server.NewDatabase(b), func(c call) message {
			if row, _ := strconv.Atoi(strings.TrimPrefix(c.row, "row")); row%50 == 0 {
				return after(5 * time.Second)(c)
			}
			return after(500 * time.Millisecond)(c)
		})
		s.createWithLimits(100_000, 1000)
		for n := range workers {
			worker := s.worker(fmt.Sprint("w", n), "--slots=250")
			defer kill(worker)
		}
		s.awaitWorkers(workers)
		s.run("start", "b")
		time.Sleep(7 * time.Second)
		before, since := s.batch().Counts.Succeeded, time.Now()
		time.Sleep(20 * time.Second)
		return float64(s.batch().Counts.Succeeded-before) / time.Since(since).Seconds()
	}
	for b.Loop() {
		one, four := rate(1), rate(4)
		b.ReportMetric(one, "rows/s-of-1")
		b.ReportMetric(four, "rows/s-of-4")
		b.ReportMetric(four/one, "speed-up")
	}
}

// finish runs a batch of instant calls on some workers, and returns how long that took.
func (s *site) finish(workers int) time.Duration {
	for n := range workers {
		worker := s.worker(fmt.Sprint("w", n))
		defer func() {
			must(s, worker.Process.Signal(syscall.SIGTERM))
			must(s, worker.Wait())
		}()
	}
	if s.open().Pool() != nil {
		s.awaitWorkers(workers)
	}
	s.run("start", "b")
	started := s.batch().UpdatedAt
	return s.awaitState(job.Completed).UpdatedAt.Sub(started)
}

// BenchmarkInstantCalls shows what the store costs. With counting on, Postgres logs
// every statement, which slows it, so statements are counted in runs of their own.
func BenchmarkInstantCalls(b *testing.B) {
	const rows = 50_000
	server := testenv.Postgres(b)
	speed := func(workers int, store func(*testing.B) string) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				s := newSite(b, store(b), call.signed)
				s.createWithLimits(rows, 250*workers)
				b.ReportMetric(rows/s.finish(workers).Seconds(), "rows/s")
			}
		}
	}
	b.Run("sqlite", speed(1, (*testing.B).TempDir))
	for _, workers := range []int{1, 4} {
		b.Run(fmt.Sprint("postgres/", workers), speed(workers, func(b *testing.B) string { return server.NewDatabase(b) }))
		b.Run(fmt.Sprint("statements/", workers), func(b *testing.B) {
			for b.Loop() {
				s := newSite(b, server.NewDatabase(b), call.signed)
				s.createWithLimits(rows, 250*workers)
				s.countStatements(b, server, workers, rows)
			}
		})
	}
}

func (s *site) countStatements(b *testing.B, server *testenv.PostgresServer, workers int, rows float64) {
	size := func() (bytes, wal float64) {
		must(b, s.open().Pool().QueryRow(b.Context(), "SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'").Scan(&bytes, &wal))
		return bytes, wal
	}
	bytesBefore, walBefore := size()
	logFile := filepath.Join(server.Folder, "log")
	must(b, os.Truncate(logFile, 0))
	s.env = []string{"PGOPTIONS=-c log_statement=all -c log_parameter_max_length=0"}
	s.finish(workers)
	log, err := os.ReadFile(logFile)
	must(b, err)
	bytesAfter, walAfter := size()
	b.ReportMetric(float64(bytes.Count(log, []byte("LOG:  ")))/rows, "statements/row")
	b.ReportMetric(float64(bytes.Count(log, []byte("pg_advisory_xact_lock")))/rows, "transactions/row")
	b.ReportMetric((bytesAfter-bytesBefore)/rows, "B/row")
	b.ReportMetric((walAfter-walBefore)/rows, "WAL-B/row")
}
