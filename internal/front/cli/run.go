package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/control/exports"
	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
)

// askAboveUSD is the forecast at which a run with no budget asks first.
const askAboveUSD = 10

// run is the command that does a whole job.
type run struct {
	*app
	jobFlags
	output                                      string
	export                                      exports.Options
	dryRun, retryFailed, fresh, yes, withEvents bool
	pilot                                       int
	draw                                        lifecycle.Draw
	corrections, needs                          string
	allowed                                     allowedFailures

	flags *pflag.FlagSet
	args  []string
}

func (a *app) runCommand() *cobra.Command {
	r := &run{app: a}
	command := &cobra.Command{
		Use:   "run [DATA]",
		Short: "Import, check, execute and export; typed again, it resumes",
		Long: `Run a prompt, an agent or a pipeline on each row of DATA: a CSV, TSV, JSONL,
JSON, xlsx or Parquet file, a folder, - for standard input, or an address:
postgres://, mysql:// or sqlite:FILE with --query or --table, s3:// or https://.

Type the same line again to resume after a crash, a pause or Ctrl-C: only calls
that were in flight are sent twice. On a finished batch it only exports.

Exit status: 0 no item failed, 1 some failed, 2 bad usage or data,
3 paused, 4 the batch was cancelled, 5 a file could not be written, 130 interrupted.`,
		Example: `  tranche run tickets.csv -p 'Classify {text}' --schema 'label: billing|bug|other, reason' \
      -m anthropic/MODEL --budget 5usd -o labelled.csv
  tranche run -f job.yaml --pilot 60
  tranche --batch-file prompts.txt -m openai/MODEL`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("run takes one file or folder, and %q is a second; if it is part of the prompt, put the whole prompt in quotes", args[1])
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			r.flags, r.args = command.Flags(), args
			return r.do(command.Context())
		},
	}
	flags := command.Flags()
	r.registerAsk(flags)
	flags.StringVarP(&r.output, "output", "o", "", "write the results to `FILE`: .csv, .jsonl, .xlsx or .parquet, also under s3://; or to a database's address")
	registerExport(flags, &r.export)
	flags.BoolVar(&r.dryRun, "dry-run", false, "check the job and show its forecast, but call no model")
	registerPilot(flags, &r.pilot, &r.draw)
	flags.BoolVar(&r.retryFailed, "retry-failed", false, "run failed and cancelled items again")
	flags.BoolVar(&r.fresh, "fresh", false, "start a new batch that reuses no earlier answer")
	flags.BoolVarP(&r.yes, "yes", "y", false, "do not ask before a costly run")
	flags.StringVar(&r.corrections, "corrections", "", "bring the corrections of batch `ID`, for the rows that are unchanged")
	flags.Var(&r.allowed, "allow-failures", "exit with 0 unless more than `N` rows fail, or a share such as 2%")
	a.registerQuiet(flags)
	flags.BoolVar(&r.withEvents, "events", false, "print progress, warnings and the result as JSON lines, for a program")
	flags.StringVar(&r.needs, "needs", "", "only say which of the columns in this JSON array the job reads, and stop; `FILE` holds the array")
	r.settings.register(flags)
	r.data.register(flags)
	r.registerTools(flags)
	a.registerNoSandbox(flags)
	r.list.register(flags)
	groupFlags(command, runFlagGroups)
	return command
}

func (a *app) registerNoSandbox(flags *pflag.FlagSet) {
	flags.BoolVar(&a.noSandbox, "no-sandbox", false, "let shell commands run unconfined, though still without keys")
}

func checkPilot(flags *pflag.FlagSet, rows int) error {
	if flags.Changed("pilot") && rows < 1 {
		return problem.New(problem.Usage, "--pilot needs 1 row or more; 60 give a fair forecast")
	}
	return nil
}

