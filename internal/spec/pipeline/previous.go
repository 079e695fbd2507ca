package pipeline

import (
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/confine"
	"github.com/tranche/tranche/internal/tools/tool"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// FileChanged is the fault of a row whose text is no longer its file's.
var FileChanged = job.Fault{Code: job.InvalidRow, Message: "the file has changed since the batch read it, and was left alone; once the batch has ended, run the job again, without --retry-failed, to take the new text"}

// MayWrite says whether a step runs a command or has tools.
func (s *Step) MayWrite() bool {
	return s.Kind == job.RunStep || s.Prompt != nil && len(s.Prompt.AllowedTools) > 0
}

// WritesInPlace says whether items may change the user's own files, and not copies.
func (p *Pipeline) WritesInPlace(cfg *config.Config) bool {
	if p.Access() == tool.NoWorkspace {
		return p.Has(job.RunStep) || p.overFolder && p.Writes(cfg)
	}
	return p.Access() == tool.Shared && p.Writes(cfg)
}

// EditsSource says whether items may change the folder whose files are their rows.
func (p *Pipeline) EditsSource(cfg *config.Config) bool {
	return p.overFolder && !p.inPieces && p.WritesInPlace(cfg) && (p.Plan.Workspace == nil || confine.Overlap(p.Plan.Workspace.SourceRoot, p.Plan.Source))
}

// Edits returns the record of what a batch of this job did to its folder, or nil if the job cannot write there.
func (p *Pipeline) Edits(store Ledger, cfg *config.Config, b *ledger.Batch) *workspace.Edits {
	if !p.EditsSource(cfg) || store.Folder() == "" && !b.IsAtHome() {
		return nil
	}
	edits := &workspace.Edits{Dir: p.Plan.Source, Options: Workspace(store, cfg, b, p.Plan), Created: b.CreatedAt, Worked: b.WorkedAt}
	if b.WorkedAt.IsZero() {
		edits.Worked = b.UpdatedAt
	}
	return edits
}

// FileOf returns the path in a folder's row, and the digest of its text if that is the file's content, or else "".
func FileOf(row record.Record) (path, digest string) {
	name, _ := row.Get("path")
	_, extracted := row.Get(job.FormatColumn)
	if text, found := row.Get("text"); found && text != record.Null && !extracted {
		digest = workspace.TextDigest(text.Text())
	}
	return name.Text(), digest
}

// FailsAlike says whether nothing but a row's own values decides how it ends: no files, tools or commands.
func (p *Pipeline) FailsAlike() bool {
	return !slices.ContainsFunc(p.All, func(step *Step) bool { return step.MayWrite() || step.Prompt != nil && step.Prompt.Attach != nil })
}
