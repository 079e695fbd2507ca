package engine

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/run/agent"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/process"
)

const (
	// Systems limit the size of one variable, and of all of them together.
	maxVariableBytes    = 120 << 10
	maxEnvironmentBytes = 512 << 10
	maxErrorBytes       = 8 << 10
)

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]`)

func check(ctx context.Context, t *Task) error {
	holds, err := t.holds(ctx, t.step.Assertion, "check: "+t.step.Check)
	if err == nil && !holds {
		return stepFailed("the check is false: %s", t.step.Check)
	}
	return err
}

func commit(ctx context.Context, t *Task) error {
	lookup, err := t.lookup(ctx, t.step.CommitMessage.Uses())
	if err != nil {
		return err
	}
	if fault := t.run.pipeline.Unreadable(lookup, t.step.CommitMessage.Uses()); fault != nil {
		return fault
	}
	message, err := t.step.CommitMessage.Render(lookup)
	if err != nil {
		return &job.Fault{Code: job.MissingValue, Message: err.Error()}
	}
	if err := t.Space.Commit(ctx, message); err != nil {
		return stepFailed("%v", err)
	}
	return nil
}

// runCommand gives the record to a shell line as data, never as part of the line.
func runCommand(ctx context.Context, t *Task) error {
	r, step, whole := t.run, t.step, t.whole()
	if fault := r.pipeline.UnreadableIn(step, whole.Get); fault != nil {
		return fault
	}
	command := process.Command{Args: []string{"sh", "-c", step.Run}, Dir: r.pipeline.Plan.WorkDir, Stdin: append(whole.JSON(), '\n')}
	if last := t.Item.Position.LastError; last != "" {
		whole.Set(pipeline.LastError, record.String(last))
	}
	variables, err := rowVariables(whole, step.Run)
	if err != nil {
		return err
	}
	for _, name := range step.PassEnv {
		if value, set := os.LookupEnv(name); set {
			variables[name] = value
		}
	}
	writable := ""
	if t.Space != nil {
		command.Dir, writable = t.Space.Dir, t.Space.Root
		for name, value := range t.Space.Env {
			variables[name] = value
		}
	}
	command.Env = process.EnvWithout(r.secrets, variables)
	if step.Sandbox {
		command.Env = process.BareEnv(variables)
	}
	if step.Sandbox && !r.NoSandbox {
		if writable == "" {
			if writable, err = os.MkdirTemp("", "tranche-"); err != nil {
				return stepFailed("%v", err)
			}
			defer os.RemoveAll(writable)
			command.Dir = writable
		}
		command.Sandbox = &process.Sandbox{Writable: writable, Hidden: r.hidden}
	}

	settings := r.batch.Settings
	allowed := settings.Timeout()
	if t.Item.Position.Failing == nil {
		allowed = min(allowed, agent.TimeLeft(settings, t.Item.Allowance.Time))
	}
	if err := t.beforeWrite(); err != nil {
		return err
	}
	timed, cancel := context.WithTimeout(ctx, allowed)
	defer cancel()
	result, err := process.Run(timed, command)
	secrets := r.passedSecrets()
	result.Stdout, result.Combined = secrets.Mask(result.Stdout), secrets.Mask(result.Combined)
	t.output = strings.TrimPrefix(printed(result), ":\n")
	switch {
	case err != nil && timed.Err() != nil && allowed < settings.Timeout():
		return agent.BudgetSpent(settings)
	case err != nil && timed.Err() != nil:
		return &job.Fault{Code: job.Timeout, Message: fmt.Sprintf("the command did not end within %s%s", allowed, printed(result))}
	case err != nil:
		return stepFailed("the command could not be started: %v", err)
	case result.ExitCode != 0:
		return stepFailed("the command exited with status %d%s", result.ExitCode, printed(result))
	case step.SaveAs != "" && result.StdoutCut:
		return stepFailed("the command printed more than the 1 MiB that save_as keeps; write it to a file instead")
	case step.SaveAs != "":
		t.added.Set(step.SaveAs, record.String(strings.TrimRight(strings.ToValidUTF8(result.Stdout, "\uFFFD"), "\r\n")))
	}
	return nil
}

// passedSecrets are the keys that any step or server is passed. From a file or an output, they would reach models and commits.
func (r *Run) passedSecrets() process.Secrets {
	var passed []string
	for _, step := range r.pipeline.All {
		passed = append(passed, step.PassEnv...)
	}
	for _, server := range r.Config.MCPServers {
		passed = append(passed, server.PassEnv...)
	}
	return process.SecretsOf(passed, r.secrets)
}

func printed(result process.Result) string {
	excerpt := process.NewExcerpt(maxErrorBytes)
	fmt.Fprint(excerpt, strings.TrimSpace(result.Combined))
	if output := excerpt.String(); output != "" {
		return ":\n" + output
	}
	return ""
}

// rowVariables leaves out a value that no variable can hold, unless the line needs it.
func rowVariables(fields record.Record, line string) (map[string]string, error) {
	variables, room := map[string]string{}, maxEnvironmentBytes
	for _, needed := range [...]bool{true, false} {
		for _, field := range fields {
			name, value := "ROW_"+notInName.ReplaceAllString(field.Name, "_"), field.Value.Text()
			if _, taken := variables[name]; mentions(line, name) != needed || taken && name != "ROW_"+field.Name {
				continue
			}
			if size := len(name) + len(value); size <= min(maxVariableBytes, room) && !strings.ContainsRune(value, 0) {
				variables[name], room = value, room-size
			} else if needed {
				return nil, stepFailed("$%s cannot hold this value, which has %s or a NUL; read the record from standard input instead", name, text.Count(len(value), "byte"))
			}
		}
	}
	return variables, nil
}

func mentions(line, name string) bool {
	for _, after := range strings.Split(line, name)[1:] {
		if after == "" || notInName.MatchString(after[:1]) {
			return true
		}
	}
	return false
}
