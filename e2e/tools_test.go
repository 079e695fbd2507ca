//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// useTools runs one row whose agent makes the calls, and returns their results.
func (u *user) useTools(flags string, calls ...call) []string {
	u.Helper()
	u.table(1)
	u.provider.answer(agent(calls...))
	run := u.run(0, append([]string{"run", "rows.csv", "-p", "%{text}", "--fresh"}, strings.Fields(flags)...)...)
	return strings.Split(u.lines(run.stdout.String()).Get("0.output").Str, "\n---\n")
}

func shellCall(command string) call { return call{"shell", object(fields{"command": command}).Text} }

func TestEachBuiltInToolDoesItsJob(t *testing.T) {
	u := begin(t)
	u.repository("app", map[string]string{"src/main.go": "package main // TODO\n"})
	results := u.useTools("--workspace app --tool read_file,dir_glob,grep,file_metadata,write_file,edit_file,git_status,save_output,remember,recall --approve write_file --approve edit_file",
		call{"read_file", `{"path":"src/main.go"}`}, call{"dir_glob", `{"pattern":"**/*.go"}`}, call{"grep", `{"pattern":"TO+DO"}`},
		call{"file_metadata", `{"path":"src/main.go"}`}, call{"write_file", `{"path":"new/file.txt","content":"new"}`},
		call{"edit_file", `{"path":"src/main.go","old":"TODO","new":"done"}`}, call{"git_status", `{}`},
		call{"save_output", `{"path":"report/a.md","content":"saved"}`}, call{"remember", `{"key":"k","value":"kept"}`}, call{"recall", `{"key":"k"}`})
	for i, want := range map[int]string{0: "package main", 1: "src/main.go", 2: "src/main.go:1:", 3: "21", 6: "new/file.txt", 9: "kept"} {
		contains(u, results[i], want)
	}
	equal(u, "files", u.read("app/src/main.go")+u.read("app/new/file.txt"), "package main // done\nnew")
	saved := u.only("run_outputs/*/run_001/agent_outputs/report/a.md")
	equal(u, "the saved output", u.read(saved), "saved")
	linked := u.json(0, "items", u.json(0, "list").Get("0.batch_id").Str).Get("0.artifacts").Array()
	contains(u, fmt.Sprint(linked), "report/a.md", "trajectory.json")
	for _, artifact := range linked {
		u.only(artifact.Str)
	}
}

func TestRefusalsAndMistakesGoBackToTheModel(t *testing.T) {
	u := begin(t)
	u.write("app/long.txt", strings.Repeat("a line of text\n", 20_000))
	results := u.useTools("--workspace app --tool read_file --tool write_file --tool shell",
		call{"write_file", `{"path":"made","content":"x"}`}, shellCall("touch made"), call{"grep", `{"pattern":"line"}`},
		call{"read_file", `{"path":`}, call{"read_file", `{"file":"long.txt"}`}, call{"read_file", `{"path":"gone.txt"}`}, call{"read_file", `{"path":"long.txt"}`})
	for i, want := range []string{"approv", "approv", "grep", "JSON", "path", "gone.txt", "offset"} {
		contains(u, results[i], want)
	}
	lacks(u, results[2], "a line of text")
	atMost(u, "bytes of a long result", len(results[6]), 20_000)
	u.provider.last().has(fields{"tools.#.function.name": list{"read_file", "shell", "write_file"}})
	u.absent("app/made")
	contains(u, u.json(0, "attempts", u.json(0, "list").Get("0.batch_id").Str, "--row", "1").Raw, "approv")
}

func TestFileToolsStayInsideTheWorkspace(t *testing.T) {
	u := begin(t)
	for _, name := range []string{u.home + "/outside.txt", ".env", "sub/.env.local", ".git/config"} {
		u.write(name, "hunter2")
	}
	u.write("tranche.yaml", "# hunter2\n")
	u.must(os.Symlink(u.home, u.path("door")))
	u.must(os.Symlink(".env", u.path("alias")))
	calls := []call{{"grep", `{"pattern":"hunter\\d"}`}, {"dir_glob", `{"pattern":"**"}`}, {"save_output", `{"path":"../../../../escaped","content":"x"}`}}
	for _, path := range []string{"../home/outside.txt", u.home + "/outside.txt", "door/outside.txt", ".env", "alias", "sub/.env.local", ".git/config", "tranche.yaml"} {
		calls = append(calls, call{"read_file", object(fields{"path": path}).Text}, call{"write_file", object(fields{"path": path, "content": "x"}).Text})
	}
	results := u.useTools("--workspace . --tool read_file,write_file,grep,dir_glob,save_output --approve write_file", calls...)
	lacks(u, strings.Join(results, ""), "hunter2")
	lacks(u, results[1], ".env", ".git", ".tranche", "run_outputs", "outside.txt")
	contains(u, results[1], "rows.csv")
	equal(u, "the files", u.read(u.home+"/outside.txt")+u.read(".env")+u.read(".git/config")+u.read("tranche.yaml"), "hunter2hunter2hunter2# hunter2\n")
	u.absent("escaped")
}

