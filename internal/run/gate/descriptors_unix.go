//go:build unix

package gate

import "syscall"

// openFileLimit is 0 if it is unknown. Go has raised it as far as it may by now.
func openFileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int(min(limit.Cur, 1<<30))
}
