package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/config"
	"github.com/tranche/tranche/internal/process"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

var (
	placeholder     = regexp.MustCompile(`\{[^{}]+\}`)
	shellName       = regexp.MustCompile(`^(ba|da|k|z|fi)?sh(\.exe)?$`)
	scriptFlag      = regexp.MustCompile(`^-[a-zA-Z]*c[a-zA-Z]*$`)
	optionWithValue = regexp.MustCompile(`^([-+][a-zA-Z]*[oO]|--rcfile|--init-file)$`)
)

type shellCall struct{ Command string }

func shell(sandboxed bool) func(context.Context, *Env, shellCall) (string, error) {
	return func(ctx context.Context, env *Env, call shellCall) (string, error) {
		return runProgram(ctx, env, config.Command{Command: []string{"sh", "-c", call.Command}, Sandbox: sandboxed}, nil)
	}
}

// template is a declared command line. Only braces around a parameter's name
// are a placeholder.
type template struct {
	words      []string
	parameters map[string]json.RawMessage
}

func declared(name string, command config.Command, noSandbox bool) (local, error) {
	var parameters struct{ Properties map[string]json.RawMessage }
	_ = json.Unmarshal(command.Parameters, &parameters) // Compiling it reports a bad schema.
	line := template{command.Command, parameters.Properties}
	if err := cmp.Or(checkName(name), line.check()); err != nil {
		return local{}, fmt.Errorf("tools.%s in the configuration: %w", name, err)
	}
	command.Sandbox = command.Sandbox && !noSandbox
	run := func(ctx context.Context, env *Env, arguments json.RawMessage) (string, error) {
		filled := command
		var err error
		if filled.Command, err = line.fill(arguments); err != nil {
			return "", err
		}
		return runProgram(ctx, env, filled, arguments)
	}
	definition := model.Tool{Name: name, Description: cmp.Or(command.Description, "Run "+name+"."), Parameters: command.Parameters}
	return local{Func{definition, true, run}, runsProgram, text.Line(strings.Join(command.Command, " "), 80), command.Sandbox}, nil
}

func (t template) isPlaceholder(braced string) bool {
	return t.parameters[braced[1:len(braced)-1]] != nil
}

func (t template) check() error {
	if len(t.words) == 0 {
		return errors.New("command is empty")
	}
	if t.takesValue(t.words[0]) {
		return errors.New("the program itself may not be a placeholder")
	}
	for i, word := range t.words {
		if shellName.MatchString(filepath.Base(word)) && t.takesValue(inlineScript(t.words[i+1:])) {
			return errors.New(`a placeholder in a shell script would run a model's text; pass it as a word of its own, as in [sh, -c, 'wc "$1"', sh, "{path}"]`)
		}
	}
	return nil
}

func (t template) takesValue(word string) bool {
	return slices.ContainsFunc(placeholder.FindAllString(word, -1), t.isPlaceholder)
}

// inlineScript returns the script among a shell's arguments: the first that is
// no option, if -c came before it.
func inlineScript(arguments []string) string {
	inline := false
	for i, word := range arguments {
		isOption := strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+") || i > 0 && optionWithValue.MatchString(arguments[i-1])
		if inline = inline || scriptFlag.MatchString(word); inline && !isOption {
			return word
		}
		if !isOption {
			break
		}
	}
	return ""
}

// fill leaves out a word whose argument is absent or null.
func (t template) fill(arguments json.RawMessage) ([]string, error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(arguments, &values); err != nil {
		return nil, errors.New("bad arguments: they must be a JSON object")
	}
	var words []string
	optionsEnded := false
	for i, word := range t.words {
		absent := false
		filled := placeholder.ReplaceAllStringFunc(word, func(braced string) string {
			if !t.isPlaceholder(braced) {
				return braced
			}
			raw := values[braced[1:len(braced)-1]]
			absent = absent || raw == nil || string(raw) == "null"
			value := string(raw)
			_ = json.Unmarshal(raw, &value) // What is not a string stays JSON.
			return value
		})
		if absent {
			continue
		}
		if strings.HasPrefix(filled, "-") && !strings.HasPrefix(word, "-") && !optionsEnded {
			return nil, refuse("the value for %s may not start with a dash, which would make it an option", word)
		}
		// After a word that was left out, an option could take "--" as its value.
		optionsEnded = optionsEnded || word == "--" && len(words) == i
		words = append(words, filled)
	}
	return words, nil
}

func runProgram(ctx context.Context, env *Env, program config.Command, stdin []byte) (string, error) {
	vars := map[string]string{}
	maps.Copy(vars, env.Vars)
	maps.Copy(vars, program.Env)
	command := process.Command{
		Args: program.Command, Dir: env.Dir, Env: process.BareEnv(vars), Stdin: stdin, MaxOutput: maxOutput, MergeStderr: true,
	}
	if command.Dir == "" {
		empty, err := os.MkdirTemp("", "tranche-tool-")
		if err != nil {
			return "", err
		}
		defer os.RemoveAll(empty)
		command.Dir = empty
	}
	if program.Sandbox {
		command.Sandbox = &process.Sandbox{Writable: cmp.Or(env.Root, command.Dir), Hidden: env.Hidden}
	}
	if program.TimeoutSeconds > 0 {
		const longest = 1e9
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(min(program.TimeoutSeconds, longest)*float64(time.Second)))
		defer cancel()
	}
	result, err := process.Run(ctx, command)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("the command timed out and was ended")
	} else if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("exit status %d", result.ExitCode)
	}
	return result.Combined, err
}
