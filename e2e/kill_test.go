//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

const killConcurrency = 3

// workload is a job whose output does not depend on timing, and whose tools and
// commands would leave a trace if their work were kept twice.
type workload struct {
	rows   int
	job    string
	script func(*request) reply
	flags  []string
}

func workloads() map[string]workload {
	return map[string]workload{
		"rows": {150, "prompt_template: '%{text}'\noutput_schema: label\n", func(r *request) reply {
			// Some rows never fit, and some only when asked again.
			if strings.HasSuffix(r.Prompt, "13") || strings.HasSuffix(r.Prompt, "7") && !strings.Contains(r.Raw, "second thoughts") {
				return reply{Text: "second thoughts"}
			}
			return echo(r)
		}, nil},
		"pieces": {20, "prompt_template: '%{text} %{piece}'\noutput_schema: label\n", echo, []string{"--split", "5000", "--split-column", "bulk", "--max-output-tokens", "100"}},
		"agreement": {700, "prompt_template: '%{text}'\noutput_schema: 'label: usual|rare'\nagree: 90%\n", func(r *request) reply {
			return object(fields{"label": map[bool]string{false: "usual", true: "rare"}[strings.HasSuffix(r.Prompt, "77")]})
		}, nil},
		"packs": {300, "prompt_template: '%{text}'\noutput_schema: label\npack: 10\n", func(r *request) reply {
			if r.pack() == nil {
				return echo(r)
			}
			// Some rows are left out, and must be asked alone.
			return reply{Text: r.pack().Reply(func(values gjson.Result) string {
				return map[bool]string{false: labelOf(values)}[strings.HasSuffix(values.Get("text").Str, "17")]
			})}
		}, nil},
		"agents": {6, `
prompt_template: '%{text}'
workspace: {dir: app, init_mode: copy, copy_root: scratch}
allowed_tools: [edit_file, read_file, remember, recall, save_output]
`, agent(call{"remember", `{"key":"k","value":"PROMPT"}`}, call{"edit_file", `{"path":"log","old":"END","new":"PROMPT END"}`},
			call{"save_output", `{"path":"saved","content":"PROMPT"}`}, call{"edit_file", `{"path":"log","old":"END","new":"again END"}`},
			call{"read_file", `{"path":"log"}`}, call{"recall", `{"key":"k"}`}), nil},
		"pipelines": {4, `
repo: {dir: app, worktrees_root_dir: scratch, worktree_branch_prefix: fix, worktree_envs: [{}, {}]}
steps:
  - {name: edit, prompt_template: '%{text}', allowed_tools: [edit_file], save_as: summary}
  - {name: test, run: 'echo >> tries; test $(wc -l < tries) -ge 2 && cat log', save_as: log, on_error: {rewind_to: edit, max: 1}}
  - {name: save, commit: 'Update %{id}'}
`, agent(call{"edit_file", `{"path":"log","old":"END","new":"PROMPT END"}`}), nil},
	}
}

func (w workload) setUp(t *testing.T) (u *user, line []string) {
	u = newUser(t)
	u.repository("app", map[string]string{"log": "END\n"})
	line = u.pipeline(w.rows, w.job)
	// Bulk makes the import and the export long enough to be hit.
	u.write("rows.csv", strings.ReplaceAll(u.read("rows.csv"), "\n", ",bulk\n"))
	header, rows, _ := strings.Cut(u.read("rows.csv"), "\n")
	u.write("rows.csv", header+"\n"+strings.ReplaceAll(rows, "bulk", strings.Repeat("x", 3_000_000/w.rows)))
	u.provider.answer(func(r *request) reply {
		// Only the messages are billed, since the cap that is sent with them adapts to timing.
		answer := w.script(r)
		answer.Usage.InputTokens = int64(len(r.Get("messages").Raw) / 4)
		return answer
	})
	return u, append(append(line, w.flags...), "-c", fmt.Sprint(killConcurrency), "-o", "out.jsonl", "--json")
}

// outcome is all that a finished run leaves behind, without its times and random names.
func (u *user) outcome(packed bool) (parts []string) {
	for _, item := range u.lines(u.read("out.jsonl")).Array() {
		// Which rows share a pack, and so what each pays, is a matter of timing.
		if parts = append(parts, item.Get("{row,item_key,state,input.text,output,error}").Raw); !packed {
			parts = append(parts, item.Get("{attempts,usage.tokens,usage.model_calls,usage.cost_usd}").Raw)
		}
		for _, artifact := range item.Get("artifacts").Array() {
			if parts = append(parts, filepath.Base(artifact.Str)); !strings.Contains(artifact.Str, ".json") {
				parts = append(parts, u.read(artifact.Str))
			}
		}
	}
	for _, branch := range u.branches("fix") {
		parts = append(parts, u.git("app", "log", "--format=%s %T", branch))
	}
	return parts
}

