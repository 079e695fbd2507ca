package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/process"
	"github.com/tranche/tranche/model"
)

type shellCall struct{ Command string }

func shell(sandboxed bool) func(context.Context, *Env, shellCall) (string, error) {
	return func(ctx context.Context, env *Env, call shellCall) (string, error) {
		return runProgram(ctx, env, config.Command{Command: []string{"sh", "-c", call.Command}, Sandbox: sandboxed}, nil)
	}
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
