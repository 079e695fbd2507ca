//go:build unix

package cluster_test

import (
	"sync"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// TestCluster runs real workers against one server. Its cases mostly wait, some
// for a whole lease, so they run at once however few the processors are.
func TestCluster(t *testing.T) {
	server := testenv.Postgres(t)
	testenv.Binary(t)
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, test := range map[string]func(*testing.T, string){
		"cut off and healed":       testCutOff,
		"frozen":                   testFrozen,
		"killed":                   testKilled,
		"commits in doubt":         testCommitsInDoubt,
		"stalled in a statement":   testStalledWriter,
		"job never claimed":        testLostJob,
		"drain":                    testDrain,
		"shared concurrency":       testSharedConcurrency,
		"shared rate limit":        testSharedRateLimit,
		"slots over batches":       testSlotsOverBatches,
		"pause and cancel":         testPauseAndCancel,
		"pilot":                    testPilot,
		"packs":                    testPacks,
		"twins":                    testTwins,
		"prompt list":              testPromptList,
		"lacking a key":            testLackingKey,
		"lacking what a job needs": testLackingNeeds,
		"workspace":                testWorkspace,
		"files in the store":       testFiles,
		"laptop to cluster":        testBackupAndRestore,
		"one submitter":            testOneSubmitter,
		"a row that always faults": testPoisonedRow,
	} {
		cases.Go(func() { t.Run(name, func(t *testing.T) { test(t, server.NewDatabase(t)) }) })
	}
}

func TestWorkersSurviveACrashOfTheServer(t *testing.T) {
	server := testenv.Postgres(t)
	s := newSite(t, server.NewDatabase(t), after(0))
	s.create(400, "concurrency: 10")
	release := s.hold("a")
	s.worker("a")
	s.run("start", "b")
	s.awaitLoad(t, "a", 10)
	server.Crash(t)
	release()
	s.awaitState("completed")
	expect(t, "the number of answers", len(s.answers()), 400)
	expect(t, "the number of calls", len(s.callsOf(everyone)), 400)
}
