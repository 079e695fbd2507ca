package pipeline

import (
	"regexp"
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/expression"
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
	p.overFolder = d.Format == "folder"
	p.inPieces = slices.Contains(d.ColumnNames(), job.PieceEndColumn)
	for _, step := range p.Prompts {
		prompt := step.Prompt
		if p.overFolder {
			prompt.folder = &folderUse{
				plan: plan, usesText: slices.Contains(prompt.Template.Uses(), "text"), attachesOwn: slices.Contains(prompt.Attach, "path"),
				inPieces: p.inPieces, anyUnreadable: slices.Contains(d.ColumnNames(), job.UnreadableColumn),
			}
		}
		p.attaches = p.attaches || len(prompt.Attach) > 0
	}
	return p, nil
}

// textInCommand matches the variable, and how jq and scripts pick the field from standard input.
var textInCommand = regexp.MustCompile(`ROW_text\b|[\s'"(]\.text\b|\[\\?["']text\\?["']\]`)

// UsesText says whether a step names the text of a folder's file.
func (s *Step) UsesText() bool {
	return s.takesText() || asksOfText(s.Condition) || asksOfText(s.Assertion)
}

func (s *Step) takesText() bool {
	template := s.CommitMessage
	if s.Prompt != nil {
		template = s.Prompt.Template
	}
	return template != nil && slices.Contains(template.Uses(), "text") || textInCommand.MatchString(s.Run)
}

func asksOfText(e *expression.Expression) bool { return e != nil && slices.Contains(e.Uses(), "text") }

// Unreadable is the fault of a folder's file that has no text, where these names are used.
// A job that attaches its files has another way to read them, so its conditions may ask.
func (p *Pipeline) Unreadable(lookup Lookup, uses []string) *job.Fault {
	if !p.overFolder || p.attaches || !slices.Contains(uses, "text") {
		return nil
	}
	return textless(lookup)
}

// UnreadableIn is Unreadable for a command, which no attachment gives the text.
func (p *Pipeline) UnreadableIn(step *Step, lookup Lookup) *job.Fault {
	if !p.overFolder || !step.takesText() {
		return nil
	}
	return textless(lookup)
}

// CannotRead says whether a row is a file that fails the first step, a prompt, before any call.
func (p *Pipeline) CannotRead(row record.Record) bool {
	first := p.Steps[0]
	return first.Condition == nil && first.Prompt != nil && first.Prompt.Unreadable(row.Get) != nil
}

func textless(lookup Lookup) *job.Fault {
	if content, _ := lookup("text"); content != record.Null {
		return nil
	}
	if cause := textOf(lookup, job.UnreadableColumn); cause != "" {
		return &job.Fault{Code: job.InvalidRow, Message: "the file is " + cause}
	}
	return &job.Fault{Code: job.InvalidRow, Message: "the file cannot be read as text; send it with --attach path or, if it is text that is not UTF-8, name its encoding with --encoding"}
}
