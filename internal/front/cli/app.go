package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/control"
	"github.com/tranche/tranche/internal/front/observe"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider"
	"github.com/tranche/tranche/internal/spec/config"
)

// app is what all commands share.
type app struct {
	// out takes results, and say everything else. alert is for problems, and is the same screen unless say is silent.
	out, say, alert *terminal.Screen
	// events is nil unless standard output takes those of a run.
	events *events
	// written is where a run has put its results, or "".
	written string

	store, configFile      string
	json, noSandbox, quiet bool

	cfg *config.Config
	svc *control.Services
	// begun is set once the arguments have been accepted, and printed once standard output has JSON.
	begun, printed bool
	// metrics, which serve sets, count the items that this process finishes.
	metrics *observe.Metrics
	// atExit is run once the command has ended, while the store is still open.
	atExit []func()
	// onSignal, if set, runs at the first signal, before the context ends.
	onSignal atomic.Pointer[func()]
}

// watchSignals returns a context that the first signal ends. The second ends the process.
func (a *app) watchSignals() (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// A terminal that closes may hang up twice, which is no second signal. Under nohup it is none at all.
	hangUps := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(hangUps, syscall.SIGHUP)
	}
	go func() {
		select {
		case <-signals:
		case <-hangUps:
		}
		go a.interrupt(cancel)
		<-signals
		a.say.Status()
		os.Exit(exitInterrupted)
	}()
	return ctx, cancel
}

func (a *app) interrupt(cancel context.CancelFunc) {
	if react := a.onSignal.Load(); react != nil {
		(*react)()
	}
	cancel()
}

// catchBrokenPipe makes a write to a closed pipe an error, where it would end the process.
// Ctrl-C ends the other programs of a pipeline at once, while this one has work to save.
// Unlike ignoring the signal, catching it is not passed on to the commands that steps run.
func catchBrokenPipe() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

func (a *app) registerQuiet(flags *pflag.FlagSet) {
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "print only problems")
}

func (a *app) warn(message string) { a.warnWith(problem.Message{Text: message}) }

func (a *app) warnWith(message problem.Message) {
	if a.events != nil {
		a.events.warn(message)
		return
	}
	a.alert.Line("%s %s", terminal.Warning.Of("warning:"), message.Text)
}

func (a *app) config() (_ *config.Config, err error) {
	if a.cfg == nil {
		if a.cfg, err = config.Load(a.configFile); err != nil {
			return nil, err
		}
		for _, warning := range a.cfg.Warnings {
			a.warn(warning)
		}
	}
	return a.cfg, nil
}

func (a *app) storeLocation() (string, error) {
	cfg, err := a.config()
	if err != nil {
		return "", err
	}
	return cmp.Or(a.store, os.Getenv("TRANCHE_STORE"), cfg.Store, config.DefaultStore), nil
}

// open opens the store unless it is open, and creates it if need be.
func (a *app) open(ctx context.Context) error {
	location, err := a.storeLocation()
	if err != nil || a.svc != nil {
		return err
	}
	if a.svc, err = control.Open(ctx, location, a.cfg, provider.NewResolver(a.cfg)); err == nil {
		a.svc.Preflight.NoSandbox = a.noSandbox
	}
	return err
}

// openIfThere opens the store unless there is none, so that looking creates nothing.
func (a *app) openIfThere(ctx context.Context) (bool, error) {
	location, err := a.storeLocation()
	if err != nil || !control.Exists(location) {
		return false, err
	}
	return true, a.open(ctx)
}

type action func(ctx context.Context, args []string) error

// inStore makes a command of an action that needs a store with something in it.
func (a *app) inStore(act action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		there, err := a.openIfThere(command.Context())
		if err != nil {
			return err
		}
		if !there {
			location, _ := a.storeLocation() // It has just been found.
			return problem.New(problem.NotFound, "there is no store at %s; go to the folder where the batch was run, or name its store with --store", location)
		}
		return act(command.Context(), args)
	}
}

func (a *app) printJSON(value any) error {
	a.printed = true
	encoder := json.NewEncoder(jsonOutput())
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return problem.Default(problem.Output, encoder.Encode(value))
}

// print writes value as JSON if that was asked for, and otherwise calls plainly.
func (a *app) print(value any, plainly func()) error {
	if a.json {
		return a.printJSON(value)
	}
	plainly()
	return nil
}

// canAsk says whether a person is there to answer a question.
func (a *app) canAsk() bool {
	return a.events == nil && terminal.IsTerminal(os.Stdin) && terminal.IsTerminal(os.Stderr)
}

func (a *app) confirm(ctx context.Context, question string) (bool, error) {
	a.alert.Ask("%s [y/N]", terminal.Strong.Of(question))
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // No answer is a no.
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answered:
		return answer == "y" || answer == "yes", nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// command writes a line for the user to type, which works on the same store.
func (a *app) command(words ...string) terminal.Span {
	if a.configFile != "" {
		words = append(words, "--config", a.configFile)
	}
	if a.store != "" {
		words = append(words, "--store", a.printableStore())
	}
	line := "tranche"
	for _, word := range words {
		line += " " + shellWord(word)
	}
	return terminal.Command.Of(line)
}

// nothingThere ends a listing that has failed or is empty.
func (a *app) nothingThere(err error, what string, command ...string) error {
	if err != nil {
		return err
	}
	return a.print([]struct{}{}, func() { a.say.Line("There are no %s yet. Begin with: %s", what, a.command(command...)) })
}

// printableStore is the value of --store, without a database's password.
func (a *app) printableStore() string {
	switch {
	case !strings.Contains(a.store, "://"):
		return a.store
	case a.svc != nil:
		return a.svc.Store.Name()
	}
	return "URL"
}
