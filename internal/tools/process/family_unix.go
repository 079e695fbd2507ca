//go:build unix

package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// watch reads a session's id and then waits for its input to close, which
// happens however this process dies. Being a shell, it costs almost nothing.
const watch = `read id || exit; read _
kill -s TERM -- "-$id"; sleep 0.1; kill -s KILL -- "-$id"; pkill -KILL -s "$id"`

// family is a program, as the leader of a new session, and all that it starts.
type family struct {
	leader   int
	strays   []int
	watcher  *exec.Cmd
	lifeline io.WriteCloser
}

func startFamily(cmd *exec.Cmd) (*family, error) {
	f := &family{watcher: exec.Command("/bin/sh", "-c", watch)}
	f.watcher.Dir, f.watcher.Env = "/", BareEnv(nil)
	f.watcher.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var err error
	if f.lifeline, err = f.watcher.StdinPipe(); err != nil {
		return nil, err
	}
	if err := f.watcher.Start(); err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		f.dismissWatcher()
		return nil, err
	}
	f.leader = cmd.Process.Pid
	fmt.Fprintln(f.lifeline, f.leader)
	return f, nil
}

func (f *family) askToStop() {
	// Those that left the session can be traced only while their parents live.
	f.strays = descendants(f.leader)
	_ = syscall.Kill(-f.leader, syscall.SIGTERM)
}

func (f *family) kill() {
	groups := append(f.strays, sessionMembers(f.leader)...)
	// Each may be gone already, or lead no group.
	for _, pid := range append(groups, f.leader) {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	}
	for _, pid := range groups {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	f.dismissWatcher()
}

func (f *family) dismissWatcher() {
	_ = f.watcher.Process.Kill()
	_ = f.watcher.Wait()
}

func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
