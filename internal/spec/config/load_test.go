package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/confine"
)

// newUser moves into an empty project folder, as a user with no configuration.
// It returns that folder and the path of the user's own file.
func newUser(t *testing.T) (here, own string) {
	t.Helper()
	home := t.TempDir()
	for _, variable := range []string{"HOME", "USERPROFILE", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(variable, home)
	}
	here = confine.Real(t.TempDir())
	t.Chdir(here)
	folder, err := userFolder()
	if err != nil {
		t.Fatal(err)
	}
	return here, filepath.Join(folder, "tranche.yaml")
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func loaded(t *testing.T, named string) *Config {
	t.Helper()
	c, err := Load(named)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// wantRefusal also makes sure that the error repeats no value marked as secret.
func wantRefusal(t *testing.T, subject string, err error, want string) {
	t.Helper()
	if problem.CodeOf(err) != problem.InvalidConfig || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%q gave %v, want %q and no secret", subject, err, want)
	}
}

func TestNoConfigurationIsNeeded(t *testing.T) {
	here, _ := newUser(t)
	if got, want := loaded(t, ""), (&Config{Outputs: Outputs{filepath.Join(here, "run_outputs")}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	_, err := Load("absent.yaml")
	wantRefusal(t, "a named file", err, "cannot read absent.yaml")
}

func TestTheProjectsFileLiesOverTheUsers(t *testing.T) {
	here, own := newUser(t)
	write(t, own, `
model: mine
store: ledger
project_budget: {cost_usd: 50, tokens: 1000}
profiles:
  mine: {provider: openai, model: a, base_url: "https://llm.example/v1"}
  both: {provider: groq, model: old, limits: {concurrency: 2}}`)
	write(t, "tranche.yaml", "model: both\nstore:\nproject_budget: {cost_usd: 5}\nprofiles:\n  both: {provider: groq, model: new}")
	c := loaded(t, "")
	profiles := map[string]Profile{
		"mine": {Provider: "openai", Model: "a", BaseURL: "https://llm.example/v1"},
		"both": {Provider: "groq", Model: "new"},
	}
	if c.Model != "both" || c.Store != filepath.Join(filepath.Dir(own), "ledger") || c.ProjectBudget.String() != "$5.00, 1,000 tokens" ||
		!reflect.DeepEqual(c.Profiles, profiles) || !slices.Equal(c.Files, []string{own, filepath.Join(here, "tranche.yaml")}) {
		t.Errorf("got %+v", c)
	}
	if c := loaded(t, write(t, "named.json", `{"model": "demo"}`)); c.Model != "demo" || c.Profiles["both"].Model == "new" || len(c.Profiles) == 0 || len(c.Files) != 2 || c.Files[0] != own {
		t.Errorf("a named file takes the found one's place over the user's own, yet gave %+v", c)
	}
	if c := loaded(t, own); !slices.Equal(c.Files, []string{own}) {
		t.Errorf("the user's own file, when named, gave %+v", c)
	}
}

func TestPathsAreRelativeToTheirFile(t *testing.T) {
	here, _ := newUser(t)
	c := loaded(t, write(t, filepath.Join("conf", "c.yaml"), `
store: ~/ledger
outputs: {root: ../out}
batch: {prompts_file: ./list.txt}
app: {workspace: {init_mode: copy, copy_root: copies}}
tools:
  own: {command: [./bin/tool, ./arg], parameters: path}
  count: {command: [wc, -l]}
mcp_servers:
  db: {command: [bin/db]}`))
	dir := filepath.Join(here, "conf")
	for _, pair := range [][2]string{
		{c.Store, filepath.Join(os.Getenv("HOME"), "ledger")},
		{c.Outputs.Root, filepath.Join(here, "out")},
		{c.Batch.PromptsFile, filepath.Join(dir, "list.txt")},
		{c.App.Workspace.SourceRoot, here},
		{c.App.Workspace.CopyRoot, filepath.Join(dir, "copies")},
		{c.Tools["own"].Command[0], filepath.Join(dir, "bin", "tool")},
		{c.Tools["own"].Command[1], "./arg"},
		{c.Tools["count"].Command[0], "wc"},
		{string(c.Tools["own"].Parameters), `{"type":"object","properties":{"path":{"type":"string"}},"required":["path"],"additionalProperties":false}`},
		{c.MCPServers["db"].Command[0], filepath.Join(dir, "bin", "db")},
		{c.MCPServers["db"].Dir, dir},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %s, want %s", pair[0], pair[1])
		}
	}
}

func TestOtherKeysGetAWarning(t *testing.T) {
	newUser(t)
	write(t, "tranche.yaml", "$schema: x\nmodl: a\ntoken: hunter2\napp:\n  theme: {dark: true}\nmodel: demo")
	write(t, "tranche.json", "{}")
	c := loaded(t, "")
	want := []string{
		"tranche.json is ignored, because tranche.yaml comes first",
		`tranche.yaml line 2: unknown field "modl"; did you mean "model"? (ignored)`,
		`tranche.yaml line 3: unknown field "token"`,
		`tranche.yaml line 5: app: unknown field "theme"`,
	}
	if c.Model != "demo" || !slices.EqualFunc(c.Warnings, want, strings.HasPrefix) || strings.Contains(strings.Join(c.Warnings, ""), "hunter2") {
		t.Errorf("got %q", c.Warnings)
	}
}

func TestRefusedConfigurations(t *testing.T) {
	newUser(t)
	profile := func(fields string) string {
		return "profiles:\n  p:\n    provider: openai\n    model: m\n    " + fields
	}
	for _, c := range [][2]string{
		{"profiles: {p: {model: m}}", "profiles.p.provider: is missing"},
		{"profiles: {p: {provider: antropic, model: m}}", `did you mean "anthropic"?`},
		{"profiles: {p: {provider: openai}}", "profiles.p.model: is missing"},
		{profile("api_key: hunter2"), "c.yaml line 5: profiles.p.api_key: keys do not belong in a file"},
		{profile("api_key_env: sk-hunter2"), "never the key itself"},
		{profile("base_url: localhost:8000"), "starts with http://"},
		{profile("base_url: https://me:hunter2@llm.example"), "cannot hold a user or a password"},
		{profile("baseurl: http://localhost"), `did you mean "base_url"?`},
		{profile("api_base: http://localhost"), "is called base_url"},
		{profile("region: llm.example/"), "an address belongs in base_url"},
		{profile("price: {input: 3}"), "needs both input and output"},
		{profile("price: {input: -3, output: 1}"), "profiles.p.price.input:"},
		{profile("limits: {rpm: 5}"), `unknown field "rpm"`},
		{profile("limits: {concurrency: -1}"), "cannot be negative"},
		{profile("params: {extra: {max_tokens: 9}}"), "the output cap"},
		{"projet_budget: {cost_usd: 5}", `did you mean "project_budget"?`},
		{"project_budget: {usd: 5}", `did you mean "cost_usd"?`},
		{"store: mysql://me:hunter2@localhost/db", "a folder or a postgres:// URL"},
		{"tools: {t: {command: run --password hunter2}}", "tools.t.command: must be a list"},
		{"tools: {t: {description: d}}", "tools.t.command: is missing"},
		{"tools: {a b: {command: [x]}}", "a name may have"},
		{"tools: {t: {command: [x], sandbx: true}}", `did you mean "sandbox"?`},
		{"tools: {t: {command: [x], parameters: {type: array}}}", "must describe an object"},
		{"mcp_servers: {s: {}}", "either command or url"},
		{"mcp_servers: {s: {url: 'http://localhost', token: hunter2}}", "keys do not belong"},
		{"batch:\n  prompts:\n  - one\n  - 42", "line 4: batch.prompts[1]: must be text"},
		{"batch:\n  prompts:\n  - Summarize: this", "line 3: batch.prompts[0]: must be text"},
		{"batch: {prompts: [' ']}", "is empty"},
		{"app: {workspace: {init_mode: clone}}", "app.workspace.init_mode"},
		{"model: a\nstore: [hunter2", "this is not valid YAML"},
	} {
		_, err := Load(write(t, "c.yaml", c[0]))
		wantRefusal(t, c[0], err, c[1])
	}
}

func TestKeyVariablesIncludeTheConfigurations(t *testing.T) {
	c := Config{
		Profiles:   map[string]Profile{"a": {APIKeyEnv: "MY_KEY"}, "b": {}},
		MCPServers: map[string]MCPServer{"s": {TokenEnv: "MY_TOKEN"}},
	}
	got := c.KeyVariables()
	for name, want := range map[string]bool{"MY_KEY": true, "MY_TOKEN": true, "OPENAI_API_KEY": true, "TRANCHE_STORE": true, "": false} {
		if _, listed := slices.BinarySearch(got, name); listed != want {
			t.Errorf("%q is listed: %v", name, listed)
		}
	}
}

// The manual is that of another batch tool, whose configuration loads as it is.
func TestConfigurationOfAnotherTool(t *testing.T) {
	manual, err := document.ReadText(testenv.Data(t, "references/prompt-lists.txt"))
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile(`(?m)^(batch|app):\n( .*\n)+`).FindAllString(manual, -1)
	if len(blocks) != 3 {
		t.Fatalf("found %d blocks in the manual, want 3", len(blocks))
	}
	here, _ := newUser(t)
	write(t, "tranche.yaml", blocks[0]+blocks[2])
	c := loaded(t, "")
	workspace := job.Workspace{SourceRoot: here, InitMode: job.Copy, CopyRoot: filepath.Join(here, ".faraday_runtime", "workspace-copies")}
	if !*c.Batch.Enabled || len(c.Batch.Prompts) != 2 || c.Batch.MaxConcurrency != 4 || !reflect.DeepEqual(*c.App.Workspace, workspace) || c.Warnings != nil {
		t.Errorf("got %+v", c)
	}
}

func TestDocumentedExamplesLoadWithoutWarnings(t *testing.T) {
	page, err := document.ReadText("../../../docs/reference/configuration.md")
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
	if examples == nil {
		t.Fatal("found no examples: ", err)
	}
	newUser(t)
	for _, example := range examples {
		if c := loaded(t, write(t, "c.yaml", example[1])); c.Warnings != nil {
			t.Errorf("%s gave %q", example[1], c.Warnings)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add("store: postgres://h/d?host=a\nprofiles: {p: {provider: openai, model: m, base_url: 'http://h', price: {input: 1, output: 2}}}\n" +
		"tools: {t: {command: [./x], parameters: 'a: int'}}\nmcp_servers: {s: {url: 'http://h'}}\napp: {workspace: {dir: .}}\nbatch: {prompts: [a]}")
	here := f.TempDir()
	f.Fuzz(func(t *testing.T, source string) {
		doc, err := document.Parse("c.yaml", []byte(source))
		if err != nil || strings.Contains(source, "@") { // which would read a file
			return
		}
		found := file{name: "c.yaml", path: filepath.Join(here, "c.yaml"), doc: doc}
		if _, err := found.powers(&Config{}, here); err != nil && !strings.HasPrefix(err.Error(), "c.yaml") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
