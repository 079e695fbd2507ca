package job

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/document"
)

const labelSchema = `{"type":"object","properties":{"label":{"type":"string"}},"required":["label"],"additionalProperties":false}`

// folder writes files into a new folder, and returns its path.
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, tree := t.TempDir(), fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func parsed(t *testing.T, source string) *Job {
	t.Helper()
	j, err := Parse("job.yaml", []byte(source), "")
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func encoded(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func wantRefusal(t *testing.T, subject string, err error, want string) {
	t.Helper()
	if problem.CodeOf(err) != problem.InvalidJob || !strings.Contains(err.Error(), want) {
		t.Errorf("%.100q gave %v, want %q", subject, err, want)
	}
}

func TestJSONAndYAMLGiveOneJob(t *testing.T) {
	const canonical = `{"batch_id":"2026","dataset":{"source":"in.csv","sheet":"1"},"model":"openai/m",` +
		`"params":{"temperature":0,"reasoning_effort":"none","extra":{"seed":7}},"prompt_template":"Sort {text}\n",` +
		`"attachments":["scan"],"output_schema":` + labelSchema + `,"max_retries":0,` +
		`"global_budget":{"tokens":200000,"cost_usd":0.1},"continue_on_error":false,"deadline":"2030-01-31T09:00:00Z"}`
	const byHand = `$schema: job.schema.json
batch_id: 2026
dataset: {source: in.csv, sheet: 1}
model: openai/m
params: {temperature: 0, reasoning_effort: none, extra: {seed: 7}}
prompt_template: |
  Sort {text}
attachments: scan
output_schema: label
max_retries: 0
global_budget:
  tokens: 200_000
  cost_usd: .10
continue_on_error: no
deadline: 2030-01-31T09:00:00Z
`
	for _, source := range []string{canonical, byHand, "\ufeff" + strings.ReplaceAll(byHand, "\n", "\r\n")} {
		if got := encoded(t, parsed(t, source)); got != canonical {
			t.Errorf("got  %s\nwant %s", got, canonical)
		}
	}
}

func TestErrorsNameTheFileTheLineAndTheFix(t *testing.T) {
	for _, c := range [][3]string{
		{"a.json", "{\n\"title\": \"t\",\n\"concurency\": 4}", `a.json line 3: unknown field "concurency"; did you mean "concurrency"?`},
		{"a.json", "{\"item_budget\": {\n\"calls\": 4}}", `a.json line 2: item_budget: unknown field "calls"; did you mean "model_calls"?`},
		{"a.json", "{\n\"max_retries\": -1}", "a.json line 2: max_retries: must be from 0 to 1,000, not -1"},
		{"a.json", "{\n\"title\": \"t\"\n\"model\": \"m\"}", "a.json line 3: this is not valid JSON"},
		{"a.yaml", "system_prompt: |\n  a\n\n  b\n# note\nprompt: x", `a.yaml line 6: unknown field "prompt"; did you mean "system_prompt" or "prompt_template"?`},
		{"a.yaml", "steps:\n- name: a\n  run: x\n  on_eror: {}", `a.yaml line 4: steps[0]: unknown field "on_eror"; did you mean "on_error"?`},
		{"a.yaml", "title: t\noutput_schema: 'n: intt'", `a.yaml line 2: output_schema: schema field 1 ("n: intt"): "intt" is not a type; did you mean "int"?`},
		{"a.yaml", "output_schema: [label]", "output_schema: must be a JSON Schema"},
		{"a.yaml", "output_schema: {$ref: other.json}", "never read a file"},
		{"a.yaml", "base_url: http://localhost:1", `unknown field "base_url"`},
		{"a.yaml", "workspace:\n  dir: a\n  source_root: b", "a.yaml line 2: workspace.dir: this is another name for source_root"},
		{"a.yaml", "system_prompt: '@secret.txt'", "line 1: system_prompt: @FILE works only in a job that is itself a file"},
		{"a.yaml", "output_schema: '@secret.json'", "@FILE works only"},
		{"a.yaml", "# nothing\n", "a.yaml: the file is empty"},
	} {
		_, err := Parse(c[0], []byte(c[1]), "")
		wantRefusal(t, c[1], err, c[2])
	}
}

func TestPathsAreRelativeToTheirFile(t *testing.T) {
	dir := folder(t, map[string]string{
		"jobs/a.yaml": `
dataset: ../data/set.json
system_prompt: "@system.txt"
workspace: {dir: ../src, copy_root: copies}
steps:
  - {name: ask, prompt_template: "@ask.md", cached_prompts: ["@system.txt", plain], output_schema: "@answer.yaml"}`,
		"jobs/b.yaml":      "dataset: rows.json\nrepo: {dir: .., working_subdir: ./app, worktrees_root_dir: trees}",
		"jobs/rows.json":   `[{"source": "a.csv"}]`,
		"jobs/system.txt":  "Be brief.\r\n",
		"jobs/ask.md":      "@system.txt",
		"jobs/answer.yaml": "type: object\nproperties: {label: {type: string}}\nrequired: [label]\nadditionalProperties: false",
		"data/set.json":    `{"source": "rows.csv", "identity_field": "id"}`,
	})
	for name, want := range map[string]Job{
		"a.yaml": {Dataset: &Dataset{Source: filepath.Join(dir, "data", "rows.csv"), IdentityField: "id"}, Definition: Definition{
			Ask:       Ask{SystemPrompt: "Be brief.\n"},
			Workspace: &Workspace{SourceRoot: filepath.Join(dir, "src"), InitMode: Bind, CopyRoot: filepath.Join(dir, "jobs", "copies")},
			Steps: []Step{{Name: "ask", Ask: Ask{
				PromptTemplate: "@system.txt", CachedPrompts: []string{"Be brief.\n", "plain"}, OutputSchema: []byte(labelSchema)}}},
		}},
		"b.yaml": {Dataset: &Dataset{Source: filepath.Join(dir, "jobs", "rows.json")}, Definition: Definition{
			Repo: &Repo{Dir: dir, WorkingSubdir: "./app", WorktreesRootDir: filepath.Join(dir, "jobs", "trees")},
		}},
	} {
		if got, err := Load(filepath.Join(dir, "jobs", name)); err != nil || encoded(t, got) != encoded(t, want) {
			t.Errorf("%s gave %s, %v\nwant %s", name, encoded(t, got), err, encoded(t, want))
		}
	}
}

func TestFaultsInOtherFilesNameBoth(t *testing.T) {
	dir := folder(t, map[string]string{
		"set.yaml":    "source: a.csv\nidentity_feild: id",
		"latin.txt":   "one\ncaf\xe9",
		"blank.txt":   " \n",
		"broken.json": "{\n\"type\": object}",
		"list.json":   "[]",
		"fields.txt":  "n: intt",
	})
	for field, want := range map[string]string{
		"dataset: set.yaml":              `set.yaml line 2: unknown field "identity_feild"; did you mean "identity_field"?`,
		"prompt_template: '@latin.txt'":  "latin.txt line 2: this is not UTF-8",
		"prompt_template: '@blank.txt'":  "blank.txt is empty",
		"system_prompt: '@no such.txt'":  "write @@",
		"cached_prompts: [a, '@absent']": "cached_prompts[1]: cannot read",
		"output_schema: '@broken.json'":  "broken.json line 2: this is not valid JSON",
		"output_schema: '@list.json'":    "list.json must hold a JSON Schema",
		"output_schema: '@fields.txt'":   "fields.txt: schema field 1",
	} {
		_, err := Parse("job.yaml", []byte("\n\n\n"+field), dir)
		wantRefusal(t, field, err, "job.yaml line 4: ")
		wantRefusal(t, field, err, want)
	}
}

func TestReadPrompt(t *testing.T) {
	dir := folder(t, map[string]string{"p.txt": "read", "my prompts/p 1.txt": "read", "my prompt": "read"})
	for value, want := range map[string]string{
		"@p.txt":               "read",
		"@p.txt\n":             "read",
		"@my prompts/p 1.txt":  "read",
		"@my prompt":           "read",
		"p.txt":                "p.txt",
		"@":                    "@",
		"@@p.txt":              "@p.txt",
		"@@ -1,2 +1,2 @@":      "@@ -1,2 +1,2 @@",
		"@support, be brief.":  "@support, be brief.",
		"@{user} wrote p.txt":  "@{user} wrote p.txt",
		"@team\nand see p.txt": "@team\nand see p.txt",
	} {
		if got, err := ReadPrompt(value, dir); got != want || err != nil {
			t.Errorf("%q gave %q, %v", value, got, err)
		}
	}
}

func TestReadSchemaTakesEveryForm(t *testing.T) {
	dir := folder(t, map[string]string{"s.JSON": "\ufeff" + labelSchema + "\r\n", "s.txt": "label\n", "s": labelSchema})
	for _, spec := range []string{"label", " " + labelSchema, "@s.JSON", "@s.txt", "@s", "@" + filepath.Join(dir, "s")} {
		if got, err := ReadSchema(spec, dir); string(got) != labelSchema {
			t.Errorf("%s gave %s, %v", spec, got, err)
		}
	}
}

func TestIsDatasetFile(t *testing.T) {
	for _, c := range []struct {
		name, content string
		want          bool
	}{
		{"d.json", `{"source": "a.csv"}`, true},
		{"d.yml", "source: reports\nformat: folder", true},
		{"d.json", `{"sorce": "a.csv", "name": "n"}`, true},
		{"d.json", `{"source": "a.csv",}`, true},
		{"d.jsonl", `{"source": "a.csv"}`, false},
		{"d.json", `[{"source": "a.csv"}]`, false},
		{"d.json", "{\"source\": \"a.csv\"}\n{\"source\": \"b.csv\"}", false},
		{"d.json", `{"source": "web", "text": "hello", "label": "a"}`, false},
		{"d.json", "", false},
	} {
		if got := IsDatasetFile(filepath.Join(folder(t, map[string]string{c.name: c.content}), c.name)); got != c.want {
			t.Errorf("%s with %s gave %v", c.name, c.content, got)
		}
	}
}

func TestADatasetFileNeedsASource(t *testing.T) {
	_, err := LoadDataset(filepath.Join(folder(t, map[string]string{"d.json": `{"name": "n"}`}), "d.json"))
	wantRefusal(t, "no source", err, "d.json line 1: source: is missing")
}

func TestSizeLimits(t *testing.T) {
	const start = "title: "
	dir := folder(t, map[string]string{
		"full.yaml":    start + strings.Repeat("x", document.MaxBytes-len(start)),
		"over.yaml":    start + strings.Repeat("x", document.MaxBytes-len(start)+1),
		"aliases.yaml": "title: &a " + strings.Repeat("x", 1<<10) + "\ncached_prompts: [" + strings.Repeat("*a,", 1<<10) + "]",
		"deep.json":    `{"output_schema":` + strings.Repeat(`{"not":`, 100) + "true" + strings.Repeat("}", 101),
		"prompt.yaml":  "system_prompt: '@huge.txt'",
		"huge.txt":     strings.Repeat("x", 16<<20+1),
	})
	if j, err := Load(filepath.Join(dir, "full.yaml")); err != nil || len(j.Title) != document.MaxBytes-len(start) {
		t.Errorf("a file at the limit gave %v", err)
	}
	for name, want := range map[string]string{
		"over.yaml": "limit of 1 MiB", "aliases.yaml": "aliases expanded", "deep.json": "limit of 100 levels",
		"prompt.yaml": "limit of 16 MiB", "absent.yaml": "cannot read",
	} {
		_, err := Load(filepath.Join(dir, name))
		wantRefusal(t, name, err, want)
	}
}

// The manual is that of another batch tool, whose files load as they are.
func TestFilesOfAnotherTool(t *testing.T) {
	manual, err := document.ReadText(testenv.Data(t, "references/dataset-batches.txt"))
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile(`(?ms)^\{\n.*?^\}\n`).FindAllString(manual, -1)
	if len(blocks) != 2 {
		t.Fatalf("found %d files in the manual, want a dataset and a job", len(blocks))
	}
	dir := folder(t, map[string]string{"dataset.json": blocks[0], "batch.json": blocks[1]})
	path := filepath.Join(dir, "dataset.json")
	d, err := LoadDataset(path)
	if err != nil || !IsDatasetFile(path) || d.IdentityField != "id" || d.Format != "jsonl" || filepath.Base(d.Source) != "support.jsonl" {
		t.Errorf("got %+v, %v", d, err)
	}
	j, err := Load(filepath.Join(dir, "batch.json"))
	if err != nil {
		t.Fatal(err)
	}
	got := []any{j.CallLimit(), j.Retries(), j.Timeout().String(), j.ItemBudget.String(), *j.GlobalBudget.Tokens, string(j.OutputSchema)}
	if want := []any{4, 1, "2m0s", "2,000 tokens, 2 calls, 120 active seconds", int64(200_000), labelSchema}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("dataset: a.csv\nrepo: {dir: .}\nsteps:\n- &a {name: a, prompt_template: x, output_schema: 'n: int', attachments: b}\n" +
		"- name: b\n  check: n > 1\n  on_error: {rewind_to: a, max: 1}\non_failure: [{name: c, run: x}]")
	f.Add(`{"params": {"extra": {"a": {"b": 1}}}, "global_budget": {"cost_usd": 1e-3}, "output_schema": {"type": "null"}}`)
	f.Fuzz(func(t *testing.T, source string) {
		j, err := Parse("job", []byte(source), "")
		if err != nil {
			wantRefusal(t, source, err, "job")
			return
		}
		var stored Job
		if err := json.Unmarshal([]byte(encoded(t, j)), &stored); err != nil || stored.Validate() != nil {
			t.Errorf("%q is no longer valid once stored: %v, %v", source, err, stored.Validate())
		}
	})
}
