package job

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/model"
)

// Kind says where a batch's items come from.
type Kind string

// The kinds of batch.
const (
	Table      Kind = "table"
	PromptList Kind = "prompt_list"
	// Library batches are run only by a program that has their pipeline.
	Library Kind = "library"
	// Requests batches come through OpenAI's Batch API. Each row is a whole request, with its own model.
	Requests Kind = "requests"
)

// Plan is a definition with all that it refers to resolved. It is stored with its batch.
type Plan struct {
	Kind Kind `json:"kind"`
	Definition
	// Models gives what each model or profile name stood for.
	Models map[string]ResolvedModel `json:"models,omitempty"`
	// AttachmentDigest is a hash of the bytes of every attachment.
	AttachmentDigest string `json:"attachment_digest,omitempty"`

	// The rest says where things are, and is no part of the batch's identity.
	Source         string `json:"source,omitempty"`
	AttachmentRoot string `json:"attachment_root,omitempty"`
	RunFolder      string `json:"run_folder,omitempty"`
	// Addresses gives where each of Models was served at first, and MovedTo where else the batch has gone on.
	Addresses map[string]string `json:"addresses,omitempty"`
	MovedTo   []string          `json:"moved_to,omitempty"`
	// WorkDir is where commands run when there is no workspace.
	WorkDir string `json:"work_dir,omitempty"`
	// StoreFolder is where an embedded store was, which tells a project that has moved from a second one that shares its store.
	StoreFolder string `json:"store_folder,omitempty"`
	// Revision is the repo's initial_revision as the job wrote it, before it was resolved to a commit.
	Revision string `json:"revision,omitempty"`
	// Fresh is set when the batch reuses no earlier answer.
	Fresh bool `json:"fresh,omitempty"`
	// Previous is the id of the job's batch on earlier data, whose finished rows are not run again.
	Previous string `json:"previous,omitempty"`
	// Earlier names the older ones, newest first, that had rows which Previous had not.
	Earlier []string `json:"earlier,omitempty"`
	// FailedIn is the id of the job's last batch, whose failures for good are not paid for again.
	FailedIn string `json:"failed_in,omitempty"`
	// Selection stands for the options that chose the rows from the source.
	Selection string `json:"selection,omitempty"`
	// Filter is "" if it is not known.
	Filter string `json:"filter,omitempty"`
	// Order is set for a batch of Requests.
	Order *Order `json:"order,omitempty"`
}

// Order is what a client of OpenAI's Batch API asked for.
type Order struct {
	InputFileID string            `json:"input_file_id"`
	Metadata    map[string]string `json:"metadata,omitempty"`
	// OutputSeconds is how long the output and error files are offered, or 0 for as long as the batch is kept.
	OutputSeconds int64 `json:"output_seconds,omitempty"`
}

// ResolvedModel is the part of a profile that shapes answers.
type ResolvedModel struct {
	Name   string       `json:"name"`
	Params model.Params `json:"params,omitzero"`
}

