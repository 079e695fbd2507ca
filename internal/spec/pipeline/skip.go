package pipeline

import (
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
)

// findSubjects notes which prompts are about the row, and which steps give later prompts something to ask about.
func (p *Pipeline) findSubjects(columns []string) {
	known := slices.Clone(columns)
	for i, step := range p.Steps {
		if prompt := step.Prompt; prompt != nil {
			uses := slices.Concat(prompt.Template.Uses(), prompt.Attach)
			isUsed := func(name string) bool { return slices.Contains(uses, name) }
			step.hasSubject = slices.ContainsFunc(known, isUsed)
			for _, earlier := range p.Steps[:i] {
				earlier.feedsPrompt = earlier.feedsPrompt || slices.ContainsFunc(FieldsOf(earlier.Step), isUsed)
			}
		}
		known = append(known, FieldsOf(step.Step)...)
	}
}

// HasNothingToAsk says whether a prompt step's placeholders are all null or blank, and it attaches no file.
// A prompt that names no column and no field of an earlier step asks the same of every row, and is always sent.
func (s *Step) HasNothingToAsk(lookup Lookup) bool {
	if !s.hasSubject || s.Prompt.Unreadable(lookup) != nil {
		return false
	}
	for _, name := range s.Prompt.Template.Uses() {
		if value, found := lookup(name); !found || !IsBlank(value) {
			return false
		}
	}
	if content, _ := lookup("text"); s.Prompt.folder.sendsTextOnly(lookup) && !IsBlank(content) {
		return false
	}
	attached, fault := s.Prompt.Attached(lookup)
	return fault == nil && attached.Files == nil
}

// Skips says whether a row is skipped whole: no step would run for it, or its first
// prompt has nothing to ask and nor has any other. That shows in the row alone.
func (p *Pipeline) Skips(row record.Record) bool {
	return p.SkipsFrom(0, func(name string) (record.Value, bool) { return p.Value(name, row, nil) })
}

// SkipsFrom is Skips for the steps from this index on.
func (p *Pipeline) SkipsFrom(index int, lookup Lookup) bool {
	// Once blank is set the row is known to lack what the job is for, and what would have followed is left out too.
	blank, checked := false, false
	for _, step := range p.Steps[index:] {
		if step.Condition != nil && !blank {
			holds, err := step.Condition.Holds(lookup)
			if err != nil || slices.Contains(step.Condition.Uses(), GitDiff) || p.Unreadable(lookup, step.Condition.Uses()) != nil {
				return false
			}
			if !holds {
				continue
			}
		}
		switch {
		case step.HasNothingToAsk(lookup):
			blank = blank || step.Condition == nil
		case step.Assertion != nil:
			checked = true
		case !blank || step.hasSubject || step.feedsPrompt:
			return false
		}
	}
	return blank || !checked
}

// SkipsNone says whether it is plain, with no look at the rows, that none is skipped. filled names the columns that are never blank.
func (p *Pipeline) SkipsNone(filled []string) bool {
	first := p.Steps[0]
	if first.Condition != nil || first.Assertion != nil {
		return false
	}
	return !first.hasSubject || slices.ContainsFunc(first.Prompt.Template.Uses(), func(name string) bool { return slices.Contains(filled, name) })
}

// IsBlank says whether a value is null, or text with nothing but white space.
func IsBlank(value record.Value) bool {
	return value == record.Null || strings.HasPrefix(string(value), `"`) && strings.TrimSpace(value.Text()) == ""
}
