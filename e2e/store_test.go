//go:build linux

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// storeBytes is the content of every file in the store.
func (u *user) storeBytes() string {
	var all strings.Builder
	u.must(filepath.WalkDir(u.path(".tranche"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			all.WriteString(u.read(path))
		}
		return err
	}))
	return all.String()
}

func TestTheStoreIsNamedByFlagThenVariableThenConfiguration(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.write("tranche.yaml", "store: configured\n")
	u.run(0, label("--batch-id", "one")...)
	u.setenv("TRANCHE_STORE=variable")
	u.run(0, label("--batch-id", "two")...)
	u.run(0, label("--batch-id", "three", "--store", "my flag?#%20")...)
	for store, id := range map[string]string{"configured": "one", "variable": "two", "my flag?#%20": "three"} {
		u.json(0, "--store", store, "batch", "list").has(fields{"#.batch_id": list{id}})
	}
	u.absent(".tranche")
}

func TestABackupTakenMidRunCanBeRestoredAndFinished(t *testing.T) {
	u := begin(t)
	u.table(30)
	release := u.provider.holdAfter(10)
	run := u.start(label("-c", "2")...)
	run.untilHeld(2)
	u.run(0, "backup", "midway.db")
	u.run(4, "restore", "midway.db").says("in use")
	release()
	run.wait(0)

	kept := u.json(0, "restore", "midway.db").Get("replaced_store").Str
	u.run(0, "check")
	u.show().has(fields{"counts.succeeded": 10})
	u.allLabelled(u.lines(u.run(0, label()...).stdout.String()), 30)
	u.sent(30 + 20)

	u.run(0, "restore", kept, "--store", "elsewhere")
	u.json(0, "show", "b", "--store", "elsewhere").has(fields{"state": "completed", "unconfirmed_usage.model_calls": 0})
}

func TestRestoreRefusesWhatIsNoBackup(t *testing.T) {
	u := begin(t)
	u.create(2000, "")
	u.run(0, "backup", "whole.db")
	whole := u.read("whole.db")
	u.write("half.db", whole[:len(whole)/2])
	u.write("empty.db", "")
	for _, name := range []string{"rows.csv", "half.db", "empty.db", "missing.db"} {
		u.run(2, "restore", name).says(name, "nothing was changed")
	}
	u.show().has(fields{"counts.total": 2000})
}

func TestBackupDoesNotOverwriteOtherFiles(t *testing.T) {
	u := begin(t)
	u.create(1, "")
	for _, path := range []string{"rows.csv", u.only(".tranche/*.db")} {
		u.run(2, "backup", path)
		u.run(2, "export", "b", path, "--format", "csv")
	}
	equal(u, "the table", u.read("rows.csv"), "id,text\nr1,t1\n")
	u.run(0, "check")
}

func TestDeleteAsksFirstAndFreesTheSpace(t *testing.T) {
	u := begin(t)
	u.write("rows.csv", "text\n"+strings.Repeat(strings.Repeat("private ", 500)+"\n", 500))
	u.run(0, label("-o", "out.csv")...)
	before := len(u.storeBytes())
	u.run(2, "delete", "b").says("--yes")
	u.run(4, "delete", u.show().Get("dataset_version_id").Str, "--yes")
	u.run(0, "delete", "b", "--yes")
	u.json(0, "list").has(fields{"#": 0})
	u.json(0, "datasets").has(fields{"#": 0})
	atMost(u, "bytes in the store", len(u.storeBytes()), before/5)
	u.run(0, "check")
	u.only("out.csv")
}

func TestARunningBatchCannotBeDeleted(t *testing.T) {
	u := begin(t)
	u.table(3)
	release := u.provider.holdAfter(0)
	run := u.start(label()...)
	run.untilHeld(1)
	u.run(4, "delete", "b", "--yes")
	release()
	run.wait(0)
}

func TestAProjectsFolderCanBeMoved(t *testing.T) {
	u := begin(t)
	u.table(6)
	u.run(3, label("--budget", "3calls")...)
	u.must(os.Rename(u.dir, u.dir+"-moved"))
	u.dir += "-moved"
	u.allLabelled(u.lines(u.run(0, label("--budget", "6calls")...).stdout.String()), 6)
	u.sent(6)
}
