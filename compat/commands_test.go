package compat

import (
	"regexp"
	"strings"
	"testing"
)

var (
	commandInHelp = regexp.MustCompile(`(?m)^  ([a-z-]+)  +[A-Z]`)
	usageInHelp   = regexp.MustCompile(`\nUsage:\n  tranche (.*) \[flags\]`)
	flagInHelp    = regexp.MustCompile(`(?m)^ +(-\w, )?--[\w-]+( [A-Z:]+ )?`)
)

func TestHelpOffersEveryCommandAndFlag(t *testing.T) {
	folder := t.TempDir()
	flagsOf := func(name, help string) (flags []string) {
		_, section, _ := strings.Cut(help, "\nFlags:")
		own, inherited, _ := strings.Cut(section, "\nGlobal Flags:")
		for _, flag := range flagInHelp.FindAllString(own, -1) {
			if flag = strings.TrimSpace(flag); flag != "-h, --help" {
				flags = append(flags, name+" "+flag)
			}
		}
		if got := len(flagInHelp.FindAllString(inherited, -1)); name != "tranche" && got < 3 {
			t.Errorf("%s does not take all of --store, --config and --json", name)
		}
		return flags
	}
	overview := string(tranche(t, folder, 0, "--help"))
	offered := flagsOf("tranche", overview)
	for _, command := range commandInHelp.FindAllStringSubmatch(overview, -1) {
		help := string(tranche(t, folder, 0, command[1], "--help"))
		usage := usageInHelp.FindStringSubmatch(help)
		if usage == nil {
			t.Fatalf("there is no usage in:\n%s", help)
		}
		offered = append(append(offered, usage[1]), flagsOf(command[1], help)...)
	}
	keeps(t, "help.txt", offered)
}
