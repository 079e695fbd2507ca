package ledger

import (
	"flag"
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	// The command line can override these, for a longer search.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "15", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	runSuite(t, testenv.MemoryFolder)
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	runSuite(t, func(t testing.TB) string { return server.NewDatabase(t) + "&synchronous_commit=off" })
}

// runSuite gives each case an empty store, and checks the store's invariants after it.
func runSuite(t *testing.T, newLocation func(testing.TB) string) {
	for _, test := range []func(*fixture){
		importKeepsRows, failedImportLeavesNothing, racingImportsMakeOneVersion, keysAreFoundByPrefix, itemsAreFilteredAndPaged, anyTextComesBack,
		commandsFollowTheTable, commandsAreRecorded, oneRacingCommandWins, batchesPauseThemselves, pilotRunsOnlyItsRows, largePilotLeasesRanges, downtimeIsNoRunningTime, commandsMatchAModel,
		retryChoosesItems, rewindRestoresAStep, stepsStoreOnlyChanges, budgetsMatchAModel, budgetHoldsOverHosts, secondsAreReserved, concurrencyCountsUnrecordedReplies,
		lateReplyIsOnlySpend, staleHostChangesNothing, failedCommitBooksOnce, closeEndsWaiting,
		answersAreReused, discardedAnswersAreNotReused, memoryIsAnItemsOwn, filesAreWhole,
		deleteFreesSpace, deleteKeepsWhatOthersUse, deletePurgesAnswersByPages, shrinkingWaitsForAWrite, settlingFreesSpace,
		backupIsConsistent, backupMovesThroughAFolder, restoreRefundsNothing, badBackupChangesNothing, checkNoticesDamage, migrationKeepsData, pilotOfFormat1StaysAPilot, processesCreateAStoreTogether,
	} {
		name := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
		t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, newLocation)
			test(f)
			f.sound()
		})
	}
}
