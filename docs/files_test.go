package docs

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

var (
	configuration = regexp.MustCompile(`(?m)^(profiles|tools|mcp_servers|batch):`)
	promptsFile   = regexp.MustCompile(`\Aen:`)
)

// A file with a name is used by its page's commands. These are the others.
func TestYAMLExamplesLoad(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	needs("git")(r)
	r.write("rows.csv", "path,text\na.go,Hello\n")
	r.write("servers.yaml", "mcp_servers: {tracker: {command: [cat]}}")
	r.run("mkdir app; git init --initial-branch=main; git commit --allow-empty -m Begin")
	for _, page := range pages() {
		for _, b := range blocks(read(t, page)) {
			if b.file != "" || b.language != "yaml" || promptsFile.MatchString(b.text) {
				continue // TestThePromptsFileLoads has that one.
			}
			r.write("example.yaml", b.text)
			line := "tranche run rows.csv -f example.yaml --config servers.yaml -m demo --dry-run"
			if configuration.MatchString(b.text) {
				line = "tranche list --config example.yaml"
			} else if !strings.Contains(b.text, "prompt_template") {
				line += " -p '{text}'"
			}
			if said := r.run(line + " 2>&1"); strings.Contains(said, "warning") {
				t.Errorf("%s has\n%s\nwhich gives\n%s", page, b.text, said)
			}
		}
	}
}

func TestJSONExamplesAreJSON(t *testing.T) {
	for _, page := range pages() {
		for _, b := range blocks(read(t, page)) {
			if b.language == "json" && !gjson.Valid(b.text) {
				t.Errorf("%s has broken JSON:\n%s", page, b.text)
			}
		}
	}
}

func TestBatchesAndItemsHaveTheFieldsShown(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.run("tranche init")
	printed := []string{r.run("tranche run -f job.yaml --batch-id b --budget 1usd --pilot 2 --json"), gjson.Get(r.run("tranche items b --json"), "0").Raw}
	var compare func(path string, shown, got gjson.Result)
	compare = func(path string, shown, got gjson.Result) {
		if !got.Exists() {
			t.Errorf("the program prints no %s", path)
		} else if got.IsObject() {
			for name, inner := range shown.Map() {
				compare(path+"."+name, inner, got.Get(name))
			}
		}
	}
	for _, b := range blocks(read(t, "reference/commands.md")) {
		if b.language == "json" {
			compare("", gjson.Parse(b.text), gjson.Parse(printed[0]))
			printed = printed[1:]
		}
	}
	if len(printed) > 0 {
		t.Errorf("commands.md does not show %s", printed)
	}
}
