// Package cli is the command line: flags in, text or JSON out.
package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/tools/process"
)

// The exit statuses.
const (
	exitFailedItems = 1
	exitUsage       = 2
	exitPaused      = 3
	exitConflict    = 4
	exitStorage     = 5
	exitInterrupted = 130
	// exitClosedPipe is what a shell reports of a program that SIGPIPE has ended.
	exitClosedPipe = 141
)

// exitStatus ends a command that has said all there is to say.
type exitStatus int

func (exitStatus) Error() string { return "the command has ended" }

// Main runs the command in args and returns the exit status.
func Main(args []string) int {
	process.Reexec()
	tuneCollector()
	a := &app{out: terminal.New(os.Stdout), say: terminal.New(os.Stderr)}
	a.alert = a.say.Loud()
	ctx, stop := a.watchSignals()
	defer stop()

	root := a.rootCommand()
	root.SetArgs(rewrite(args))
	command, err := root.ExecuteContextC(ctx)
	for _, finish := range a.atExit {
		finish()
	}
	if a.svc != nil {
		if closeErr := a.svc.Close(); err == nil {
			err = closeErr
		}
	}
	if err == nil {
		err = problem.Default(problem.Output, a.out.Err())
	}
	if err == nil {
		return 0
	}
	if status, done := errors.AsType[exitStatus](err); done {
		return int(status)
	}
	if errors.Is(err, syscall.EPIPE) {
		if ctx.Err() != nil {
			return exitInterrupted
		}
		return exitClosedPipe
	}
	// The flag may come after the one that could not be read.
	a.json = a.json || slices.Contains(args, "--json")
	if a.events == nil && slices.Contains(args, "--events") {
		a.events = &events{}
	}
	return a.fail(command, err)
}

// Commands describes every command, for manuals and completions.
func Commands() *cobra.Command { return (&app{}).rootCommand() }

func (a *app) fail(command *cobra.Command, err error) int {
	code, message, status := problem.CodeOf(err), withoutSecrets(err.Error()), exitUsage
	switch {
	case errors.Is(err, context.Canceled):
		code, message, status = "interrupted", "interrupted; type the same command to go on", exitInterrupted
	case code == problem.StaleRevision || code == problem.IllegalTransition:
		status = exitConflict
	case code == problem.Store || code == problem.Output:
		status = exitStorage
	case code == "" && !a.begun:
		code, message = problem.Usage, strings.TrimSpace(message)+"\nSee: "+command.CommandPath()+" --help"
	case code == "":
		code, status = "internal", exitStorage
	}
	described := map[string]any{"code": code, "message": message}
	if remedies := problem.MessageOf(err).Remedies; remedies != nil {
		described["remedies"] = remedies
	}
	if a.events != nil {
		a.events.send("error", described)
		return status
	}
	if a.alert.Line("%s %s", terminal.Bad.Of("error:"), message); a.json && !a.printed {
		_ = a.printJSON(map[string]any{"error": described}) // The status says that it failed.
	}
	return status
}
