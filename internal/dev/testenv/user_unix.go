//go:build unix

package testenv

import (
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
	"testing"
)

// Unprivileged makes a command run as nobody if this process is root, and gives that user the folders.
func Unprivileged(t testing.TB, command *exec.Cmd, folders ...string) {
	t.Helper()
	if os.Geteuid() != 0 {
		return
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		Lacks(t, "needs a user other than root")
	}
	uid, _ := strconv.Atoi(nobody.Uid) // They are numbers on every Unix.
	gid, _ := strconv.Atoi(nobody.Gid)
	for _, folder := range folders {
		if err := os.Chown(folder, uid, gid); err != nil {
			t.Fatal(err)
		}
	}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
}
