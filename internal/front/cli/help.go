package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagGroup is a heading of a command's help, and the names of the flags under it.
type flagGroup struct{ title, names string }

var runFlagGroups = []flagGroup{
	{"Common flags", "prompt schema model output budget pilot dry-run system file"},
	{"Paying less", "pack agree risk embed first dedupe delivery deadline"},
	{"Answers", "confidence votes temperature attach corrections pilot-gold pilot-by"},
	{"Choosing rows", "where limit query table include id-field skip-invalid"},
	{"Documents and groups", "split split-overlap split-column group-by markup hidden"},
	{"Reading a file", "input-format delimiter encoding sheet header-row no-header all-rows"},
	{"Writing results", "columns explode output-table format"},
	{"Running again", "retry-failed fresh batch-id"},
	{"Limits", "item-budget price concurrency max-output-tokens max-retries timeout fallback-profile"},
	{"Agents", "tool approve workspace max-turns no-sandbox"},
	{"Lists of prompts", "batch-file batch-query batch-max-concurrency batch-continue-on-error"},
}

// groupFlags lists a command's flags under headings, and those that no group names last.
func groupFlags(command *cobra.Command, groups []flagGroup) {
	command.SetUsageFunc(func(*cobra.Command) error {
		command.Printf("Usage:\n  %s\n\nExamples:\n%s\n", command.UseLine(), command.Example)
		var rest []string
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) { rest = append(rest, flag.Name) })
		command.InheritedFlags().VisitAll(func(flag *pflag.Flag) { rest = append(rest, flag.Name) })
		section := func(title string, names []string) {
			set := &pflag.FlagSet{}
			for _, name := range names {
				set.AddFlag(command.Flag(name))
			}
			command.Printf("\n%s:\n%s", title, set.FlagUsages())
		}
		for _, group := range groups {
			names := strings.Fields(group.names)
			section(group.title, names)
			rest = slices.DeleteFunc(rest, func(name string) bool { return slices.Contains(names, name) })
		}
		section("Scripts and set-up", rest)
		return nil
	})
}
