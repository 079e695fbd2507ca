//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestRunsTypedAtOnceSendNoRowTwice(t *testing.T) {
	u := begin(t)
	u.table(300)
	var runs []*process
	for range 4 {
		runs = append(runs, u.start("run", "rows.csv", "-p", "%{text}", "--schema", "label", "-c", "4"))
	}
	for _, run := range runs {
		u.allLabelled(u.lines(run.wait(0).stdout.String()), 300)
	}
	u.sent(300)
	atMost(u, "calls at once", u.provider.maxAtOnce(), 4)
	u.json(0, "list").has(fields{"#": 1})
}

func TestAFollowerTakesOverFromADeadHost(t *testing.T) {
	u := begin(t)
	u.table(10)
	release := u.provider.holdAfter(3)
	first := u.start(label("-c", "2")...)
	first.untilHeld(2)
	second := u.start(label("-c", "2")...)
	second.untilSays("nother")
	first.kill()
	release()
	u.allLabelled(u.lines(second.wait(0).stdout.String()), 10)
	u.sent(12)
}

func TestRunExecutesOnlyItsOwnBatch(t *testing.T) {
	u := begin(t)
	u.create(3, "")
	u.run(0, "start", "b")
	u.run(0, label("--batch-id", "other", "-m", "strong")...)
	u.show().has(fields{"state": "running", "hosted": false, "counts.pending": 3})
	u.run(0, "show", "b").says("tranche serve")
}

func TestAHostObeysCommandsAndStopsCleanly(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"worker", "serve --addr 127.0.0.1:0"} {
		t.Run(strings.Fields(line)[0], func(t *testing.T) {
			u := begin(t)
			u.create(20, "concurrency: 2\n")
			host := u.start(strings.Fields(line)...)
			u.provider.holdAfter(4)
			u.run(0, "start", "b")
			host.untilHeld(2)
			u.run(0, "cancel", "b")
			host.until("its calls are aborted", func() bool { return u.provider.holding() == 0 })

			release := u.provider.holdAfter(10)
			u.run(0, "retry", "b")
			u.run(0, "resume", "b")
			host.untilHeld(2)
			host.signal(syscall.SIGTERM)
			host.untilSays("in flight")
			release()
			host.wait(0)
			// The batch is left for the next host.
			u.show().has(fields{"state": "running", "hosted": false, "counts.running": 0, "unconfirmed_usage.model_calls": 2})
			u.start(strings.Fields(line)...)
			u.untilState("b", "completed")
			u.allLabelled(u.items(), 20)
			u.sent(22)
		})
	}
}

func TestBatchesShareAProfilesRateLimit(t *testing.T) {
	t.Parallel()
	for _, hosts := range []int{1, 2} {
		t.Run(fmt.Sprint(hosts, " hosts"), func(t *testing.T) {
			u := begin(t)
			const perSecond, rows = 20, 50
			u.configure(fmt.Sprintf("  paced: {provider: openai, model: m, base_url: %q, limits: {requests_per_minute: %d}}\n", u.provider.url, 60*perSecond))
			u.table(rows)
			for _, id := range []string{"a", "b"} {
				u.write("job.yaml", fmt.Sprintf("batch_id: %s\ndataset: rows.csv\nmodel: paced\nprompt_template: '%[1]s {text}'\n", id))
				u.run(0, "create", "job.yaml")
				u.run(0, "start", id)
			}
			begun := time.Now()
			if hosts == 1 {
				u.start("worker")
			} else {
				u.start("resume", "a", "--wait")
				u.start("resume", "b", "--wait")
			}
			u.until("every row is sent", func() bool { return len(u.provider.requests()) == 2*rows })
			sent := u.provider.requests()
			// A second's worth may go at once.
			if took, least := sent[2*rows-1].at.Sub(begun), (2*rows/perSecond-1)*time.Second*9/10; took < least {
				u.Errorf("the calls took %v, want at least %v", took, least)
			}
			if early := u.provider.prompts()[:rows*3/2]; hosts == 1 {
				ofA := len(slices.DeleteFunc(early, func(prompt string) bool { return prompt[0] != 'a' }))
				atMost(u, "early calls of one batch", max(ofA, len(early)-ofA), rows-1)
			}
		})
	}
}

func TestConcurrencyIsACeilingUsedFromTheStart(t *testing.T) {
	u := begin(t)
	u.table(300)
	release := u.provider.holdAfter(0)
	run := u.start(label("-c", "100")...)
	run.untilHeld(100)
	release()
	run.wait(0)
	equal(u, "calls at once", u.provider.maxAtOnce(), 100)
}

func TestAProfileLimitsItsOwnConcurrency(t *testing.T) {
	u := begin(t)
	u.configure(fmt.Sprintf("  narrow: {provider: openai, model: m, base_url: %q, limits: {concurrency: 2}}\n", u.provider.url))
	u.table(30)
	u.provider.answer(func(r *request) reply {
		time.Sleep(20 * time.Millisecond)
		return echo(r)
	})
	u.run(0, label("-m", "narrow", "-c", "10")...)
	equal(u, "calls at once", u.provider.maxAtOnce(), 2)
}

func TestHostsShareTheProjectsBudget(t *testing.T) {
	u := begin(t)
	u.configure("project_budget: {model_calls: 100}\n")
	u.table(200)
	var runs []*process
	for _, id := range []string{"a", "b", "c"} {
		runs = append(runs, u.start(label("--batch-id", id, "--system", id, "-c", "32", "--json")...))
	}
	for _, run := range runs {
		run.wait(3).json().has(fields{"pause_reason.code": "budget"})
	}
	u.sent(100)
}

func TestACallLargerThanTheTokenLimitIsStillSent(t *testing.T) {
	u := begin(t)
	u.configure(fmt.Sprintf("  narrow: {provider: openai, model: m, base_url: %q, limits: {tokens_per_minute: 50}}\n", u.provider.url))
	u.table(1)
	u.allLabelled(u.lines(u.run(0, label("-m", "narrow")...).stdout.String()), 1)
	u.sent(1)
}

func TestRunFollowsAWorkerAndExportsWhatItDid(t *testing.T) {
	u := begin(t)
	u.create(5, "")
	release := u.provider.holdAfter(0)
	u.run(0, "start", "b")
	u.start("worker").untilHeld(5)
	run := u.start("run", "-f", "job.yaml", "-o", "out.jsonl")
	run.untilSays("another host")
	release()
	run.wait(0)
	u.allLabelled(u.lines(u.read("out.jsonl")), 5)
	u.sent(5)
}
