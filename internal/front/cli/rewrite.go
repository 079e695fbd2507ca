package cli

import (
	"slices"
	"strings"
)

// rewrite accepts "tranche batch CMD", and flags of a prompt list with no command.
func rewrite(args []string) []string {
	args = withoutBatchWord(args)
	hasFlag := func(prefix string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, prefix) })
	}
	if len(args) == 0 || !strings.HasPrefix(args[0], "-") || !hasFlag("--batch-") && !hasFlag("--config") {
		return args
	}
	// A word that is no flag's value may be a command.
	trial := Commands()
	trial.InitDefaultHelpCmd()
	run, _, _ := trial.Find([]string{"run"})
	_ = run.ParseFlags(args) // If that fails, it fails again with a message.
	if found, _, err := trial.Find(run.Flags().Args()); err == nil && found != trial {
		return args
	}
	return append([]string{"run"}, args...)
}

// withoutBatchWord drops "batch" where it stands for the command, after any of the flags that all commands take.
func withoutBatchWord(args []string) []string {
	at := 0
	for at < len(args) && (args[at] == "--json" || strings.HasPrefix(args[at], "--store") || strings.HasPrefix(args[at], "--config")) {
		if at++; args[at-1] == "--store" || args[at-1] == "--config" {
			at++
		}
	}
	if at < len(args) && args[at] == "batch" {
		return slices.Delete(slices.Clone(args), at, at+1)
	}
	return args
}
