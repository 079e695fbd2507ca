//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// These tests change the world between a batch's creation and its execution.

func TestAStoredBatchNeedsNoneOfItsFiles(t *testing.T) {
	u := begin(t)
	u.write("system.md", "Be brief.")
	u.create(3, "system_prompt: '@system.md'\nallowed_tools: [recall]\n")
	u.launch(u.shell("rm rows.csv job.yaml system.md")).wait(0)
	u.provider.spoil(object(fields{"label": "x"}))
	u.setenv("TRANCHE_STORE=" + u.path(".tranche"))
	project := u.dir
	u.dir = u.home
	u.run(0, "start", "b", "--wait")
	contains(u, u.provider.last().Raw, "Be brief.")
	u.only(project + "/run_outputs/*/run_003")
	u.absent("run_outputs")
}

func TestAProfileThatNamesAnotherModelDoesNotFinishTheBatch(t *testing.T) {
	u := begin(t)
	u.create(4, "")
	u.run(3, "start", "b", "--wait", "--budget", "2calls")
	own := u.configuration()
	u.write(own, strings.Replace(u.read(own), "model: small", "model: other", 1))
	u.run(2, "resume", "b", "--wait", "--budget", "4calls").says("fake", "openai/small")
	u.sent(2)
}

func TestAMoneyBudgetStopsWhenItsPriceIsGone(t *testing.T) {
	u := begin(t)
	u.create(4, "global_budget: {cost_usd: 1}\n")
	own := u.configuration()
	u.write(own, strings.Replace(u.read(own), ", price: {input: 1, output: 5, cache_read: 0.1}", "", 1))
	u.run(2, "start", "b", "--wait").says("price")
	u.run(2, "run", "-f", "job.yaml", "-m", "strong", "--batch-id", "c", "--fallback-profile", "fake").says("price")
	u.sent(0)
}

func TestAMissingWorkspaceFailsNoRow(t *testing.T) {
	u := begin(t)
	u.write("app/file", "")
	u.create(3, "workspace: {dir: app}\nallowed_tools: [read_file]\n")
	u.must(os.Rename(u.path("app"), u.path("moved")))
	u.run(2, "start", "b", "--wait").says("app")
	u.show().has(fields{"counts.failed": 0})
	u.sent(0)
}

func TestAHostThatLacksTheKeyLeavesTheBatchToOneThatHasIt(t *testing.T) {
	u := begin(t)
	u.create(3, "")
	u.run(0, "start", "b")
	keyless := u.tranche("worker")
	keyless.Env = append(keyless.Environ(), "FAKE_KEY=")
	u.launch(keyless).untilSays("FAKE_KEY")
	u.until("show says why", func() bool { return strings.Contains(u.show().Get("declined").Str, "FAKE_KEY") })
	u.start("worker")
	u.untilState("b", "completed")
	u.allLabelled(u.items(), 3)
}

func TestAnEditedAttachmentIsAnotherDefinition(t *testing.T) {
	u := begin(t)
	u.picture("a.png", 8)
	u.write("rows.csv", "file\na.png\n")
	u.write("job.yaml", "batch_id: b\ndataset: rows.csv\nprompt_template: Describe this.\nattachments: [file]\n")
	u.run(0, "create", "job.yaml")
	u.picture("a.png", 9)
	u.run(2, "run", "-f", "job.yaml").says("attached_files")
	u.run(2, "start", "b", "--wait").says("have changed")
	u.sent(0)
	u.picture("a.png", 8)
	u.run(0, "start", "b", "--wait")
}

func TestResultsWrittenIntoAFolderDatasetAreNoPartOfIt(t *testing.T) {
	u := begin(t)
	u.write("notes/a.txt", "alpha")
	for range 2 {
		u.json(0, "run", "notes", "-p", "{text}", "-o", "notes/out.csv").has(fields{"counts.total": 1})
	}
	u.json(0, "list").has(fields{"#": 1})
}

func TestResultsNeverReplaceARowsFile(t *testing.T) {
	u := begin(t)
	u.write("notes/a.txt", "alpha")
	u.write("notes/sales.csv", "precious")
	line := []string{"run", "notes", "-p", "{text}", "--batch-id", "notes"}
	u.run(2, append(line, "-o", "notes/sales.csv")...).says("dataset's folder")
	u.sent(0)
	u.run(0, line...)
	u.run(2, "export", "notes", "notes/sales.csv").says("dataset's folder")
	equal(u, "the file", u.read("notes/sales.csv"), "precious")

	u.table(1)
	u.write("copy.csv", u.read("rows.csv"))
	u.run(0, "import", "copy.csv")
	u.run(0, label()...)
	u.run(2, "export", "b", "rows.csv").says("is an input")
}

