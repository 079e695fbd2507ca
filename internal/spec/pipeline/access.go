package pipeline

import (
	"slices"

	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/tool"
)

// heavySlots is how many items run at once, unless told otherwise, when each
// has a copy of a folder or starts programs.
const heavySlots = 16

// Access is the kind of workspace that items have.
func (p *Pipeline) Access() tool.Access {
	switch space := p.Plan.Workspace; {
	case p.Plan.Repo != nil || space != nil && space.InitMode == job.Copy:
		return tool.Private
	case space != nil:
		return tool.Shared
	}
	return tool.NoWorkspace
}

// Scope is what the model of one prompt may do.
func (p *Pipeline) Scope(prompt *Prompt, noSandbox bool) tool.Scope {
	return tool.Scope{Allowed: prompt.AllowedTools, Approved: prompt.ApprovedTools, Access: p.Access(), NoSandbox: noSandbox}
}

// UsesTools says whether any prompt allows a tool.
func (p *Pipeline) UsesTools() bool {
	return slices.ContainsFunc(p.Prompts, func(step *Step) bool { return len(step.Prompt.AllowedTools) > 0 })
}

// KeepsRunFolders says whether each item gets a folder with its outputs and its whole record.
func (p *Pipeline) KeepsRunFolders() bool { return p.Plan.Kind.Rules().Sequential || p.UsesTools() }

// Writes says whether items may change files or start programs.
func (p *Pipeline) Writes(cfg *config.Config) bool {
	return p.Has(job.CodeStep) || p.Has(job.RunStep) || slices.ContainsFunc(p.Prompts, func(step *Step) bool {
		return tool.WritesWorkspace(cfg, p.Scope(step.Prompt, true))
	})
}

// Slots is how many items may be worked on at once.
func (p *Pipeline) Slots(cfg *config.Config, settings job.Settings) int {
	switch {
	case p.Plan.Repo != nil:
		return min(max(len(p.Plan.Repo.WorktreeEnvs), 1), settings.CallLimit())
	case settings.Concurrency != nil:
		return *settings.Concurrency
	case p.Access() == tool.Shared && p.Writes(cfg):
		return 1
	case p.Access() == tool.Private || p.Writes(cfg):
		return heavySlots
	}
	return job.MaxAdaptiveConcurrency
}
