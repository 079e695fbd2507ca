package compat

import (
	"strings"
	"testing"
)

// The names come from shell completion, so that help may be reworded and laid out anew.
func TestCommandsAndFlagsKeepTheirNames(t *testing.T) {
	folder := t.TempDir()
	offered := func(args ...string) (names []string) {
		for line := range strings.Lines(string(tranche(t, folder, 0, append([]string{"__completeNoDesc"}, args...)...))) {
			if name := strings.TrimSpace(line); !strings.HasPrefix(name, ":") && name != "-h" && name != "--help" {
				names = append(names, name)
			}
		}
		return names
	}
	var names []string
	for _, flag := range offered("-") {
		names = append(names, "tranche "+flag)
	}
	for _, command := range offered("") {
		names = append(names, command)
		for _, flag := range offered(command, "-") {
			names = append(names, command+" "+flag)
		}
	}
	keeps(t, "commands.txt", names)
}
