package preflight

import (
	"context"
	"fmt"
	"os"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/tool"
)

// Permissions is what a job may do besides calling its models.
type Permissions struct {
	Tools    []ToolPermission    `json:"tools"`
	Commands []CommandPermission `json:"commands"`
	// Workspace describes where tools and commands work, or is "" if nowhere.
	Workspace      string `json:"workspace"`
	CrossRowMemory bool   `json:"cross_row_memory"`
}

// ToolPermission is what the policy makes of one step's tool.
type ToolPermission struct {
	Step string `json:"step"`
	tool.Permission
}

// CommandPermission is a step's shell line.
type CommandPermission struct {
	Step    string `json:"step"`
	Run     string `json:"run"`
	Sandbox bool   `json:"sandbox"`
	// PassEnv names the variables that it is passed.
	PassEnv []string `json:"pass_env"`
}

func (s *Service) reviewPermissions(_ context.Context, p *Preflight) error {
	plan := p.pipeline.Plan
	p.Permissions = Permissions{Tools: []ToolPermission{}, Commands: []CommandPermission{}, Workspace: describeWorkspace(plan), CrossRowMemory: plan.CrossRowMemory}
	for _, step := range p.pipeline.All {
		if step.Kind == job.RunStep {
			sandboxed := step.Sandbox && !s.NoSandbox
			if err := tool.CheckRunStep(step.Name, sandboxed); err != nil {
				return err
			}
			p.Permissions.Commands = append(p.Permissions.Commands, CommandPermission{step.Name, step.Run, sandboxed, append([]string{}, step.PassEnv...)})
			for _, name := range step.PassEnv {
				if _, set := os.LookupEnv(name); !set {
					p.warn("step %q is to be passed %s, which is not set here", step.Name, name)
				}
			}
		}
		if step.Kind != job.PromptStep {
			continue
		}
		permissions, err := tool.Review(s.Config, p.pipeline.Scope(step.Prompt, s.NoSandbox))
		if err != nil {
			return err
		}
		for _, permission := range permissions {
			p.Permissions.Tools = append(p.Permissions.Tools, ToolPermission{step.Name, permission})
		}
	}
	if slots := min(int64(p.pipeline.Slots(s.Config, p.Settings)), p.Rows); slots > 1 && p.pipeline.Access() == tool.Shared && (p.pipeline.Writes(s.Config) || plan.Kind.Rules().Sequential) {
		p.warn("%s at once share the bound workspace %s and can interfere with one another; set init_mode: copy to give each its own",
			text.Count(slots, "item"), plan.Workspace.SourceRoot)
	}
	return nil
}

func describeWorkspace(plan *job.Plan) string {
	switch {
	case plan.Repo != nil:
		return fmt.Sprintf("a branch for each item from %.12s, in %s of %s", plan.Repo.InitialRevision,
			text.Count(max(len(plan.Repo.WorktreeEnvs), 1), "worktree"), plan.Repo.Dir)
	case plan.Workspace == nil:
		return ""
	case plan.Workspace.InitMode == job.Copy:
		return "a copy of " + plan.Workspace.SourceRoot + " for each item"
	}
	return plan.Workspace.SourceRoot + ", shared by all items"
}
