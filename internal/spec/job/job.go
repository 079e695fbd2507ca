// Package job is the vocabulary of batches: what a job file says, the states
// that batches and items go through, and the shapes in which users see them.
package job

import (
	"encoding/json"

	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/model"
)

// Job is a job file, or the flags that stand for one.
type Job struct {
	BatchID          string   `json:"batch_id,omitempty"`
	Title            string   `json:"title,omitempty"`
	DatasetVersionID string   `json:"dataset_version_id,omitempty"`
	Dataset          *Dataset `json:"dataset,omitempty"`
	Definition
	Settings

	// source is the file that the job was read from, if any.
	source *document.Document
}

// Definition is all that shapes a batch's answers. It never changes.
type Definition struct {
	Ask
	Cascade
	Steps          []Step     `json:"steps,omitempty"`
	OnFailure      []Step     `json:"on_failure,omitempty"`
	CrossRowMemory bool       `json:"cross_row_memory,omitempty"`
	Workspace      *Workspace `json:"workspace,omitempty"`
	Repo           *Repo      `json:"repo,omitempty"`
}

// Ask is what a model is asked, by a one-prompt job or by a prompt step. In a
// pipeline, the job's own Ask gives the steps their defaults.
type Ask struct {
	Model          string       `json:"model,omitempty"`
	Params         model.Params `json:"params,omitzero"`
	SystemPrompt   string       `json:"system_prompt,omitempty"`
	CachedPrompts  []string     `json:"cached_prompts,omitzero"`
	PromptTemplate string       `json:"prompt_template,omitempty"`
	// Attachments names the columns that hold paths of images or PDFs.
	Attachments []string `json:"attachments,omitzero"`
	// OutputSchema is a JSON Schema; shorthand is expanded when a file is loaded.
	OutputSchema  json.RawMessage `json:"output_schema,omitempty"`
	AllowedTools  []string        `json:"allowed_tools,omitzero"`
	ApprovedTools []string        `json:"approved_tools,omitempty"`
	// Pack is how many rows share one call.
	Pack int `json:"pack,omitempty"`
	// Confidence asks for log-probabilities. Votes is the most answers of which a row takes the majority.
	Confidence bool `json:"confidence,omitempty"`
	Votes      int  `json:"votes,omitempty"`
}

// Step is one step of a pipeline. It has one of a prompt, Run, Check and Commit.
type Step struct {
	Name string `json:"name"`
	Ask
	Run     string `json:"run,omitempty"`
	Check   string `json:"check,omitempty"`
	Commit  string `json:"commit,omitempty"`
	When    string `json:"when,omitempty"`
	SaveAs  string `json:"save_as,omitempty"`
	Sandbox bool   `json:"sandbox,omitempty"`
	// PassEnv names variables of tranche's own environment that Run gets, though they hold keys or it is sandboxed.
	PassEnv []string `json:"pass_env,omitempty"`
	OnError *OnError `json:"on_error,omitempty"`
}

// OnError sends an item back to an earlier step, at most Max times.
type OnError struct {
	RewindTo string `json:"rewind_to"`
	Max      int    `json:"max"`
}

// How items get their workspace from its source.
const (
	Bind = "bind"
	Copy = "copy"
)

// Workspace is a folder that items share or each get a copy of. Its paths are
// absolute once loaded, and a file's "dir" is read into SourceRoot.
type Workspace struct {
	SourceRoot string            `json:"source_root"`
	InitMode   string            `json:"init_mode,omitempty"`
	CopyRoot   string            `json:"copy_root,omitempty"`
	KeepCopy   bool              `json:"keep_copy,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
}

// Repo is a git repository in whose worktrees items run, each on its own branch.
type Repo struct {
	Dir                  string              `json:"dir"`
	InitialRevision      string              `json:"initial_revision,omitempty"`
	WorkingSubdir        string              `json:"working_subdir,omitempty"`
	WorktreesRootDir     string              `json:"worktrees_root_dir,omitempty"`
	WorktreeBranchPrefix string              `json:"worktree_branch_prefix,omitempty"`
	WorktreeEnvs         []map[string]string `json:"worktree_envs,omitempty"`
}
