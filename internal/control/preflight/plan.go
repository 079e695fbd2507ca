package preflight

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/exports"
	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/spec/prompt"
	"github.com/tranche/tranche/internal/tools/confine"
	"github.com/tranche/tranche/internal/tools/tool"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// Request is a job to check, create or run.
type Request struct {
	Job *job.Job
	// Prompts, unless nil, are run verbatim in place of a dataset and a template.
	Prompts     []string
	SkipInvalid bool
	Stdin       io.Reader
	// WorkDir is the folder of the job's file.
	WorkDir string
	// Output is where results will be written, which a folder dataset leaves out.
	Output string
	// Fresh asks for a batch that reuses nothing, and RetryFailed for the newest even if it has ended.
	Fresh, RetryFailed bool
	// DryRun says that nothing will run, so there is time to look for duplicates.
	DryRun bool
	// Corrections names a batch whose corrections are to be brought.
	Corrections string
	// Pilot, if above 0, holds a launch to so many rows, chosen by Draw. With 0, a pilot that has not ended stays one.
	Pilot int
	Draw  lifecycle.Draw
}

// plan resolves all that a job refers to, except its data.
func (s *Service) plan(ctx context.Context, request Request) (*job.Plan, map[string]*config.Target, error) {
	plan := &job.Plan{Kind: job.Table, Definition: request.Job.Definition, WorkDir: request.WorkDir, Fresh: request.Fresh}
	if folder := s.Store.Folder(); folder != "" {
		plan.StoreFolder = confine.Real(folder)
	}
	if request.Prompts != nil {
		if err := s.planList(plan); err != nil {
			return nil, nil, err
		}
	}
	checked := *request.Job
	checked.Definition = plan.Definition
	if err := checked.Validate(); err != nil {
		return nil, nil, problem.Default(problem.InvalidJob, err)
	}
	if plan.PromptTemplate == "" && len(plan.Steps) == 0 {
		return nil, nil, problem.New(problem.InvalidJob, "there is no prompt; give one with -p 'Classify {text}', or as prompt_template or steps in a job file")
	}
	targets, err := s.resolveModels(plan)
	if err != nil {
		return nil, nil, err
	}
	return plan, targets, resolveRepo(ctx, plan)
}

func (s *Service) planList(plan *job.Plan) error {
	if plan.PromptTemplate != "" || len(plan.Steps) > 0 {
		return problem.New(problem.Usage, "a prompt list is run verbatim, so it takes no template and no steps; use `--system` for what all prompts share")
	}
	plan.Kind, plan.PromptTemplate = job.PromptList, "%{prompt}"
	if plan.Workspace == nil && plan.Repo == nil {
		plan.Workspace = s.Config.App.Workspace
	}
	if plan.Workspace != nil || plan.Repo != nil {
		plan.AllowedTools = slices.Compact(slices.Sorted(slices.Values(slices.Concat(plan.AllowedTools, tool.FileTools()))))
	}
	return nil
}

func (s *Service) resolveModels(plan *job.Plan) (map[string]*config.Target, error) {
	if slices.ContainsFunc(plan.Asks(), func(ask job.Ask) bool { return ask.Model == "" }) {
		if plan.Model = cmp.Or(os.Getenv("TRANCHE_MODEL"), s.Config.Model); plan.Model == "" {
			return nil, problem.New(problem.InvalidJob, "there is no model; give `-m PROVIDER/MODEL`, or name one in the job or in TRANCHE_MODEL. To try the job offline, use `-m demo`")
		}
	}
	targets := map[string]*config.Target{}
	plan.Models, plan.Addresses = map[string]job.ResolvedModel{}, map[string]string{}
	asks := plan.Asks()
	if name := plan.Helper(); name != "" {
		asks = append(asks, job.Ask{Model: name})
	}
	for _, ask := range asks {
		target, err := s.Resolve(ask.Model)
		if err != nil {
			return nil, err
		}
		targets[ask.Model], plan.Models[ask.Model] = target, job.ResolvedModel{Name: target.Traits.Name, Params: target.Params}
		plan.Addresses[ask.Model] = target.Traits.Address
	}
	return targets, nil
}

func resolveRepo(ctx context.Context, plan *job.Plan) error {
	if plan.Repo == nil {
		return nil
	}
	repo, err := workspace.Resolve(ctx, *plan.Repo)
	if err != nil {
		return err
	}
	plan.Revision, plan.Repo = cmp.Or(plan.Repo.InitialRevision, "HEAD"), &repo
	if slices.ContainsFunc(slices.Concat(plan.Steps, plan.OnFailure), func(step job.Step) bool { return step.Kind() == job.CommitStep }) {
		return workspace.CheckIdentity(ctx, repo)
	}
	return nil
}

// datasetOf imports or finds the rows of a request.
func (s *Service) datasetOf(ctx context.Context, request Request, plan *job.Plan) (*datasets.Dataset, error) {
	j := request.Job
	switch {
	case request.Prompts != nil:
		return s.Datasets.ImportPrompts(ctx, request.Prompts)
	case j.DatasetVersionID != "":
		return s.Datasets.Get(ctx, j.DatasetVersionID)
	case j.Dataset == nil || j.Dataset.Source == "":
		return nil, problem.New(problem.InvalidJob, "there is no data; name a file or a folder, as in: tranche run tickets.csv -p 'Classify {text}', or give the job a dataset")
	}
	source := datasets.Source{Dataset: *j.Dataset, SkipInvalid: request.SkipInvalid, Stdin: request.Stdin, MayEdit: pipeline.MayEditFiles(plan, s.Config)}
	source.Hidden = workspace.Places(workspace.Options{Workspace: plan.Workspace, Repo: plan.Repo})
	if file := address.File(request.Output); file != "" {
		if output, err := filepath.Abs(file); err == nil {
			source.Hidden = append(source.Hidden, exports.DeliveredFiles(output, export.ParquetReady)...)
		}
	}
	for _, ask := range plan.Asks() {
		source.PromptNames = slices.Concat(source.PromptNames, prompt.Mentions(ask.PromptTemplate), ask.Attachments)
	}
	return s.Datasets.Import(ctx, source)
}
