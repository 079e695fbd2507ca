package job

import (
	"cmp"
	"path/filepath"
	"reflect"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/document"
)

// Load reads a job file. It need not be complete, since flags may add to it.
func Load(path string) (*Job, error) {
	data, dir, err := readWithFolder(path)
	if err != nil {
		return nil, problem.Default(problem.InvalidJob, err)
	}
	return Parse(path, data, dir)
}

// IsJobFile says whether a file holds a job, which may be mistaken for its data.
func IsJobFile(path string) bool {
	if !mayBeDocument(path) {
		return false
	}
	j, err := Load(path)
	return err == nil && (j.PromptTemplate != "" || len(j.Steps) > 0)
}

func readWithFolder(path string) (data []byte, dir string, err error) {
	if data, err = document.ReadFile(path); err == nil {
		dir, err = filepath.Abs(filepath.Dir(path))
	}
	return data, dir, err
}

// Parse reads and validates a job, which errors call by name. Its paths are made
// absolute against dir. If dir is "", they stay as written and no file is read.
func Parse(name string, data []byte, dir string) (*Job, error) {
	doc, err := document.Parse(name, data)
	if err != nil {
		return nil, problem.Default(problem.InvalidJob, err)
	}
	if dir != "" {
		if dir, err = filepath.Abs(dir); err != nil {
			return nil, problem.Default(problem.InvalidJob, err)
		}
	}
	var j Job
	if err := j.read(doc, dir); err != nil {
		return nil, problem.New(problem.InvalidJob, "%w", doc.Locate(err))
	}
	j.source = doc
	return &j, nil
}

// Locate puts the job's file and line before a fault of one of its fields.
func (j *Job) Locate(err error) error {
	if j.source == nil {
		return err
	}
	return j.source.Locate(err)
}

// ForgetFile stops Locate from blaming the file, once flags have replaced its fields.
func (j *Job) ForgetFile() { j.source = nil }

// FieldAliases gives the other names that files may use for fields.
func FieldAliases() map[reflect.Type]map[string]string {
	return map[reflect.Type]map[string]string{reflect.TypeFor[Workspace](): {"dir": "source_root"}}
}

// allowSchemaLink lets a file name its JSON Schema for editors.
func allowSchemaLink(unknown document.Unknown) error {
	if unknown.Path == "" && unknown.Key == "$schema" {
		return nil
	}
	return unknown.Err
}

func (j *Job) read(doc *document.Document, dir string) error {
	if doc.Root.Kind == document.Null {
		return problem.Errorf("the file is empty; `tranche init` writes a job to start from")
	}
	datasetIsPath := doc.Root.Get("dataset").Wrap(document.Mapping, "source")
	doc.Root.Get("dataset").Get("include").Wrap(document.List, "")
	asks := []*document.Node{doc.Root}
	for _, list := range []string{"steps", "on_failure"} {
		if steps := doc.Root.Get(list); steps != nil {
			asks = append(asks, steps.Children...)
		}
	}
	for _, ask := range asks {
		ask.Get("attachments").Wrap(document.List, "")
	}
	if err := doc.Decode(j, document.Options{Aliases: FieldAliases(), Unknown: allowSchemaLink}); err != nil {
		return err
	}
	j.resolvePaths(dir)
	if datasetIsPath && dir != "" && IsDatasetFile(j.Dataset.Source) {
		var err error
		if j.Dataset, err = LoadDataset(j.Dataset.Source); err != nil {
			return document.Under("dataset", err)
		}
	}
	if err := j.readFiles(dir); err != nil {
		return err
	}
	for path, step := range j.allSteps {
		if err := step.readFiles(dir); err != nil {
			return document.Under(path, err)
		}
	}
	return j.Validate()
}

// allSteps yields the steps and then those of on_failure, with their paths in a file.
func (d *Definition) allSteps(yield func(path string, step *Step) bool) {
	for i := range d.Steps {
		if !yield(document.Index("steps", i), &d.Steps[i]) {
			return
		}
	}
	for i := range d.OnFailure {
		if !yield(document.Index("on_failure", i), &d.OnFailure[i]) {
			return
		}
	}
}

func (j *Job) resolvePaths(dir string) {
	if j.Dataset != nil {
		j.Dataset.resolvePath(dir)
	}
	if j.Workspace != nil {
		j.Workspace.Resolve(dir)
	}
	if j.Repo != nil {
		j.Repo.Dir = document.Resolve(dir, j.Repo.Dir)
		j.Repo.WorktreesRootDir = document.Resolve(dir, j.Repo.WorktreesRootDir)
	}
}

// Resolve makes the paths absolute against dir, and the mode Bind unless it is set.
func (w *Workspace) Resolve(dir string) {
	w.SourceRoot = document.Resolve(dir, w.SourceRoot)
	w.CopyRoot = document.Resolve(dir, w.CopyRoot)
	w.InitMode = cmp.Or(w.InitMode, Bind)
}

func (a *Ask) readFiles(dir string) (err error) {
	if a.PromptTemplate, err = ReadPrompt(a.PromptTemplate, dir); err != nil {
		return document.Under("prompt_template", err)
	}
	if a.SystemPrompt, err = ReadPrompt(a.SystemPrompt, dir); err != nil {
		return document.Under("system_prompt", err)
	}
	for i, cached := range a.CachedPrompts {
		if a.CachedPrompts[i], err = ReadPrompt(cached, dir); err != nil {
			return document.Under(document.Index("cached_prompts", i), err)
		}
	}
	a.OutputSchema, err = ExpandSchema(a.OutputSchema, dir)
	return document.Under("output_schema", err)
}
