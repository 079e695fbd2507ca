package process

import "github.com/tranche/tranche/internal/problem"

// Sandbox confines a program. It has no network, and sees only the system's
// programs and the toolchains on PATH (read-only), a private temporary folder
// and home, and the workspace less what package confine hides.
type Sandbox struct {
	// Writable is the workspace.
	Writable string
	Hidden   []string
}

// CheckSandbox returns nil when a sandbox works here, and otherwise says why not.
func CheckSandbox() error {
	if err := probeSandbox(); err != nil {
		return problem.Errorf("there is no sandbox on this machine: %w; or pass `--no-sandbox` to run commands unconfined", err)
	}
	return nil
}
