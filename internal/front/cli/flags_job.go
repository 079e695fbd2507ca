package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// jobFlags stand for a job file, or override one.
type jobFlags struct {
	file, prompt, system, schema, model, batchID, workspace string
	attach, tools, approve                                  []string
	pack                                                    *int

	data     dataFlags
	settings settingsFlags
	list     listFlags
	agree    agreeFlags
	answer   answerFlags
}

func (f *jobFlags) registerAsk(flags *pflag.FlagSet) {
	flags.StringVarP(&f.prompt, "prompt", "p", "", "the `PROMPT`, with {column} for each row's value; @FILE reads a file")
	flags.StringVar(&f.system, "system", "", "the system `PROMPT`; @FILE reads a file")
	flags.StringVar(&f.schema, "schema", "", "the answer's `FIELDS`, as in 'label: a|b, score: int' or 'label: @FILE'; or JSON Schema; or @FILE")
	f.registerModel(flags)
	flags.StringVarP(&f.file, "file", "f", "", "read the job from `FILE`, in YAML or JSON; flags override it")
	flags.StringArrayVar(&f.attach, "attach", nil, "send the image or PDF that `COLUMN` names (repeatable)")
	f.answer.register(flags)
	f.agree.register(flags)
	flags.Var(&setting[int]{into: &f.pack, parse: parsePack, of: &job.Settings{}}, "pack", "ask about `N` rows in each call, so that the instructions are paid for once")
}

func parsePack(typed string) (int, error) {
	rows, err := parseCount(typed)
	if err == nil && (rows < 1 || rows > job.MaxPack) {
		err = fmt.Errorf("it must be from 1 to %d", job.MaxPack)
	}
	return rows, err
}

func (f *jobFlags) registerModel(flags *pflag.FlagSet) {
	flags.StringVarP(&f.model, "model", "m", "", "`MODEL`: provider/model, a profile, or demo for placeholders (default $TRANCHE_MODEL)")
	flags.StringVar(&f.batchID, "batch-id", "", "the batch's `ID` (default: derived from the data and the definition)")
}

func (f *jobFlags) registerTools(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.tools, "tool", nil, "allow the `TOOL` (repeatable)")
	flags.StringSliceVar(&f.approve, "approve", nil, "approve an allowed `TOOL` that writes or runs programs (repeatable)")
	flags.StringVar(&f.workspace, "workspace", "", "the `FOLDER` that tools work in")
}

// request reads the job file, if there is one, and lays the flags and the data argument over it.
func (f *jobFlags) request(cfg *config.Config, data string) (request preflight.Request, err error) {
	here, err := os.Getwd()
	if err != nil {
		return request, problem.Default(problem.Usage, err)
	}
	request = preflight.Request{Job: &job.Job{}, SkipInvalid: f.data.skipInvalid, Stdin: os.Stdin, WorkDir: here}
	if f.file != "" {
		if request.Job, err = loadJob(f.file); err != nil {
			return request, err
		}
		if request.WorkDir = filepath.Dir(f.file); !filepath.IsAbs(request.WorkDir) {
			request.WorkDir = filepath.Join(here, request.WorkDir)
		}
	}
	j := request.Job
	if err := f.overrideDefinition(j, here); err != nil {
		return request, err
	}
	settings, err := f.settings.read()
	if err != nil {
		return request, err
	}
	j.Settings = settings.Over(j.Settings)

	switch hasData := data != "" || j.Dataset != nil || j.DatasetVersionID != ""; {
	case !hasData || f.list.namesPrompts():
		return request, f.list.apply(&request, cfg, hasData)
	case datasets.IsID(data) && !exists(data):
		j.Dataset, j.DatasetVersionID = nil, data
	case data != "" || j.Dataset != nil:
		j.DatasetVersionID = ""
		j.Dataset, err = f.data.over(j.Dataset, data)
	}
	if j.DatasetVersionID != "" && f.data.given() {
		return request, problem.New(problem.Usage, "dataset version %s has been read already, so flags for reading do not apply; give them to: tranche import", j.DatasetVersionID)
	}
	j.Settings = f.list.settings.Over(j.Settings)
	return request, err
}

func loadJob(path string) (*job.Job, error) {
	j, err := job.Load(path)
	if tables := []string{".csv", ".tsv", ".jsonl", ".xlsx", ".parquet", ".gz"}; err != nil && exists(path) && slices.Contains(tables, strings.ToLower(filepath.Ext(path))) {
		return nil, problem.New(problem.Usage, "%s is not a job file, which is YAML or JSON; to check a prompt against data, type: tranche run %[1]s -p PROMPT --dry-run", text.ShellWord(path))
	}
	return j, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (f *jobFlags) overrideDefinition(j *job.Job, here string) (err error) {
	j.BatchID, j.Model = cmp.Or(f.batchID, j.BatchID), cmp.Or(f.model, j.Model)
	if f.agree.override(j); f.model == demoModel {
		useDemoModel(j)
	}
	if f.prompt+f.schema != "" || f.attach != nil {
		j.ForgetFile()
	}
	if f.prompt != "" {
		if j.PromptTemplate, err = job.ReadPrompt(f.prompt, here); err != nil {
			return problem.New(problem.InvalidJob, "--prompt: %w", err)
		}
	}
	if f.system != "" {
		if j.SystemPrompt, err = job.ReadPrompt(f.system, here); err != nil {
			return problem.New(problem.InvalidJob, "--system: %w", err)
		}
	}
	if f.schema != "" {
		if j.OutputSchema, err = job.ReadSchema(f.schema, here); err != nil {
			return problem.New(problem.InvalidJob, "--schema: %w", err)
		}
	}
	if f.attach != nil {
		j.Attachments = f.attach
	}
	f.answer.override(j)
	if f.pack != nil {
		j.Pack = *f.pack
	}
	if f.tools != nil {
		j.AllowedTools = f.tools
	}
	j.ApprovedTools = slices.Concat(j.ApprovedTools, f.approve)
	if f.workspace != "" {
		space := *cmp.Or(j.Workspace, &job.Workspace{})
		space.SourceRoot = f.workspace
		space.Resolve(here)
		j.Workspace = &space
	}
	return nil
}

const demoModel = "demo"

// useDemoModel gives the demo model every call, since whoever asks for it expects to pay nothing.
func useDemoModel(j *job.Job) {
	j.FallbackProfile, j.Embed, j.First = nil, "", ""
	for _, steps := range [][]job.Step{j.Steps, j.OnFailure} {
		for i := range steps {
			if steps[i].Kind() == job.PromptStep {
				steps[i].Model = ""
			}
		}
	}
}
