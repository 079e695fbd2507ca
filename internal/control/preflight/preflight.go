package preflight

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/control/attachments"
	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/review"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// Prompts are shown for so many rows, which are sought among the first few.
const samplePromptRows, maxRowsSampled = 3, 1000

// Preflight is all that can be known of a job without calling a model.
type Preflight struct {
	BatchID string `json:"batch_id"`
	// Existing is the batch that the job would go on with, if there is one.
	Existing         *job.Batch `json:"existing_batch"`
	DatasetVersionID string     `json:"dataset_version_id"`
	Rows             int64      `json:"rows"`
	// Skipped counts the rows that have nothing to ask.
	Skipped       int64             `json:"skipped_rows"`
	Dataset       *datasets.Dataset `json:"-"`
	Models        []Model           `json:"models"`
	SamplePrompts []SamplePrompt    `json:"sample_prompts"`
	Fields        []Field           `json:"fields"`
	// Errors are faults of single rows, which will fail without a call.
	Errors      []job.RowError    `json:"errors"`
	Warnings    []problem.Message `json:"warnings"`
	Permissions Permissions       `json:"permissions"`
	Settings    job.Settings      `json:"settings"`
	Reuse       Reuse             `json:"reuse"`
	Forecast    *job.Forecast     `json:"forecast"`
	BudgetFit   BudgetFit         `json:"budget_fit"`
	// Pack is nil unless rows share calls, or that would save much.
	Pack *Pack `json:"pack"`
	// Delivery is nil for live calls.
	Delivery *Delivery `json:"delivery"`
	// Corrections are those that the batch will take from others, and Offered those that it could. Either may be nil.
	Corrections *review.Incoming `json:"corrections"`
	Offered     *review.Incoming `json:"offered_corrections"`
	// Promise words what agree will do, or is "".
	Promise string `json:"-"`
	// Notices are those of the warnings that still matter when nothing is left to run.
	Notices []problem.Message `json:"-"`

	request  Request
	pipeline *pipeline.Pipeline
	targets  map[string]*config.Target
	batch    *ledger.Batch
	toSkip   ledger.Skips
	// unreadable counts the files that will fail before any call.
	unreadable int64
	// attached is the mean number of tokens that a row's attachments may add.
	attached int64
	// files tells those attachments from other batches'.
	files ledger.Attached
	// history is set if rows keep what the job's earlier batches made of them.
	history *pipeline.History
}

// Model is one that a job calls.
type Model struct {
	// Name is what the job calls it, such as a profile's name, and Model is "provider/model".
	Name    string       `json:"name"`
	Model   string       `json:"model"`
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
	Attachments []string `json:"attachments"`
}

// Check imports a job's data and checks the job against it.
func (s *Service) Check(ctx context.Context, request Request) (*Preflight, error) {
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
	plan.Source, plan.Selection, plan.Filter = p.Dataset.Source, request.Job.Dataset.Selection(), request.Job.Dataset.Filter()
	if p.pipeline, err = pipeline.CompileJob(plan, p.Dataset.Dataset); err != nil {
		return nil, request.Job.Locate(err)
	}
	for _, stage := range []func(context.Context, *Preflight) error{
		s.checkAttachments, s.finder.findBatch, s.noteMovedServer, s.settleSettings, s.reviewPermissions, s.samplePrompts, listFields, s.countSkips, s.noteLongRows, s.checkAgreement,
		s.findOldFailures, s.countReuse, s.reviewPacks, s.forecastJob, s.findCorrections,
	} {
		if err := stage(ctx, p); err != nil {
			return nil, err
		}
	}
	p.noteMissingValues()
	p.noteFixedText()
	p.noteUnusedModel()
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		target := targets[name]
		p.Models = append(p.Models, Model{Name: name, Model: target.Traits.Name, Address: target.Traits.Address, Price: target.Rates, Demo: target.Demo})
	}
	return p, nil
}

// Inherits words which failures the batch takes over from the last, or is "".
func (p *Preflight) Inherits() string {
	if p.Reuse.failedBefore == 0 {
		return ""
	}
	return text.Count(p.Reuse.failedBefore, "row") + " failed in batch " + p.pipeline.Plan.FailedIn + " and would fail again, and so will not be sent"
}

