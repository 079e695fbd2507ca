package pipeline

import (
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/job"
)

// CompileJob is Compile for a job that is not stored yet. It also refuses a placeholder that lacks a brace.
func CompileJob(plan *job.Plan, d *ledger.Dataset) (*Pipeline, error) {
	p, err := compileOver(plan, d)
	if err != nil {
		return nil, err
	}
	for _, step := range p.All {
		switch {
		case step.Prompt != nil && step.Prompt.Template.Broken() != nil:
			err = document.Under("prompt_template", step.Prompt.Template.Broken())
		case step.CommitMessage != nil && step.CommitMessage.Broken() != nil:
			err = document.Under("commit", step.CommitMessage.Broken())
		default:
			continue
		}
		if !p.Single {
			err = p.blame(step, err)
		}
		return nil, problem.New(problem.InvalidJob, "%w", err)
	}
	return p, nil
}

func compileOver(plan *job.Plan, d *ledger.Dataset) (*Pipeline, error) {
	p, err := Compile(plan, d.ColumnNames())
	if err != nil {
		return nil, err
	}
	for _, step := range p.All {
		if prompt := step.Prompt; prompt != nil && d.Format == "folder" && len(prompt.Attach) == 0 {
			prompt.needsFileText = slices.Contains(prompt.Template.Uses(), "text")
		}
	}
	return p, nil
}

// unreadable is the fault of a folder's file whose text the prompt needs, and which has none.
func (p *Prompt) unreadable(lookup Lookup) *job.Fault {
	if !p.needsFileText {
		return nil
	}
	if content, _ := lookup("text"); content != record.Null {
		return nil
	}
	return &job.Fault{Code: job.InvalidRow, Message: "the file cannot be read as text; send it with --attach path or, if it is text that is not UTF-8, name its encoding with --encoding"}
}