func (r *run) do(ctx context.Context) error {
	catchBrokenPipe()
	if r.withEvents {
		var stop context.CancelFunc
		ctx, stop = context.WithCancel(ctx)
		defer stop()
		r.say.Silence(true)
		r.events = &events{onClosed: func() { r.interrupt(stop) }}
	}
	if r.needs != "" {
		return r.printNeeds(ctx)
	}
	p, err := r.preflight(ctx)
	if err != nil {
		return err
	}
	if r.events != nil {
		r.events.send("preflight", map[string]any{"preflight": p})
	}
	if r.dryRun && r.events != nil {
		r.warnOf(p)
		return nil
	}
	if r.dryRun {
		return r.printDryRun(ctx, p)
	}
	if err := r.svc.Preflight.CheckKeys(ctx, p); err != nil {
		return err
	}
	if p, err = r.awaitPredecessors(ctx, p); err != nil {
		return err
	}
	if p.RowsLeft() > 0 {
		r.describePreflight(r.say, p, 1)
	} else {
		for _, notice := range p.Notices {
			r.warnWith(notice)
		}
	}
	if err := r.confirmCost(ctx, p); err != nil {
		return err
	}
	b, err := r.svc.Preflight.Launch(ctx, p)
	if err != nil {
		return err
	}
	e := &execution{app: r.app, id: b.ID, pilot: r.pilot, allowed: r.allowed, again: r.again, deliver: r.deliver}
	if slices.Contains(r.args, "-") {
		e.again = nil
	}
	return e.run(ctx, b)
}

func (r *run) printNeeds(ctx context.Context) error {
	var columns []string
	listed, err := os.ReadFile(r.needs)
	if err = cmp.Or(err, json.Unmarshal(listed, &columns)); err != nil {
		return problem.New(problem.Usage, "--needs takes a file with a JSON array of column names: %w", err)
	}
	request, err := r.prepare(ctx)
	if err != nil {
		return err
	}
	if columns, err = r.svc.Preflight.Needs(ctx, *request, columns); err != nil {
		return err
	}
	return r.printJSON(columns)
}

// prepare reads the flags, and opens the store.
func (r *run) prepare(ctx context.Context) (*preflight.Request, error) {
	if r.json && r.output == "-" {
		return nil, problem.New(problem.Usage, "--json and -o - both write to standard output; write the results to a file")
	}
	if r.withEvents && (r.json || r.output == "-") {
		return nil, problem.New(problem.Usage, "--events has standard output to itself; leave out --json, and write the results to a file")
	}
	if err := checkPilot(r.flags, r.pilot); err != nil {
		return nil, err
	}
	cfg, err := r.config()
	if err != nil {
		return nil, err
	}
	request, err := r.request(cfg, strings.Join(r.args, ""))
	if err != nil {
		return nil, err
	}
	request.Output, request.Fresh, request.RetryFailed = r.output, r.fresh, r.retryFailed
	request.DryRun, request.Pilot, request.Draw, request.Corrections = r.dryRun, r.pilot, r.draw, r.corrections
	return &request, r.open(ctx)
}

func (r *run) preflight(ctx context.Context) (*preflight.Preflight, error) {
	request, err := r.prepare(ctx)
	if err != nil {
		return nil, err
	}
	if d := request.Job.Dataset; d != nil && d.Source == "-" && terminal.IsTerminal(os.Stdin) {
		r.say.Line("Reading rows from standard input; end them with Ctrl-D.")
	}
	p, err := r.svc.Preflight.Check(ctx, *request)
	if err != nil || r.output == "" && r.export.Format+r.export.Table+r.export.Explode == "" && r.export.Columns == nil {
		return p, err
	}
	inputs := slices.Concat([]string{p.Dataset.Source, r.file, r.cfg.Batch.PromptsFile}, r.args, r.list.files)
	for _, value := range []string{r.prompt, r.system, r.schema} {
		if path, isFile := strings.CutPrefix(value, "@"); isFile {
			inputs = append(inputs, path)
		}
	}
	if p.Dataset.Source == "-" {
		inputs = append(inputs, "/dev/stdin")
	}
	return p, r.svc.Exports.CheckExport(ctx, p.Dataset.Dataset, p.Pipeline(), cmp.Or(r.output, "-"), r.export, inputs...)
}

