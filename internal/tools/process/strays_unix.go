//go:build unix

package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// sessionMembers finds the processes of a session, in whatever process group.
// Like descendants, it finds none on a system without /proc.
func sessionMembers(session int) []int {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	var members []int
	for _, pid := range numbers(names) {
		if own, err := unix.Getsid(pid); err == nil && own == session {
			members = append(members, pid)
		}
	}
	return members
}

func descendants(pid int) []int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	var found []int
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, child := range numbers(strings.Fields(string(children))) {
			found = append(append(found, child), descendants(child)...)
		}
	}
	return found
}

func numbers(words []string) []int {
	var found []int
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			found = append(found, n)
		}
	}
	return found
}
