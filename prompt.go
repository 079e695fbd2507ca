package tranche

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/tool"
	"github.com/tranche/tranche/model"
)

// Prompt is what a model is asked. It has either a Template or a Text.
type Prompt struct {
	// Template is filled in from the record. {name} inserts the field with that JSON
	// name as JSON, which the model is told not to trust, and %{name} inserts it
	// verbatim. {last_error} is [Step.LastError] and {git_diff} is [Git.Diff].
	Template string
	// Text is sent as it is. Use it for a prompt that has been built from a
	// record's values, whose braces must not be taken for placeholders.
	Text   string
	System string
	// Cached are long texts that all tasks share, for the provider to cache.
	Cached []string

	// Schema describes the answer: a JSON Schema, which [SchemaOf] derives from a
	// type, or shorthand such as "label: bug|other, score: int". Without one the answer is text.
	Schema string
	// SaveAs names the field in which an agent step saves the whole answer.
	SaveAs string

	// Tools names built-in tools, such as "read_file" and "edit_file". Funcs are tools written in Go.
	Tools []string
	Funcs []Tool

	// Model names one of [Config.Models]. The default is [Config.Model].
	Model  string
	Params model.Params
}

func (p *Prompt) funcs() (funcs []tool.Func) {
	for _, t := range p.Funcs {
		funcs = append(funcs, t.fn)
	}
	return funcs
}

// compile checks a prompt whose template may name these fields of the record.
func (b *Batch[R]) compile(p Prompt, fields []string) (*pipeline.Prompt, error) {
	if (strings.TrimSpace(p.Template) == "") == (strings.TrimSpace(p.Text) == "") {
		return nil, errors.New("the prompt needs a Template or a Text, and not both; if it comes from LoadPrompts, check its name")
	}
	ask := job.Ask{
		Model: cmp.Or(p.Model, defaultModel), Params: p.Params, SystemPrompt: p.System, CachedPrompts: p.Cached,
		PromptTemplate: p.Template, AllowedTools: p.Tools, ApprovedTools: b.config.ApprovedTools,
	}
	_, err := b.targets.resolve(ask.Model)
	if err = cmp.Or(err, job.ValidateParams(p.Params)); err != nil {
		return nil, err
	}
	compiled, err := pipeline.NewPrompt(ask, slices.Concat(fields, []string{pipeline.LastError, pipeline.GitDiff}), true)
	if err == nil {
		err = compiled.Template.Broken()
	}
	if err != nil || p.Schema == "" {
		return compiled, err
	}
	answer, err := b.schemas.compile(p.Schema)
	compiled.Schema, compiled.SentSchema = answer.judge, answer.sent
	return compiled, err
}

// checkPrompt finds what would fail an agent step for every record.
func (b *Batch[R]) checkPrompt(ctx context.Context, p Prompt) error {
	if b.fields == nil && p.Template != "" {
		// Only a record can tell which names it has.
		p.Template, p.Text = "", p.Text+p.Template
	}
	compiled, err := b.compile(p, namesOf(b.fields))
	if err != nil {
		return err
	}
	if _, err := b.savedFields(p); err != nil {
		return err
	}
	box := tool.NewBox(b.host.Config)
	defer box.Close()
	_, err = box.Set(ctx, (&pipeline.Pipeline{Plan: b.plan}).Scope(compiled, b.config.NoSandbox), p.funcs()...)
	return err
}

// savedFields names the record's fields that an agent step's answer replaces.
func (b *Batch[R]) savedFields(p Prompt) (names []string, err error) {
	switch {
	case p.SaveAs != "":
		names = []string{p.SaveAs}
	case p.Schema != "":
		answer, err := b.schemas.compile(p.Schema)
		if err != nil {
			return nil, err
		}
		if answer.fields == nil {
			return nil, errors.New("the schema has no fields to save; describe an object, or set SaveAs")
		}
		for _, field := range answer.fields {
			names = append(names, field.Name)
		}
	}
	for i, name := range names {
		var found bool
		if names[i], found = b.fieldName(name); !found {
			return nil, fmt.Errorf("%v has no field %q to save the answer in; %s", reflect.TypeFor[R](), name, text.Suggest(name, namesOf(b.fields)))
		}
	}
	return names, nil
}

// fieldName spells a name as the record's type does, in whatever letter case it is given.
func (b *Batch[R]) fieldName(name string) (string, bool) {
	if b.fields == nil {
		return name, true
	}
	return record.FindName(namesOf(b.fields), name)
}
