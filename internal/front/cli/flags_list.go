package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
)

// listFlags give a list of prompts to run verbatim.
type listFlags struct {
	files, queries []string
	settings       job.Settings
}

func (f *listFlags) register(flags *pflag.FlagSet) {
	s := &f.settings
	flags.StringArrayVar(&f.files, "batch-file", nil, "run each prompt in `FILE` (.txt, .json or .jsonl) as it stands")
	flags.StringArrayVar(&f.queries, "batch-query", nil, "run the `PROMPT` as it stands (repeatable)")
	flags.Var(&setting[int]{into: &s.Concurrency, parse: parseCount, of: s}, "batch-max-concurrency", "run `N` prompts of a list at once (default 1)")
	flags.VarPF(&setting[bool]{into: &s.ContinueOnError, parse: strconv.ParseBool, of: s}, "batch-continue-on-error", "",
		"go on with a list after a prompt fails").NoOptDefVal = "true"
}

func (f *listFlags) namesPrompts() bool { return len(f.files)+len(f.queries) > 0 }

// apply gives the request the prompts of the flags or, if there are none, those of the configuration.
func (f *listFlags) apply(request *preflight.Request, cfg *config.Config, hasData bool) (err error) {
	if hasData {
		return problem.New(problem.Usage, "a prompt list takes the place of data; give one or the other")
	}
	configured, j := cfg.Batch, request.Job
	enabled := configured.Enabled == nil || *configured.Enabled
	files, before, after := f.files, []string(nil), f.queries
	if !f.namesPrompts() {
		switch {
		case j.PromptTemplate != "" || len(j.Steps) > 0:
			return nil // It is the data that is missing.
		case !enabled:
			return problem.New(problem.Usage, "there is nothing to run: batch.enabled is false in the configuration; set it to true, or pass --batch-file or --batch-query")
		case len(configured.Prompts) == 0 && configured.PromptsFile == "":
			return problem.New(problem.Usage, "there is nothing to run; give data and a prompt (tranche run tickets.csv -p 'Classify {text}'), "+
				"a job file (-f job.yaml), or prompts (--batch-file, --batch-query, or batch.prompts in the configuration)")
		case configured.PromptsFile != "":
			files = []string{configured.PromptsFile}
		}
		before = configured.Prompts
	}
	if at := slices.IndexFunc(after, func(query string) bool { return strings.TrimSpace(query) == "" }); at >= 0 {
		return problem.New(problem.Usage, "--batch-query number %d is empty; give it a prompt, or leave it out", at+1)
	}
	read, err := datasets.ReadPrompts(files)
	request.Prompts = slices.Concat([]string{}, before, read, after)

	var defaults job.Settings
	if configured.MaxConcurrency > 0 {
		defaults.Concurrency = &configured.MaxConcurrency
	}
	j.Settings = f.settings.Over(j.Over(defaults))
	if configured.ContinueOnError && f.settings.ContinueOnError == nil {
		j.ContinueOnError = new(true)
	}
	return err
}