func TestTheShellHasNoKeysNoNetworkAndNoOtherFiles(t *testing.T) {
	u := begin(t)
	testenv.Program(u, "bwrap")
	u.write("outside.txt", "hunter2")
	u.write("app/.env", "hunter2")
	connect := fmt.Sprintf("bash -c 'exec 3<>/dev/tcp/%s' && echo connected", strings.Replace(strings.TrimPrefix(u.provider.origin, "http://"), ":", "/", 1))
	calls := []call{shellCall("echo inside | tee made"), shellCall("env"), shellCall("cat .env " + u.path("outside.txt")), shellCall(connect)}
	results := u.useTools("--workspace app --tool shell --approve shell", calls...)
	equal(u, "what it wrote", u.read("app/made"), "inside\n")
	lacks(u, strings.Join(results, ""), "hunter2", "connected", vendorKey, profileKey)

	results = u.useTools("--workspace app --tool shell --approve shell --no-sandbox", calls...)
	contains(u, strings.Join(results, ""), "hunter2", "connected")
	lacks(u, results[1], vendorKey, profileKey)
}

func TestATimeoutEndsACommandsChildren(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.provider.answer(agent(shellCall("sleep 600 & echo $! > child; wait")))
	u.run(1, label("--workspace", ".", "--tool", "shell", "--approve", "shell", "--no-sandbox", "--timeout", "2", "--max-retries", "0")...).says("timeout")
	child, err := strconv.Atoi(strings.TrimSpace(u.read("child")))
	u.must(err)
	u.until("the child has ended", func() bool {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", child))
		return len(line) == 0
	})
}

func TestADeclaredCommandsArgumentsMeetNoShell(t *testing.T) {
	u := begin(t)
	u.configure("tools:\n  say: {description: Says words., command: [printf, '[%s]', '{words}'], parameters: words}\n")
	say := call{"say", `{"words":"a b; touch made $(touch made)"}`}
	contains(u, u.useTools("--workspace . --tool say", say)[0], "approv")
	equal(u, "results", u.useTools("--workspace . --tool say --approve say", say), []string{"[a b; touch made $(touch made)]"})
	u.absent("made")
}

func TestMemoryIsAnItemsOwnUnlessShared(t *testing.T) {
	t.Parallel()
	for _, shared := range []bool{false, true} {
		t.Run(fmt.Sprint("shared ", shared), func(t *testing.T) {
			u := begin(t)
			u.table(2)
			u.write("job.yaml", fmt.Sprintf("batch_id: b\ndataset: rows.csv\nprompt_template: '%%{text}'\nconcurrency: 1\nallowed_tools: [remember, recall]\ncross_row_memory: %v\n", shared))
			recall := call{"recall", `{"key":"k"}`}
			u.provider.answer(agent(recall, call{"remember", `{"key":"k","value":"of PROMPT"}`}, recall))
			release := u.provider.holdAfter(2)
			run := u.start("run", "-f", "job.yaml")
			run.untilHeld(1)
			run.kill()
			release()
			items := u.lines(u.run(0, "run", "-f", "job.yaml").stdout.String())
			contains(u, items.Get("0.output").Str, "of t1")
			equal(u, "whether row 2 saw row 1's memory", strings.Contains(items.Get("1.output").Str, "of t1"), shared)
			sent := u.provider.requests()
			equal(u, "the call that was sent again", sent[3].Raw, sent[2].Raw)
			u.sent(9)
		})
	}
}

func TestParallelToolCallsAndASchemaWorkTogether(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.write("a", "alpha")
	u.write("b", "beta")
	u.provider.answer(func(r *request) reply {
		switch schema := r.Get("response_format").Exists(); {
		case schema: // As on llama.cpp, a schema suppresses tool calls.
			return object(fields{"label": strings.Join(r.Results, "+")})
		case len(r.Results) == 0:
			return calling(call{"read_file", `{"path":"a"}`}, call{"read_file", `{"path":"b"}`})
		}
		return reply{Text: "I have read both."}
	})
	u.lines(u.run(0, label("--workspace", ".", "--tool", "read_file")...).stdout.String()).has(fields{"0.output.label": "alpha+beta", "0.attempts": 1})
}

func TestAnAgentThatNeverAnswersMeetsTheTurnLimit(t *testing.T) {
	u := begin(t)
	u.create(1, "allowed_tools: [recall]\nmax_turns: 4\nmax_retries: 1\n")
	u.provider.spoil(calling(call{"recall", `{"key":"k"}`}))
	u.run(1, "start", "b", "--wait")
	u.items().has(fields{"0.error.code": "turn_limit", "0.attempts": 2})
	u.sent(8)
}

func TestPreflightShowsWhatAJobMayDo(t *testing.T) {
	u := begin(t)
	u.table(1)
	line := label("--workspace", ".", "--tool", "read_file,shell", "--approve", "shell", "--no-sandbox", "--dry-run")
	u.run(0, line...).prints("read_file", "shell", "sandbox")
	u.json(0, line...).has(fields{"permissions.tools.#.tool": list{"read_file", "shell"}})
}

func TestWithoutBubblewrapAShellThatCannotBeConfinedIsRefused(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.write(".env", "hunter2")
	u.must(os.Symlink(testenv.Program(u, "sh"), u.home+"/sh"))
	u.setenv("PATH=" + u.home)
	u.provider.answer(agent(shellCall("read line < .env; echo $line")))
	run := u.start("run", "rows.csv", "-p", "{text}", "--workspace", ".", "--tool", "shell", "--approve", "shell")
	run.end() // With Landlock the call is refused, and without it the job.
	contains(u, run.stdout.String()+run.stderr.String(), "bubblewrap")
	lacks(u, run.stdout.String(), "hunter2")
}