// awaitPredecessors lets the same job finish on earlier versions of the data, and then checks the job anew.
func (r *run) awaitPredecessors(ctx context.Context, p *preflight.Preflight) (*preflight.Preflight, error) {
	for {
		id, err := r.svc.Preflight.RunningPredecessor(ctx, p)
		if id == "" || err != nil {
			return p, err
		}
		r.say.Line("Batch %s is running this job on an earlier version of %s. Waiting to reuse its answers; to go on now, type: %s",
			terminal.Strong.Of(id), p.Dataset.Name, r.command("pause", id))
		if err := r.svc.Preflight.AwaitIdle(ctx, id); err != nil {
			return nil, err
		}
		if p, err = r.preflight(ctx); err != nil {
			return nil, err
		}
	}
}

func (r *run) confirmCost(ctx context.Context, p *preflight.Preflight) error {
	cost := p.Forecast.CostUSD
	unbounded := p.Settings.GlobalBudget.IsZero() && r.cfg.ProjectBudget.IsZero() && r.pilot == 0 && (p.Existing == nil || !p.Existing.InPilot())
	if r.yes || !unbounded || cost == nil || !r.canAsk() || p.RowsLeft() == 0 {
		return nil
	}
	var spent float64
	if p.Existing != nil && p.Existing.Usage.CostUSD != nil {
		spent = p.Existing.Usage.CostUSD.Dollars()
	}
	left := cost.Expected - spent
	amount := price.Rough(max(left, 0))
	if p.Forecast.Basis == "estimate" {
		left = cost.High - spent
		amount += ", or up to " + price.Rough(left) + " if replies are long or the model reasons"
	}
	if left <= askAboveUSD {
		return nil
	}
	agreed, err := r.confirm(ctx, fmt.Sprintf("This will cost about %s, and has no budget. Go on?", amount))
	if err == nil && !agreed {
		return problem.New(problem.Usage, "nothing was sent; set a limit with --budget, or try a sample with --pilot 60")
	}
	return err
}

// deliver writes the results where they were asked for, and says whether they were.
func (r *run) deliver(ctx context.Context, b *job.Batch) (bool, error) {
	switch {
	case r.output != "" && r.output != "-":
		exported, err := r.svc.Exports.Deliver(ctx, b.ID, r.output, r.export)
		if err != nil {
			return false, err
		}
		r.warnOfExport(b.ID, exported)
		r.written = exported.Path
		r.say.Field("Results", "%s", placeOf(exported))
		return true, nil
	case r.output == "-" || !r.json && r.events == nil && (r.export.Format != "" || !terminal.IsTerminal(os.Stdout)):
		return true, r.exportToStdout(ctx, b.ID, r.export)
	}
	return false, nil
}

// again is the line that was typed, without some flags and with more words.
func (r *run) again(without []string, more ...string) terminal.Span {
	words := append([]string{"run"}, r.args...)
	without = append(without, "store", "config", "retry-failed")
	r.flags.Visit(func(flag *pflag.Flag) {
		if slices.Contains(without, flag.Name) {
			return
		}
		name, values := "--"+flag.Name, []string{flag.Value.String()}
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand
		}
		if many, repeatable := flag.Value.(pflag.SliceValue); repeatable {
			values = many.GetSlice()
		}
		for _, value := range values {
			switch {
			case flag.NoOptDefVal == "":
				words = append(words, name, value)
			case value == flag.NoOptDefVal:
				words = append(words, name)
			default:
				words = append(words, name+"="+value)
			}
		}
	})
	return r.command(append(words, more...)...)
}
