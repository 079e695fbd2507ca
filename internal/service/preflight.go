package service

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/config"
	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/pipeline"
	"github.com/tranche/tranche/internal/price"
	"github.com/tranche/tranche/internal/prompt"
	"github.com/tranche/tranche/internal/record"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/workspace"
)

const samplePromptRows = 3

// Preflight is all that can be known of a job without calling a model.
type Preflight struct {
	BatchID string `json:"batch_id"`
	// Existing is the batch that the job would go on with, if there is one.
	Existing         *job.Batch     `json:"existing_batch"`
	DatasetVersionID string         `json:"dataset_version_id"`
	Rows             int64          `json:"rows"`
	Dataset          *Dataset       `json:"-"`
	Models           []Model        `json:"models"`
	SamplePrompts    []SamplePrompt `json:"sample_prompts"`
	// Errors are faults of single rows, which will fail without a call.
	Errors      []job.RowError `json:"errors"`
	Warnings    []string       `json:"warnings"`
	Permissions Permissions    `json:"permissions"`
	Settings    job.Settings   `json:"settings"`
	Reuse       Reuse          `json:"reuse"`
	Forecast    *job.Forecast  `json:"forecast"`
	BudgetFit   BudgetFit      `json:"budget_fit"`
	// Delivery is nil for live calls.
	Delivery *Delivery `json:"delivery"`

	request  Request
	pipeline *pipeline.Pipeline
	targets  map[string]*config.Target
	batch    *ledger.Batch
	// attached is the mean number of tokens that a row's attachments may add.
	attached int64
}

// Model is one that a job calls.
type Model struct {
	// Profile is the name that the job uses for it.
	Profile string       `json:"profile"`
	Name    string       `json:"name"`
	Address string       `json:"address"`
	Price   *price.Rates `json:"price"`
	Demo    bool         `json:"demo"`
}

// SamplePrompt is a prompt as it will be sent for one row.
type SamplePrompt struct {
	Row         int64    `json:"row"`
	Step        string   `json:"step"`
	System      string   `json:"system"`
	Prompt      string   `json:"prompt"`
	Attachments []string `json:"attachments,omitempty"`
}

// BudgetFit says whether the forecast fits each budget.
type BudgetFit struct {
	Item   bool `json:"item"`
	Global bool `json:"global"`
}

// Preflight imports a job's data and checks the job against it.
func (s *Service) Preflight(ctx context.Context, request Request) (*Preflight, error) {
	plan, targets, err := s.plan(ctx, request)
	if err != nil {
		return nil, err
	}
	p := &Preflight{request: request, targets: targets, Models: []Model{}, SamplePrompts: []SamplePrompt{}}
	if err := workspace.Check(ctx, workspace.Options{Workspace: plan.Workspace, Repo: plan.Repo}); err != nil {
		return nil, err
	}
	if p.Dataset, err = s.datasetOf(ctx, request, plan); err != nil {
		return nil, err
	}
	p.DatasetVersionID, p.Rows, p.Errors, p.Warnings = p.Dataset.VersionID, p.Dataset.Rows, append([]job.RowError{}, p.Dataset.Errors...), p.Dataset.Warnings
	if p.pipeline, err = pipeline.Compile(plan, p.Dataset.ColumnNames()); err != nil {
		return nil, request.Job.Locate(err)
	}
	for _, stage := range []func(context.Context, *Preflight) error{
		s.checkAttachments, s.findBatch, s.checkSettings, s.reviewPermissions, s.samplePrompts, s.countReuse, s.forecastJob,
	} {
		if err := stage(ctx, p); err != nil {
			return nil, err
		}
	}
	p.noteMissingValues()
	p.noteFixedText()
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		target := targets[name]
		p.Models = append(p.Models, Model{Profile: name, Name: target.Traits.Name, Address: target.Traits.Address, Price: target.Rates, Demo: target.Demo})
	}
	return p, nil
}

func (p *Preflight) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (s *Service) checkSettings(_ context.Context, p *Preflight) error {
	var base job.Settings
	if p.batch != nil {
		base = p.batch.Settings
	} else if p.pipeline.Plan.Kind == job.PromptList {
		base = job.Settings{Concurrency: new(1), ContinueOnError: new(false)}
	}
	// A copy, since the batch is launched with what is implied here.
	p.request.Job = new(*p.request.Job)
	s.implyDelivery(p.pipeline.Plan, &p.request.Job.Settings, base)
	p.Settings = p.request.Job.Over(base)
	if err := s.validateSettings(p.pipeline, p.Settings); err != nil {
		return err
	}
	return p.Settings.FixDeadline(time.Now())
}

