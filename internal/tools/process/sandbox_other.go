//go:build !linux

package process

import (
	"errors"
	"os/exec"
)

// Reexec does nothing on this system, which has no sandbox.
func Reexec() {}

func probeSandbox() error {
	return errors.New("it needs Linux, so run tranche in a Linux container or virtual machine with bubblewrap")
}

func (*Sandbox) enclose(*exec.Cmd) (cleanUp func(), err error) { return nil, CheckSandbox() }