// killWhen kills the process a while after a moment has come, and says whether it was still running.
func (p *process) killWhen(moment func() bool, after time.Duration) bool {
	for since := time.Now(); p.running() && !moment(); time.Sleep(200 * time.Microsecond) {
		if time.Since(since) > patience {
			p.end()
		}
	}
	time.Sleep(after)
	killed := p.kill()
	if !killed && p.end() > 1 {
		p.wait(0)
	}
	return killed
}

// disturb types the line and kills it, once in each phase, and counts the kills by where they landed.
func (u *user) disturb(line []string, calls int, random *rand.Rand, landed map[string]int) {
	upTo := func(most time.Duration) time.Duration { return time.Duration(random.Int64N(int64(most))) }
	sent := func() int { return len(u.provider.requests()) }
	atCall := func() {
		target := sent() + 1 + random.IntN(calls/3)
		if u.start(line...).killWhen(func() bool { return sent() >= target }, upTo(5*time.Millisecond)) {
			landed["execution"]++
		}
	}

	written := random.Int64N(2_000_000)
	if u.start(line...).killWhen(func() bool {
		return slices.ContainsFunc(u.glob(".tranche/*-wal"), func(path string) bool {
			log, err := os.Stat(path)
			return err == nil && log.Size() >= written
		})
	}, 0) {
		landed[map[bool]string{true: "import", false: "preflight"}[u.json(0, "datasets").Get("#").Int() == 0]]++
	}
	atCall()

	before, resumed := sent(), u.start(line...)
	if resumed.killWhen(func() bool { return strings.Contains(resumed.stderr.String(), "Forecast") }, upTo(20*time.Millisecond)) {
		landed[map[bool]string{true: "recovery", false: "execution"}[sent() == before]]++
	}
	atCall()

	drafting := func() bool {
		return slices.ContainsFunc(u.glob(".tranche-*.tmp"), func(path string) bool {
			draft, err := os.Stat(path)
			return err == nil && draft.Size() > 0
		})
	}
	if u.start(line...).killWhen(drafting, upTo(2*time.Millisecond)) {
		landed[map[bool]string{true: "export", false: "after the export"}[drafting()]]++
	}
	if len(u.glob("out.jsonl")) > 0 {
		u.lines(u.read("out.jsonl")).has(fields{"#": u.show().Get("counts.total").Int()})
	}
}

func total(counts map[string]int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

func TestKilledRunsEndLikeUndisturbedOnes(t *testing.T) {
	t.Parallel()
	kills, seed := size(t, "TRANCHE_TEST_KILLS", 12), size(t, "TRANCHE_TEST_SEED", 1)
	for name, w := range workloads() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			calm, line := w.setUp(t)
			undisturbed := calm.start(line...)
			status := undisturbed.end()
			failed := map[string]int{"rows": 2}[name]
			undisturbed.json().has(fields{"state": "completed", "counts.failed": failed})
			packed := name == "packs"
			want, calls := calm.outcome(packed), len(calm.provider.requests())

			landed := map[string]int{}
			for round := 0; len(workloads())*total(landed) < kills && !t.Failed(); round++ {
				t.Run(fmt.Sprint("seed ", seed, " round ", round), func(t *testing.T) {
					u, _ := w.setUp(t)
					calls := calls
					before := total(landed)
					u.disturb(line, calls, rand.New(rand.NewPCG(uint64(seed), uint64(round))), landed)
					ended := u.run(status, line...).json()
					if name == "agreement" {
						// Each batch draws rows of its own, so what is the same is that every row is asked about once or guessed.
						guessed := int(u.lines(u.read("out.jsonl")).Get(`#(model=="local")#|#`).Int())
						ended.has(fields{"agreement.certified": true, "agreement.cheap_rows": guessed, "counts.succeeded": w.rows})
						calls = w.rows - guessed
					} else {
						got := u.outcome(packed)
						equal(u, "the outcome's length", len(got), len(want))
						for i := 0; i < min(len(got), len(want)) && !t.Failed(); i++ {
							equal(u, fmt.Sprint("part ", i, " of the outcome"), got[i], want[i])
						}
					}
					if paid := int(ended.Get("usage.model_calls").Int()); packed {
						// The last pack may be short, or a single row.
						atMost(u, "calls paid for", paid, calls+1)
						calls = paid
					}
					ended.has(fields{"usage.model_calls": calls})
					unconfirmed := int(ended.Get("unconfirmed_usage.model_calls").Int())
					atMost(u, "calls sent again", len(u.provider.requests())-calls, unconfirmed)
					atMost(u, "unconfirmed calls", unconfirmed, killConcurrency*(total(landed)-before))
					u.run(0, "check")
					u.absent("scratch/*", ".tranche-*", "../tmp/*", "app/.git/worktrees/*")
				})
			}
			t.Logf("%d kills: %v", total(landed), landed)
		})
	}
}