// RowsLeft counts the rows that launching the job would work on.
func (p *Preflight) RowsLeft() int64 {
	switch {
	case p.batch == nil:
		return p.Rows
	case p.request.RetryFailed:
		return p.batch.Counts.Unfinished() + p.batch.Counts.Unsuccessful()
	}
	return p.batch.Counts.Unfinished()
}

func (p *Preflight) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, problem.Messagef(format, args...))
}

func (p *Preflight) notice(format string, args ...any) {
	p.warn(format, args...)
	p.Notices = append(p.Notices, problem.Messagef(format, args...))
}

func (s *Service) samplePrompts(ctx context.Context, p *Preflight) error {
	sampled := 0
	for row, err := range s.Store.Rows(ctx, p.Dataset.Dataset, 0) {
		if err != nil || sampled == samplePromptRows || row.Number > maxRowsSampled {
			return err
		}
		fields, before := record.Parse(row.Data), len(p.SamplePrompts)
		if row.Invalid != "" || p.pipeline.Skips(fields) {
			continue
		}
		for _, step := range p.pipeline.Steps {
			if step.Kind != job.PromptStep {
				continue
			}
			question, fault := step.Prompt.Fill(func(name string) (record.Value, bool) { return p.pipeline.Value(name, fields, nil) })
			if fault == nil {
				p.SamplePrompts = append(p.SamplePrompts, SamplePrompt{row.Number, step.Name, step.Prompt.System, question.Text, append([]string{}, question.Files...)})
			}
		}
		if len(p.SamplePrompts) > before {
			sampled++
		}
	}
	return nil
}

// countSkips finds the rows that will be skipped, so that forecasts and pilots can leave them out.
func (s *Service) countSkips(ctx context.Context, p *Preflight) error {
	if p.batch != nil {
		p.toSkip, p.Skipped = p.batch.ToSkip, p.batch.ToSkip.Rows
		return nil
	}
	if p.pipeline.SkipsNone(p.Dataset.Filled) && (p.Dataset.Format != "folder" || slices.Contains(p.Dataset.Filled, "text")) {
		return nil
	}
	for row, err := range s.Store.Rows(ctx, p.Dataset.Dataset, 0) {
		if err != nil {
			return err
		}
		switch fields := record.Parse(row.Data); {
		case row.Invalid != "":
		case p.pipeline.Skips(fields):
			p.toSkip.Rows++
			p.toSkip.Size += int64(p.pipeline.Size(fields))
		case p.pipeline.CannotRead(fields):
			p.unreadable++
		}
	}
	p.Skipped = p.toSkip.Rows
	return nil
}

// checkAttachments makes the bytes of the rows' attachments part of the batch's identity.
func (s *Service) checkAttachments(ctx context.Context, p *Preflight) error {
	d := p.Dataset.Dataset
	found, err := attachments.Inspect(s.Store.Rows(ctx, d, 0), d, p.pipeline, p.targets, s.Config.Hidden(s.Store.Folder()))
	if found == nil {
		return err
	}
	if found.Faulty > 0 && !p.request.SkipInvalid {
		var lines strings.Builder
		for _, fault := range found.Faults {
			fmt.Fprintf(&lines, "\n  line %d: %s", fault.Line, fault.Message)
		}
		return problem.New(problem.InvalidData, "%s: the attachments of %s cannot be sent:%s\nMend them, or pass `--skip-invalid` to fail those rows and run the rest",
			d.Name, text.Count(found.Faulty, "row"), lines.String())
	}
	p.noteScans(found)
	p.files = ledger.Attached{Digest: found.Digest, Marks: found.Marks}
	p.Errors, p.attached = append(p.Errors, found.Faults...), found.Tokens
	p.pipeline.Plan.AttachmentRoot, p.pipeline.Plan.AttachmentDigest = found.Root, found.Digest
	return nil
}

// Pipeline is the job as it was compiled.
func (p *Preflight) Pipeline() *pipeline.Pipeline { return p.pipeline }
