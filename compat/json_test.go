package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const repoJob = `dataset: two.csv
batch_id: edits
model: demo
repo: {dir: repo, initial_revision: main}
steps:
  - {name: ask, prompt_template: "{text}", allowed_tools: [read_file], save_as: answer}
  - {name: edit, run: 'echo "$ROW_text" > clash.txt'}
  - {name: save, commit: Edit}
`

func newProject(t *testing.T) (folder string) {
	t.Helper()
	folder = t.TempDir()
	for name, content := range map[string]string{
		"rows.csv":    "text,gold\nCharged twice,billing\nIt crashes,bug\nragged\nHello,other\nWrong VAT,billing\n",
		"two.csv":     "text\none\ntwo\n",
		"repo.yaml":   repoJob,
		"capped.yaml": "dataset: two.csv\nmodel: demo\nprompt_template: '{text}'\nmax_output_tokens: 1000\nglobal_budget: {tokens: 1000000}\n",
	} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, line := range []string{
		"init -b main repo", "-C repo config user.name Tester", "-C repo config user.email tester@example.com", "-C repo commit --allow-empty -m Begin",
	} {
		git := exec.Command("git", strings.Fields(line)...)
		git.Dir, git.Env = folder, environment(folder)
		if said, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", line, err, said)
		}
	}
	return folder
}

func TestJSONKeepsItsShapes(t *testing.T) {
	folder := newProject(t)
	const run = "run rows.csv -p {text} --schema label:billing|bug|other -m demo --skip-invalid --budget 1usd --batch-id "
	var shapes []string
	for _, c := range []struct {
		status int
		line   string
	}{
		{0, "init"}, {0, "version"}, {0, "completion bash"}, {0, "models anthropic"}, {0, "import rows.csv --skip-invalid"}, {0, "datasets"},
		{0, "dry-run job.yaml"}, {0, "dry-run capped.yaml"}, {0, "dry-run repo.yaml"}, {0, "create capped.yaml --batch-id c"}, {0, "cancel c --reason why"}, {0, "retry c"}, {4, "pause c"},
		{0, run + "pilot --pilot 2"}, {1, run + "b"}, {0, "list"}, {0, "show b"}, {0, "items b"}, {0, "attempts b --row 1"}, {0, "report b"},
		{0, "score b --gold gold"}, {0, "compare b pilot --gold gold"}, {0, "export b out.csv"}, {0, "run -f repo.yaml"}, {1, "merge edits --into all"},
		{0, "workers"}, {0, "backup saved.db"}, {0, "check"}, {0, "delete c --yes"}, {0, "restore saved.db"}, {0, "trust"},
	} {
		args := strings.Fields(c.line)
		shapes = appendShapes(shapes, args[0]+" ", gjson.ParseBytes(tranche(t, folder, c.status, append(args, "--json")...)))
	}
	keeps(t, "json.txt", shapes)
}

// usersOwn matches the values whose fields come from a job or its data.
var usersOwn = regexp.MustCompile(`(\]\.(input|output)|\.sample\[\]|\.request\.schema)$`)

// appendShapes lists the path and the type of each value.
func appendShapes(shapes []string, path string, value gjson.Result) []string {
	kind := strings.ToLower(value.Type.String())
	switch {
	case value.IsBool():
		kind = "bool"
	case value.IsArray():
		kind = "array"
		for _, element := range value.Array() {
			shapes = appendShapes(shapes, path+"[]", element)
		}
	case value.IsObject():
		kind = "object"
		for name, member := range value.Map() {
			if !usersOwn.MatchString(path) {
				shapes = appendShapes(shapes, path+"."+name, member)
			}
		}
	}
	// That a field is null in these examples is no promise, but that it is there is one.
	if path = strings.TrimSpace(path); value.Type == gjson.Null {
		return append(shapes, path)
	}
	return append(shapes, path+" "+kind)
}
