package tranche

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tranche/tranche/internal/tools/tool"
	"github.com/tranche/tranche/model"
)

// Tool is a Go function that a model may call. Make one with [NewTool].
type Tool struct {
	fn tool.Func
}

// NewTool returns a tool whose arguments are a struct, described to the model as
// by [SchemaOf] and validated before run is called. The model is shown what run
// returns, and is told of an error or a panic. A call that has finished is not
// made again when its task resumes, so run should not change the task's record.
func NewTool[A any](name, description string, run func(ctx context.Context, w Workspace, arguments A) (string, error)) Tool {
	return Tool{tool.Func{
		Tool: model.Tool{Name: name, Description: description, Parameters: json.RawMessage(SchemaOf[A]())},
		// Nothing is known of what it does, so its calls run in order and each is followed by a snapshot.
		Writes: true,
		Run: func(ctx context.Context, env *tool.Env, raw json.RawMessage) (string, error) {
			var arguments A
			if err := unmarshal(raw, &arguments); err != nil {
				return "", fmt.Errorf("bad arguments: %w", err)
			}
			return run(ctx, Workspace{Dir: env.Dir, Env: env.Vars}, arguments)
		},
	}}
}
