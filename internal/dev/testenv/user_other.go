//go:build !unix

package testenv

import (
	"os/exec"
	"testing"
)

// Unprivileged skips the test, which needs Unix's users and permissions.
func Unprivileged(t testing.TB, _ *exec.Cmd, _ ...string) { t.Skip("needs a Unix system") }
