package pipeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
)

// Labelling turns the answers of a job with agree into labels, one for each field, and back.
type Labelling struct {
	fields []string
	schema *schema.Schema
	// First is the job's prompt as the first model is asked it, or nil.
	First *Prompt
}

// compileAgreement refuses a job whose answers cannot be guessed or compared.
func (p *Pipeline) compileAgreement(columns []string) (err error) {
	plan := p.Plan
	if plan.Agree == nil {
		return nil
	}
	refuse := func(format string, args ...any) error { return document.Faultf("agree", format, args...) }
	switch {
	case plan.Kind != job.Table:
		return refuse("needs a table to learn from, and not a list of prompts")
	case !p.Single:
		return refuse("works on one prompt, and not on steps; run the step that classifies as a job of its own")
	case len(plan.AllowedTools) > 0 || plan.Workspace != nil || plan.Repo != nil:
		return refuse("works on a prompt without tools or a workspace, since a guess would skip their work")
	case len(plan.Attachments) > 0 && plan.First == "":
		return refuse("its classifier reads text, and not attachments; name a cheaper model that sees them with `--first`")
	}
	fields, _ := schema.Fields(plan.OutputSchema)
	if len(fields) == 0 {
		return refuse("needs answers that can be compared, and free text cannot; give choices or booleans, as in `--schema 'label: a|b|c'`")
	}
	own := p.Steps[0].Prompt
	l := &Labelling{schema: own.Schema}
	for _, field := range fields {
		if !slices.ContainsFunc(own.Closed, func(closed schema.Closed) bool { return closed.Name == field.Name }) {
			return refuse("needs every field to be a choice or a boolean, and %q is neither; list its choices, or leave it out", field.Name)
		}
		l.fields = append(l.fields, field.Name)
	}
	if p.Labelling = l; plan.First != "" {
		ask := plan.Ask
		// Votes are then the cheap model's way to a confidence, and packs the dear model's way to save.
		ask.Model, ask.Confidence, ask.Pack, own.Votes = plan.First, ask.Votes <= 1, 0, 0
		l.First, err = NewPrompt(ask, columns, false)
	}
	return err
}

// Labels gives each field's value as JSON, spelt one way, or "" where it is left out.
func (l *Labelling) Labels(answer []byte) []string {
	fields, labels := record.Parse(answer), make([]string, len(l.fields))
	for i, name := range l.fields {
		value, _ := fields.Get(name)
		if value != "" && value[0] == '"' {
			value = record.String(value.Text())
		}
		labels[i] = string(value)
	}
	return labels
}

// Answer undoes Labels.
func (l *Labelling) Answer(labels []string) []byte {
	var answer record.Record
	for i, label := range labels {
		if label != "" {
			answer.Set(l.fields[i], record.Value(label))
		}
	}
	return answer.JSON()
}

// Accepts says whether labels go together, which a schema may forbid.
func (l *Labelling) Accepts(labels []string) bool {
	_, mismatch := l.schema.Check(string(l.Answer(labels)))
	return mismatch == nil
}

// Name words a label of the field with this index.
func (l *Labelling) Name(field int, label string) (fieldName, labelName string) {
	return l.fields[field], cmp.Or(record.Value(label).Text(), "(none)")
}

// Confidence gives every field that of its row.
func (l *Labelling) Confidence(sure float64) job.Confidence {
	confidence := make(job.Confidence, len(l.fields))
	for _, name := range l.fields {
		// An estimate is never a certainty.
		confidence[name] = min(math.Round(sure*1000)/1000, 0.999)
	}
	return confidence
}

// LeastConfidence is the lowest of an answer's. known is false if a field has none.
func (l *Labelling) LeastConfidence(confidence job.Confidence) (least float64, known bool) {
	least = 1
	for _, name := range l.fields {
		sure, found := confidence[name]
		if !found {
			return 0, false
		}
		least = min(least, sure)
	}
	return least, true
}
