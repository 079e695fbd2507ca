package process

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"

	"github.com/landlock-lsm/go-landlock/landlock"
	"golang.org/x/sys/unix"
)

// helperName is the name under which this program starts itself as the helper.
const helperName = "tranche-sandbox"

// canReexec is set once, at the start of a program that can be the helper.
var canReexec atomic.Bool

type helperPlan struct {
	layout
	Temp, Program string
}

// Reexec must be the first call of a main function. It lets the program start
// itself as the helper that applies Landlock, where bubblewrap is missing; in
// that helper it does not return.
func Reexec() {
	if len(os.Args) < 3 || os.Args[0] != helperName {
		canReexec.Store(true)
		return
	}
	fmt.Fprintln(os.Stderr, becomeConfined(os.Args[1], os.Args[2:]))
	os.Exit(126)
}

func landlocked(cmd *exec.Cmd, l layout) (cleanUp func(), err error) {
	if !canReexec.Load() {
		return nil, errors.New("only the tranche command can use it")
	}
	for _, m := range l.masks {
		// A worktree's .git file holds only a path, which tranche never follows.
		if m.folder || m.path != filepath.Join(l.Workspace, ".git") {
			return nil, fmt.Errorf("without bubblewrap the sandbox cannot keep %s unread; install bubblewrap, or use a workspace with init_mode: copy", m.path)
		}
	}
	temp, err := os.MkdirTemp("", helperName)
	if err != nil {
		return nil, err
	}
	plan, _ := json.Marshal(helperPlan{l, temp, cmd.Path})
	cmd.Path, cmd.Args = "/proc/self/exe", append([]string{helperName, string(plan)}, cmd.Args...)
	cmd.Dir, cmd.Env = cmp.Or(cmd.Dir, temp), append(cmd.Env, "HOME="+temp, "TMPDIR="+temp)
	return func() { _ = os.RemoveAll(temp) }, nil
}

func becomeConfined(encoded string, args []string) error {
	var plan helperPlan
	if err := json.Unmarshal([]byte(encoded), &plan); err != nil {
		return err
	}
	rules := []landlock.Rule{
		landlock.RWDirs(plan.Temp, cmp.Or(plan.Workspace, plan.Temp)).WithRefer(),
		landlock.RWFiles(os.DevNull),
		landlock.ROFiles("/dev/zero", "/dev/random", "/dev/urandom"),
	}
	for _, path := range plan.Readable {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			rules = append(rules, landlock.RODirs(path))
		} else {
			rules = append(rules, landlock.ROFiles(path))
		}
	}
	// Version 6 is the first that keeps signals inside.
	if err := landlock.V6.Restrict(rules...); err != nil {
		return fmt.Errorf("it needs Linux 6.12 or later: %w", err)
	}
	// Capabilities and the filter belong to the thread, which must be the one to exec.
	runtime.LockOSThread()
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("cannot drop capabilities: %w", err)
	}
	if err := filterSystemCalls(); err != nil {
		return fmt.Errorf("cannot filter system calls: %w", err)
	}
	return fmt.Errorf("cannot start %s: %w", plan.Program, unix.Exec(plan.Program, args, os.Environ()))
}