// validateSettings checks run settings against the models that a batch calls.
func (s *Service) validateSettings(p *pipeline.Pipeline, settings job.Settings) error {
	if err := settings.Validate(); err != nil {
		return invalidJob(err)
	}
	for _, name := range profilesOf(p.Plan, settings) {
		target, err := s.Resolve(name)
		if err != nil && name == settings.Fallback() {
			return fmt.Errorf("fallback_profile: %w", err)
		}
		// A host with another configuration may know a profile that this one does not.
		if err == nil {
			if err := job.CheckPriced(name, target.Rates != nil, settings, s.Config.ProjectBudget); err != nil {
				return err
			}
		}
	}
	return s.checkDelivery(p.Plan, settings)
}

func profilesOf(plan *job.Plan, settings job.Settings) []string {
	names := slices.Sorted(maps.Keys(plan.Models))
	if fallback := settings.Fallback(); fallback != "" {
		names = append(names, fallback)
	}
	return names
}

// checkKeys opens each model, which fails for one whose key is missing.
func (s *Service) checkKeys(ctx context.Context, plan *job.Plan, settings job.Settings) error {
	for _, name := range profilesOf(plan, settings) {
		target, err := s.Resolve(name)
		if err == nil {
			_, err = target.Open(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CheckKeys says whether this process has the keys that the job needs, if it has work left.
func (s *Service) CheckKeys(ctx context.Context, p *Preflight) error {
	if b := p.batch; b != nil && b.Counts.Unfinished() == 0 && (!p.request.RetryFailed || b.Counts.Succeeded == b.Counts.Total) {
		return nil
	}
	return s.checkKeys(ctx, p.pipeline.Plan, p.Settings)
}

func (s *Service) samplePrompts(ctx context.Context, p *Preflight) error {
	sampled := 0
	for row, err := range s.Store.Rows(ctx, p.Dataset.Dataset, 0) {
		if err != nil || sampled == samplePromptRows || row.Number > 1000 {
			return err
		}
		fields, before := record.Parse(row.Data), len(p.SamplePrompts)
		for _, step := range p.pipeline.Steps {
			if step.Prompt == nil || row.Invalid != "" {
				continue
			}
			question, fault := step.Prompt.Fill(func(name string) (record.Value, bool) { return p.pipeline.Value(name, fields, nil) })
			if fault == nil {
				p.SamplePrompts = append(p.SamplePrompts, SamplePrompt{row.Number, step.Name, step.Prompt.System, question.Text, question.Files})
			}
		}
		if len(p.SamplePrompts) > before {
			sampled++
		}
	}
	return nil
}

// noteMissingValues reports the rows, anywhere in the dataset, that lack a key which a template needs.
func (p *Preflight) noteMissingValues() {
	needed := slices.Clone(p.pipeline.Used)
	for _, step := range p.pipeline.All {
		if step.CommitMessage != nil {
			needed = append(needed, step.CommitMessage.Uses()...)
		}
		if step.Prompt != nil {
			needed = append(needed, step.Prompt.Attach...)
		}
	}
	for _, column := range p.Dataset.Columns {
		if column.Missing == 0 || !slices.Contains(needed, column.Name) || slices.Contains(p.pipeline.Declared, column.Name) {
			continue
		}
		p.warn("%q is missing from %s, which will fail with missing_value", column.Name, text.Count(column.Missing, "row"))
		for _, line := range column.MissingLines {
			p.Errors = append(p.Errors, job.RowError{Line: line, Message: fmt.Sprintf("%s: %v", job.MissingValue, &prompt.MissingError{Name: column.Name})})
		}
	}
	slices.SortStableFunc(p.Errors, func(a, b job.RowError) int { return int(a.Line - b.Line) })
}

// noteFixedText warns of placeholders where none is filled in, and of answers that go nowhere.
func (p *Preflight) noteFixedText() {
	columns := p.Dataset.ColumnNames()
	for _, step := range p.pipeline.All {
		if step.Prompt == nil {
			continue
		}
		for _, shared := range append([]string{step.Prompt.SystemPrompt}, step.Prompt.CachedPrompts...) {
			if at := slices.IndexFunc(prompt.Mentions(shared), func(name string) bool { return slices.Contains(columns, name) }); at >= 0 {
				p.warn("{%s} is sent as it stands: the system prompt and cached prompts are the same for every row", prompt.Mentions(shared)[at])
			}
		}
		if !p.pipeline.Single && step.SaveAs == "" && step.OutputSchema == nil && len(step.Prompt.AllowedTools) == 0 {
			p.warn("the answer of step %q is not added to the record; give the step save_as or output_schema", step.Name)
		}
	}
	p.Warnings = slices.Compact(p.Warnings)
}