// ModelNames lists the models that the plan calls, as "provider/model".
func (p *Plan) ModelNames() []string {
	var names []string
	for _, resolved := range p.Models {
		names = append(names, resolved.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Predecessors names the batches that this one takes rows from, newest first.
func (p *Plan) Predecessors() []string {
	if p.Previous == "" {
		return nil
	}
	return append([]string{p.Previous}, p.Earlier...)
}

// NewAddresses lists those of now that this plan's batch has never used.
func (p *Plan) NewAddresses(now *Plan) []string {
	used := slices.AppendSeq(slices.Clone(p.MovedTo), maps.Values(p.Addresses))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(maps.Values(now.Addresses))), func(address string) bool {
		return len(used) == 0 || slices.Contains(used, address)
	})
}

// Fingerprint is a hash of the dataset version and of all that shapes answers.
func (p *Plan) Fingerprint(datasetVersion string) string {
	sum := sha256.Sum256(append([]byte("tranche batch 1\n"), p.identity(datasetVersion).JSON()...))
	return hex.EncodeToString(sum[:])
}

// Differences names the fields that give two plans different fingerprints.
func (p *Plan) Differences(version string, other *Plan, otherVersion string) []string {
	ours, theirs := p.identity(version), other.identity(otherVersion)
	names := map[string]bool{}
	for _, field := range slices.Concat(ours, theirs) {
		a, _ := ours.Get(field.Name)
		if b, _ := theirs.Get(field.Name); a != b {
			names[field.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// identity leaves out empty fields, so that adding a field changes no fingerprint.
func (p *Plan) identity(datasetVersion string) record.Record {
	d := p.Definition
	d.Steps, d.OnFailure = p.resolveSteps(d.Steps), p.resolveSteps(d.OnFailure)
	if d.Ask = p.resolve(d.Ask); d.Agree != nil {
		d.Risk, d.Embed, d.First = new(d.AcceptedRisk()), p.identify(d.Embed), p.identify(d.First)
	}
	if d.Workspace != nil {
		d.Workspace = &Workspace{SourceRoot: d.Workspace.SourceRoot, InitMode: d.Workspace.InitMode, Env: d.Workspace.Env}
	}
	if d.Repo != nil {
		d.Repo = &Repo{Dir: d.Repo.Dir, InitialRevision: d.Repo.InitialRevision, WorkingSubdir: d.Repo.WorkingSubdir,
			WorktreeBranchPrefix: d.Repo.WorktreeBranchPrefix}
	}
	// Marshalling cannot fail: every raw value in a definition was parsed as JSON.
	encoded, _ := json.Marshal(struct {
		Kind    Kind   `json:"kind"`
		Dataset string `json:"dataset,omitempty"`
		Files   string `json:"attached_files,omitempty"`
		Definition
	}{p.Kind, datasetVersion, p.AttachmentDigest, d})
	return record.Parse(encoded)
}

func (p *Plan) resolveSteps(steps []Step) []Step {
	steps = slices.Clone(steps)
	for i, step := range steps {
		if step.Kind() == PromptStep {
			steps[i].Ask = p.resolve(p.Inherit(step.Ask))
		}
	}
	return steps
}

func (p *Plan) resolve(ask Ask) Ask {
	resolved := p.Models[ask.Model]
	ask.Model, ask.Params = resolved.Name, ParamsOver(ask.Params, resolved.Params)
	ask.AllowedTools = slices.Sorted(slices.Values(ask.AllowedTools))
	ask.ApprovedTools = slices.Sorted(slices.Values(ask.ApprovedTools))
	if len(ask.CachedPrompts) == 0 {
		ask.CachedPrompts = nil
	}
	if len(ask.Attachments) == 0 {
		ask.Attachments = nil
	}
	if ask.Pack == 1 {
		ask.Pack = 0
	}
	if ask.Votes == 1 {
		ask.Votes = 0
	}
	return ask
}

// Inherit fills in a prompt step from the job's own fields.
func (d *Definition) Inherit(step Ask) Ask {
	if step.Model == "" {
		step.Model = d.Model
	}
	if step.SystemPrompt == "" {
		step.SystemPrompt = d.SystemPrompt
	}
	if step.CachedPrompts == nil {
		step.CachedPrompts = d.CachedPrompts
	}
	if step.Attachments == nil {
		step.Attachments = d.Attachments
	}
	if step.AllowedTools == nil {
		step.AllowedTools = d.AllowedTools
	}
	if step.Pack == 0 {
		step.Pack = d.Pack
	}
	if step.Votes == 0 && !step.Confidence {
		step.Votes, step.Confidence = d.Votes, d.Confidence
	}
	step.ApprovedTools = slices.Compact(slices.Sorted(slices.Values(slices.Concat(step.ApprovedTools, d.ApprovedTools))))
	step.Params = ParamsOver(step.Params, d.Params)
	return step
}

// Asks lists all that the definition asks of models, with defaults filled in.
func (d *Definition) Asks() []Ask {
	if len(d.Steps) == 0 {
		return []Ask{d.Ask}
	}
	var asks []Ask
	for _, step := range slices.Concat(d.Steps, d.OnFailure) {
		if step.Kind() == PromptStep {
			asks = append(asks, d.Inherit(step.Ask))
		}
	}
	return asks
}

// ParamsOver returns base with every parameter of params laid over it.
func ParamsOver(params, base model.Params) model.Params {
	if params.Temperature == nil {
		params.Temperature = base.Temperature
	}
	if params.ReasoningEffort == "" {
		params.ReasoningEffort = base.ReasoningEffort
	}
	if len(base.Extra) > 0 {
		extra := maps.Clone(base.Extra)
		maps.Copy(extra, params.Extra)
		params.Extra = extra
	}
	return params
}
