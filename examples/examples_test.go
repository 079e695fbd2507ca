// Package examples_test runs the examples offline, against scripted models.
package examples_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/model"
)

// folder is where an example is run, with the variables that its commands get.
type folder struct {
	*testing.T
	dir string
	env []string
}

// copyOf returns the folder of one example, in a copy of them all.
func copyOf(t *testing.T, example string) *folder {
	t.Parallel()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
	return &folder{t, filepath.Join(dir, example), []string{"XDG_CONFIG_HOME=" + dir, "TRANCHE_STORE=", "OPENAI_API_KEY=none"}}
}

func (f *folder) run(program string, args ...string) string {
	f.Helper()
	var stderr strings.Builder
	command := exec.Command(program, args...)
	command.Dir, command.Env, command.Stderr = f.dir, append(os.Environ(), f.env...), &stderr
	output, err := command.Output()
	if err != nil {
		f.Fatalf("%s %q: %v\n%s%s", program, args, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func (f *folder) expect(got, want string) {
	f.Helper()
	if got != want {
		f.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// makeRepo commits these files, and nothing of the example's own.
func (f *folder) makeRepo(files map[string]string) {
	f.run(testenv.Program(f, "git"), "init", "--initial-branch=main")
	f.run("git", "config", "user.name", "Ada")
	f.run("git", "config", "user.email", "ada@example.com")
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o755); err != nil {
			f.Fatal(err)
		}
		f.run("git", "add", name)
	}
	f.run("git", "commit", "--no-gpg-sign", "--message=Begin")
}

// edit is a call of edit_file.
type edit struct {
	Path string `json:"path"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// serve stands in for OpenAI. answer returns the reply's text, or an edit.
func (f *folder) serve(answer func(model, prompt string, edited bool) any) {
	origin := fake.Chat(f, func(r fake.Request) fake.Answer {
		reply := answer(r.Get("model").Str, r.Prompt, r.Results != nil)
		if text, isText := reply.(string); isText {
			return fake.Answer{Text: text}
		}
		arguments, _ := json.Marshal(reply)
		return fake.Answer{Calls: []model.ToolCall{{ID: "1", Name: "edit_file", Arguments: string(arguments)}}}
	})
	f.env = append(f.env, "OPENAI_BASE_URL="+origin+"/v1")
}

// The first edit does not compile, the second is objected to, and the third is approved.
func TestMigrate(t *testing.T) {
	for name, command := range map[string]func(*folder) []string{
		"job file": func(f *folder) []string {
			return []string{testenv.Binary(f), "run", "-f", "job.yaml", "-m", "openai/m"}
		},
		"program": func(f *folder) []string {
			program := filepath.Join(f.TempDir(), "migrate.exe")
			(&folder{T: f.T}).run(testenv.Program(f, "go"), "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./migrate")
			return []string{program, "-model", "m", "drain.go"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := copyOf(t, "migrate")
			const before = "package drain\n\nimport \"io/ioutil\"\n\nvar Drain = ioutil.Discard\n"
			f.makeRepo(map[string]string{"go.mod": "module drain\n", "drain.go": before, "files.csv": "path\ndrain.go\n"})
			var calls atomic.Int64
			f.serve(func(_, prompt string, edited bool) any {
				calls.Add(1)
				switch {
				case strings.HasPrefix(prompt, "Review"):
					return fmt.Sprintf(`{"approved": %t, "feedback": "Drop the TODO"}`, !strings.Contains(prompt, "TODO"))
				case edited:
					return `{"summary": "It uses io.Discard."}`
				case strings.Contains(prompt, "Drop the TODO"):
					return edit{"drain.go", " // TODO", ""}
				case strings.Contains(prompt, "undefined: ioutil"):
					return edit{"drain.go", "ioutil.Discard", "io.Discard // TODO"}
				}
				return edit{"drain.go", "io/ioutil", "io"}
			})
			line := command(f)
			f.run(line[0], line[1:]...)
			f.run(line[0], line[1:]...)
			f.expect(fmt.Sprint(calls.Load(), " calls"), "8 calls")

			f.run(testenv.Binary(t), "merge", "ioutil", "--into", "migrated")
			f.expect(f.run("git", "show", "migrated:drain.go"), "package drain\n\nimport \"io\"\n\nvar Drain = io.Discard")
			f.expect(f.run("git", "log", "--no-merges", "--format=%s: %b", "main..migrated"), "Migrate drain.go: It uses io.Discard.")
			f.expect(f.run("git", "diff", "main"), "")
		})
	}
}

func TestEscalate(t *testing.T) {
	f := copyOf(t, "escalate")
	isHard := func(text string) bool { return strings.Contains(text, "?") }
	f.serve(func(model, prompt string, _ bool) any {
		if model == "gpt-5" {
			return `{"label": "billing", "reason": "It is about money"}`
		}
		return fmt.Sprintf(`{"label": "other", "sure": %t}`, !isHard(prompt))
	})
	kinds := map[bool]int{}
	for line := range strings.Lines(f.run(testenv.Binary(t), "run", "-f", "job.yaml")) {
		hard, want := isHard(gjson.Get(line, "input.text").Str), `[{"label":"other","sure":true},1]`
		if kinds[hard]++; hard {
			want = `[{"label":"billing","sure":false,"reason":"It is about money"},2]`
		}
		f.expect(gjson.Get(line, "[output,usage.model_calls]").Raw, want)
	}
	if len(kinds) != 2 {
		t.Errorf("the tickets are not of both kinds: %v", kinds)
	}
}

func TestResearch(t *testing.T) {
	f := copyOf(t, "research")
	testenv.Program(t, "git")
	batch := f.run(testenv.Binary(t), "--config", "research.yaml", "-m", "demo", "--json")
	summary, err := os.ReadFile(filepath.Join(gjson.Get(batch, "run_folder").Str, "batch_summary.json"))
	if err != nil {
		t.Fatal(err)
	}
	f.expect(gjson.GetBytes(summary, "runs.#.status").Raw, `["succeeded","succeeded","succeeded"]`)
}

// The agent leaves a space at a line's end, until it is told so.
func TestOutsideAgent(t *testing.T) {
	f := copyOf(t, "outside-agent")
	f.makeRepo(map[string]string{"agent.sh": `
case "$(cat)" in
*"trailing whitespace"*) echo "tidy$OPENAI_API_KEY" > "$ROW_id.txt"; echo "Second try" ;;
*) echo "untidy " > "$ROW_id.txt"; echo "First try" ;;
esac
`})
	f.env = append(f.env, "AGENT=sh agent.sh")
	f.run(testenv.Binary(t), "run", "-f", "job.yaml")
	f.run(testenv.Binary(t), "merge", "chores", "--into", "tidied")
	f.expect(f.run("git", "show", "tidied:contributing.txt", "tidied:editorconfig.txt"), "tidy\ntidy")
	f.expect(f.run("git", "log", "--no-merges", "--format=%b", "main..tidied"), "Second try\n\nSecond try")
}

func TestAnOutsideAgentThatNeedsAKeyAndCommits(t *testing.T) {
	f := copyOf(t, "outside-agent")
	f.makeRepo(map[string]string{"agent.sh": `
test "$ANTHROPIC_API_KEY" = the-agents-key || exit 1
case "$(cat)" in
*"trailing whitespace"*) echo "tidy" > "$ROW_id.txt" ;;
*) echo "untidy " > "$ROW_id.txt" ;;
esac
git add --all && git commit --quiet --message "By the agent"
`})
	f.env = append(f.env, "AGENT=sh agent.sh", "ANTHROPIC_API_KEY=the-agents-key")
	f.run(testenv.Binary(t), "run", "-f", "job.yaml")
	f.run(testenv.Binary(t), "merge", "chores", "--into", "tidied")
	f.expect(f.run("git", "show", "tidied:contributing.txt", "tidied:editorconfig.txt"), "tidy\ntidy")
	f.expect(f.run("git", "log", "--no-merges", "--format=%s", "main..tidied"), "By the agent\nBy the agent\nBy the agent\nBy the agent")
}
