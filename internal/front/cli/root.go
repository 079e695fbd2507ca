package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// otherNames are what other tools call a command. Typing one suggests it.
var otherNames = map[string][]string{"show": {"status", "get"}, "list": {"ls"}, "pause": {"stop"}, "cancel": {"stop", "kill"}, "delete": {"rm", "remove"}}

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "tranche",
		Short: "Run a prompt, an agent or a pipeline over many rows",
		Long: `tranche runs a prompt, an agent or a pipeline over many rows. One line starts
it, the same line resumes it, a budget holds, and every row has a record.`,
		Example: `  tranche run tickets.csv -p 'Classify {text}' --schema 'label: billing|bug|other, reason' \
      -m anthropic/MODEL --budget 5usd -o labelled.csv`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRun: func(*cobra.Command, []string) {
			if a.begun = true; a.quiet {
				a.say.Silence(true)
			}
		},
	}
	root.SetVersionTemplate("tranche {{.Version}}\n")
	// Declared here, or cobra would take -v for it too.
	root.Flags().Bool("version", false, "print the version")
	root.SetFlagErrorFunc(suggestFlag)
	flags := root.PersistentFlags()
	flags.StringVar(&a.store, "store", "", "the `STORE`: a folder or a postgres:// URL (default $TRANCHE_STORE, else ./.tranche)")
	flags.StringVar(&a.configFile, "config", "", "lay `FILE` over your own configuration (default ./tranche.yaml)")
	flags.BoolVar(&a.json, "json", false, "print one JSON value")

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run", []*cobra.Command{a.runCommand(), a.initCommand()}},
		{"Prepare", []*cobra.Command{a.importCommand(), a.datasetsCommand(), a.dryRunCommand(), a.createCommand(), a.modelsCommand(), a.doctorCommand()}},
		{"Steer", []*cobra.Command{
			a.startCommand(job.Start), a.pauseCommand(), a.startCommand(job.Resume), a.cancelCommand(), a.retryCommand(), a.rewindCommand(),
		}},
		{"Inspect", []*cobra.Command{a.listCommand(), a.showCommand(), a.itemsCommand(), a.attemptsCommand(), a.reportCommand()}},
		{"Results", []*cobra.Command{a.exportCommand(), a.mergeCommand()}},
		{"Check answers", []*cobra.Command{a.scoreCommand(), a.compareCommand(), a.diffCommand(), a.correctCommand(), a.auditCommand()}},
		{"Host", []*cobra.Command{a.serveCommand(), a.workerCommand(), a.workersCommand()}},
		{"Store", []*cobra.Command{a.backupCommand(), a.restoreCommand(), a.checkCommand(), a.deleteCommand(), a.pruneCommand(), a.trustCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			command.SuggestFor = otherNames[command.Name()]
			command.Flags().SortFlags = false
			if strings.Contains(command.Use, " ID") {
				command.ValidArgsFunction = a.completeBatchID
			}
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.versionCommand(), a.completionCommand())
	return root
}

func suggestFlag(command *cobra.Command, err error) error {
	name, unknown := strings.CutPrefix(err.Error(), "unknown flag: --")
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if nearest := text.Nearest(name, names); unknown && nearest != "" {
		return fmt.Errorf("%w; did you mean --%s?", err, nearest)
	}
	return err
}

// needs accepts exactly the arguments that are described.
func needs(described ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < len(described) {
			return fmt.Errorf("%s needs %s", command.Name(), described[len(args)])
		}
		if len(args) > len(described) {
			return fmt.Errorf("%s does not take the argument %q", command.Name(), args[len(described)])
		}
		return nil
	}
}

const batchArgument = "a batch's id; see them with: tranche list"

func (a *app) completeBatchID(command *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if there, err := a.openIfThere(command.Context()); there && err == nil {
		batches, _ := a.svc.Batches.List(command.Context()) // A completion has no way to show an error.
		for _, b := range batches {
			ids = append(ids, b.ID+"\t"+text.Line(string(b.State)+": "+b.Title, 60))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
