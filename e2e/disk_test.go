//go:build linux

package e2e

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// wordy gives answers that fill a disk soon.
func wordy(r *request) reply {
	return object(fields{"label": r.Prompt, "reason": strings.Repeat("because ", 1000)})
}

// withDisk starts a command for which the folder disk is a small file system of its own.
func (u *user) withDisk(bytes int, command *exec.Cmd) *process {
	u.Helper()
	u.must(os.Mkdir(u.path("disk"), 0o755))
	mount := []string{"--dev-bind", "/", "/", "--die-with-parent", "--size", fmt.Sprint(bytes), "--tmpfs", u.path("disk")}
	return u.launch(u.program(testenv.Program(u, "bwrap"), slices.Concat(mount, command.Args)...))
}

func TestAFullDiskExits5AndLosesNothing(t *testing.T) {
	t.Parallel()
	// The disk fills as the store is made, early in the run, and late in it.
	for _, freeKB := range []int{20, 600, 3000} {
		t.Run(fmt.Sprint(freeKB, " KB free"), func(t *testing.T) {
			u := begin(t)
			u.table(400)
			u.provider.answer(wordy)
			script := u.shell(fmt.Sprintf(`head -c %dK /dev/zero > disk/filler
				tranche "$@" > full.json; echo $? > status
				rm disk/filler
				tranche "$@" -o out.jsonl && tranche check --store disk/store >&2`, 32*1024-freeKB),
				label("--schema", "label, reason", "-c", "4", "--store", "disk/store", "--json")...)
			ended := u.withDisk(32<<20, script).wait(0).json()

			equal(u, "the status on a full disk", u.read("status"), "5\n")
			full := u.document(u.read("full.json"))
			full.has(fields{"error.code": "store"})
			contains(u, full.Get("error.message").Str, "disk/store", "full")
			u.allLabelled(u.lines(u.read("out.jsonl")), 400)
			unconfirmed := int(ended.Get("unconfirmed_usage.model_calls").Int())
			atMost(u, "calls sent again", len(u.provider.requests())-400, unconfirmed)
			atMost(u, "unconfirmed calls", unconfirmed, 4)
		})
	}
}

func TestAnExportThatDoesNotFitLeavesTheOldFile(t *testing.T) {
	u := begin(t)
	u.table(100)
	u.provider.answer(wordy)
	u.run(0, label("--schema", "label, reason", "--json")...)
	for _, name := range []string{"out.jsonl", "out.csv"} {
		u.write(name, "old")
		u.launch(u.shell(`ulimit -f 200; tranche export b "$1"`, name)).wait(5).says(name)
		equal(u, name, u.read(name), "old")
	}
	u.launch(u.shell(`ulimit -f 200; tranche backup copy.db`)).wait(5)
	u.absent(".tranche-*", "*copy.db*")
	for _, line := range []string{"export b -", "items b", "show b --json"} {
		u.launch(u.shell("tranche " + line + " > /dev/full")).wait(5).says("no space")
	}
}

func TestAFullDiskUnderAWorkspaceFailsNoRow(t *testing.T) {
	u := begin(t)
	u.write("app/big", strings.Repeat("x", 2<<20))
	line := u.pipeline(3, "workspace: {dir: app, init_mode: copy, copy_root: disk}\nsteps: [{name: look, run: test -s big}]\n")
	u.withDisk(1<<20, u.tranche(line...)).wait(5).says("space")
	u.show().has(fields{"counts.failed": 0})
	u.run(0, line...)
}

func TestAReadOnlyFolderExits5BeforeAnyCall(t *testing.T) {
	u := begin(t)
	u.table(6)
	root := filepath.Dir(u.dir)
	u.must(os.Chmod(filepath.Dir(root), 0o755))
	u.must(os.Mkdir(u.path("results"), 0o555))
	unprivileged := func(status int, args ...string) *process {
		u.Helper()
		command := u.tranche(args...)
		testenv.Unprivileged(u, command, root, u.dir, root+"/tmp")
		return u.launch(command).wait(status)
	}
	chmod := func(mode string) { u.launch(u.program("chmod", "-R", mode, u.dir)).wait(0) }
	defer chmod("u+w")

	unprivileged(5, label("-o", "results/out.csv")...).says("results/out.csv", "permission denied")
	unprivileged(5, label("--store", "results/store")...).says("results/store", "permission denied")
	u.write("results.yaml", "model: openai/m\noutputs: {root: results}\n")
	unprivileged(5, "--config", "results.yaml", "--batch-query", "Hello").says("results", "permission denied")
	u.sent(0)

	unprivileged(3, label("--budget", "3calls")...)
	chmod("a-w")
	unprivileged(5, label("--budget", "6calls")...).says(".tranche", "permission")
	u.sent(3)
	chmod("u+w")
	u.allLabelled(u.lines(unprivileged(0, label("--budget", "6calls")...).stdout.String()), 6)
	u.sent(6)
}

func TestADamagedStoreIsAClearErrorAndABackupMendsIt(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(whole string) string{
		"overwritten": func(string) string { return strings.Repeat("garbage ", 1000) },
		"cut short":   func(whole string) string { return whole[:len(whole)/2] },
		"zeroed": func(whole string) string {
			return whole[:len(whole)/4] + strings.Repeat("\x00", len(whole)/2) + whole[len(whole)/4+len(whole)/2:]
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.table(2000)
			u.run(0, label("-o", "out.jsonl")...)
			u.run(0, "backup", "copy.db")
			file := u.only(".tranche/*.db")
			u.write(file, damage(u.read(file)))
			for _, line := range [][]string{{"check"}, {"export", "b", "out.jsonl"}, label("-o", "out.jsonl")} {
				u.run(5, line...).says("tranche restore")
			}
			u.allLabelled(u.lines(u.read("out.jsonl")), 2000)

			u.run(0, "restore", "copy.db")
			u.run(0, "check")
			u.allLabelled(u.lines(u.run(0, label()...).stdout.String()), 2000)
			u.sent(2000)
		})
	}
}

// alterStore changes the store behind tranche's back.
func (u *user) alterStore(statement string) {
	u.Helper()
	db, err := sql.Open("sqlite", u.only(".tranche/*.db"))
	u.must(err)
	defer db.Close()
	_, err = db.Exec(statement)
	u.must(err)
}

func TestAStoreFromANewerVersionIsLeftAlone(t *testing.T) {
	u := begin(t)
	u.create(1, "")
	u.alterStore("PRAGMA user_version = 999")
	u.run(5, label()...).says("newer", "Upgrade")
	u.sent(0)
}

func TestCheckNoticesALostRecord(t *testing.T) {
	u := begin(t)
	u.table(5)
	u.run(0, label()...)
	u.alterStore("DELETE FROM items WHERE rowid = (SELECT max(rowid) FROM items)")
	u.run(5, "check").says("batch b")
}
