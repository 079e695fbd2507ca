// Package tool holds the tools that models call, and the policy that every call
// must pass.
package tool

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tranche/tranche/internal/tools/process"
	"github.com/tranche/tranche/model"
)

// maxOutput is about how many bytes of one call's output a model is shown.
const maxOutput = 16_000

// Access is the kind of workspace that an item has.
type Access int

// The kinds of workspace.
const (
	NoWorkspace Access = iota
	// Shared is a bound folder.
	Shared
	// Private is a copy or a worktree.
	Private
)

// Scope is what one step's model may do.
type Scope struct {
	Allowed, Approved []string
	Access            Access
	NoSandbox         bool
}

// Env is the item that a call works for.
type Env struct {
	// Dir is the workspace. If it is "", each program gets an empty folder.
	Dir string
	// Root is the worktree's top when Dir is a folder below it.
	Root   string
	Vars   map[string]string
	Hidden []string
	// Secrets are masked in every result.
	Secrets process.Secrets
	// OutputDir is the item's agent_outputs, which is made on first use.
	OutputDir string
	Memory    Memory
	// Status answers git_status.
	Status func(context.Context) (string, error)
}

// Memory is where remember and recall keep their values.
type Memory interface {
	Remember(ctx context.Context, key, value string) error
	Recall(ctx context.Context, key string) (value string, found bool, err error)
}

// Func is a tool written in Go. Its arguments have passed its schema, and a
// panic in it is that call's error.
type Func struct {
	model.Tool
	// Writes says that a call may change something that other calls read.
	Writes bool
	Run    runner
}

type runner = func(ctx context.Context, env *Env, arguments json.RawMessage) (string, error)

// Result is what the model is told of a call.
type Result struct {
	Text    string
	IsError bool
	// Refused marks an error that is the policy's decision.
	Refused bool
}

// refusal is an error that is the policy's decision.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// decoded adapts a tool that takes its arguments as a struct.
func decoded[T any](run func(context.Context, *Env, T) (string, error)) runner {
	return func(ctx context.Context, env *Env, raw json.RawMessage) (string, error) {
		var arguments T
		if err := json.Unmarshal(raw, &arguments); err != nil {
			return "", fmt.Errorf("bad arguments: %w", err)
		}
		return run(ctx, env, arguments)
	}
}