func TestAnotherServersAnswersAreNotPassedOffAsThisOnes(t *testing.T) {
	u := begin(t)
	elsewhere := newProvider(t)
	elsewhere.spoil(object(fields{"label": "other"}))
	u.configure(fmt.Sprintf("  moved: {provider: openai, model: small, base_url: %q}\n", elsewhere.url))
	u.table(3)
	line := []string{"run", "rows.csv", "-p", "%{text}", "--schema", "label"}
	pilot := u.json(0, append(line, "--pilot", "1")...).Get("batch_id").Str
	if other := u.json(0, append(line, "--pilot", "1", "-m", "moved")...); other.Get("batch_id").Str == pilot {
		t.Error("a pilot at another server took the first one's place")
	}
	u.run(0, label()...)
	u.run(2, label("-m", "moved")...).says("the model's address")
	u.lines(u.run(0, append(line, "-m", "moved")...).stdout.String()).has(fields{"0.output.label": "other", "2.output.label": "other"})
	u.run(0, append(line, "-m", "moved")...).says("nothing was sent")
	equal(u, "the calls there", len(elsewhere.requests()), 3)
}

func TestABatchFollowsItsServerButNotToAnotherModel(t *testing.T) {
	u := begin(t)
	serving := func(name string) func(*request) reply {
		return func(r *request) reply {
			return reply{Body: object(fields{"model": name, "usage": fields{"prompt_tokens": 50, "completion_tokens": 1},
				"choices": []fields{{"finish_reason": "stop", "message": fields{"content": echo(r).Text}}}}).Text}
		}
	}
	elsewhere := newProvider(t)
	u.table(4)
	u.provider.answer(serving("/models/alpha-7b.gguf"))
	u.run(3, label("--budget", "2calls")...)
	elsewhere.answer(serving("beta-1b.gguf"))
	u.write(u.configuration(), strings.ReplaceAll(u.read(u.configuration()), u.provider.url, elsewhere.url))
	u.run(3, label("--budget", "99calls")...).says("began at another address", `serves "beta-1b.gguf"`, `"alpha-7b.gguf"`)
	u.show().has(fields{"counts.succeeded": 2, "counts.failed": 0})
	elsewhere.answer(serving("/data/alpha-7b.gguf"))
	u.run(0, label()...)
	u.allLabelled(u.items(), 4)
	u.run(0, label()...).says("nothing was sent")
}
func TestAnOutputFolderThatVanishesCostsNoWork(t *testing.T) {
	u := begin(t)
	u.table(3)
	u.must(os.Mkdir(u.path("results"), 0o755))
	release := u.provider.holdAfter(0)
	run := u.start(label("-o", "results/out.csv")...)
	run.untilHeld(1)
	u.must(os.Remove(u.path("results")))
	release()
	run.wait(0)
	equal(u, "lines exported", len(u.csv("results/out.csv")), 4)
	u.sent(3)
}

func TestRunFoldersThatAreDeletedMidwayFailNoRow(t *testing.T) {
	u := begin(t)
	u.provider.spoil(reply{Filtered: true}, "two")
	line := []string{"--batch-query", "one", "--batch-query", "two"}
	u.run(1, line...)
	u.must(os.RemoveAll(u.path("run_outputs")))
	u.provider.answer(echo)
	u.run(0, line...)
	_, summary := u.summary("run_outputs")
	summary.has(fields{"status": "succeeded"})
	u.sent(3)
}

func TestAProfileMendedBeforeAnyAnswerBecomesTheBatchs(t *testing.T) {
	u := begin(t)
	u.create(4, "")
	own := u.configuration()
	original := u.read(own)
	mended := strings.Replace(original, "model: small", "model: other", 1)
	u.write(own, mended)
	u.run(3, "start", "b", "--wait", "--budget", "2calls")
	u.write(own, original)
	u.run(2, "resume", "b", "--wait", "--budget", "4calls").says("openai/other")
	u.write(own, mended)
	u.run(0, "run", "-f", "job.yaml", "--budget", "4calls")
	u.items().has(fields{"#.model": list{"openai/other", "openai/other", "openai/other", "openai/other"}})
}

func TestAProjectThatMovesFailsNoRow(t *testing.T) {
	for name, job := range map[string]string{
		"attachments": "prompt_template: '{id}'\nattachments: [file]\n",
		"commands":    "steps: [{name: ask, prompt_template: '{id}', save_as: a}, {name: look, run: 'test -e a.png'}]\n",
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.picture("a.png", 8)
			u.write("rows.csv", "id,file\n1,a.png\n2,a.png\n3,a.png\n")
			u.write("job.yaml", "batch_id: b\ndataset: rows.csv\n"+job)
			u.run(3, "run", "-f", "job.yaml", "--budget", "1calls")
			moved := filepath.Join(t.TempDir(), "moved")
			u.must(os.Rename(u.dir, moved))
			u.dir = moved
			u.run(2, "resume", "b", "--wait", "--budget", "3calls").says("if it has moved")
			u.json(0, "run", "-f", "job.yaml").has(fields{"counts.succeeded": 3})
			u.sent(3)
		})
	}
}

func TestARaisedLimitAppliesAtOnce(t *testing.T) {
	u := begin(t)
	u.table(2)
	limit := func(tokens string) {
		u.configure(fmt.Sprintf("  slow: {provider: openai, model: small, base_url: %q, limits: {tokens_per_minute: %s}}\n", u.provider.url, tokens))
	}
	limit("1")
	first := u.start(label("-m", "slow", "-c", "1")...)
	u.until("a row has succeeded", func() bool { return len(u.provider.requests()) == 1 && u.show().Get("counts.succeeded").Int() == 1 })
	first.kill()
	limit("1000000")
	u.run(0, label("-m", "slow")...)
	u.sent(2)
}
