//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestABatchIsPreparedCheckedAndSteered(t *testing.T) {
	u := begin(t)
	u.write("support.jsonl", `{"id": "case-17", "text": "I was charged twice"}`)
	u.write("dataset.json", `{"dataset_id": "support", "name": "Support", "source": "support.jsonl", "format": "jsonl", "identity_field": "id"}`)
	version := u.json(0, "batch", "import", "dataset.json").Get("dataset_version_id").Str
	u.write("batch.json", object(fields{
		"batch_id": "b", "title": "Sort messages", "dataset_version_id": version, "prompt_template": "Sort {text} of {id}.",
		"output_schema": fields{"type": "object", "properties": fields{"label": fields{"type": "string"}}, "required": list{"label"}, "additionalProperties": false},
		"concurrency":   4, "partition_size": 100, "timeout_seconds": 120, "max_retries": 1, "allowed_tools": list{}, "cross_row_memory": false,
		"item_budget":   fields{"tokens": 2000, "model_calls": 2, "active_seconds": 120},
		"global_budget": fields{"tokens": 200000, "model_calls": 200, "active_seconds": 3600},
		"item_forecast": fields{"tokens": 500, "model_calls": 1, "active_seconds": 10},
	}).Text)
	preflight := u.json(0, "batch", "dry-run", "batch.json")
	preflight.has(fields{"sample_prompts.0.prompt": `Sort "I was charged twice" of "case-17".`, "errors": list{}, "permissions.tools": list{}})
	for range 2 {
		u.json(0, "batch", "create", "batch.json").has(fields{"state": "ready", "revision": 1, "dataset_version_id": version})
	}
	u.run(0, "batch", "start", "b", "--expected-revision", "1").says("tranche serve", "--wait")
	u.json(0, "batch", "pause", "b", "--expected-revision", "2", "--reason", "Maintenance").has(fields{"pause_reason.code": "user"})
	u.run(0, "batch", "resume", "b", "--expected-revision", "3")
	u.json(0, "batch", "cancel", "b", "--expected-revision", "4", "--reason", "Superseded").has(fields{"counts.cancelled": 1})
	u.run(4, "run", "-f", "batch.json").says("retry")
	u.json(0, "batch", "retry", "b", "--expected-revision", "5").has(fields{"state": "paused", "counts.pending": 1})
	u.sent(0)
	u.json(0, "batch", "resume", "b", "--expected-revision", "6", "--wait").has(fields{"state": "completed", "revision": 8})
	u.show().has(fields{"history.#.state": list{"ready", "running", "paused", "running", "cancelled", "paused", "running", "completed"}})
	u.run(0, "batch", "show", "b").prints("Sort messages", "Maintenance", "Superseded")
	u.run(0, "batch", "list").prints("completed")
	u.items().has(fields{"0.id": "case-17"})
}

func TestAnIllegalMoveOrAStaleRevisionChangesNothing(t *testing.T) {
	u := begin(t)
	u.create(1, "")
	for _, stage := range []struct{ reach, illegal string }{
		{"show b", "pause resume retry"},
		{"start b", "start resume retry"},
		{"pause b", "start pause"},
		{"cancel b", "start pause resume cancel"},
		{"run -f job.yaml --retry-failed", "start pause resume cancel"},
	} {
		u.run(0, strings.Fields(stage.reach)...)
		before := u.show()
		for _, command := range strings.Fields(stage.illegal) {
			u.json(4, command, "b").has(fields{"error.code": "illegal_transition"})
		}
		for _, revision := range []string{"0", "99"} {
			u.json(4, "cancel", "b", "--expected-revision", revision).has(fields{"error.code": "stale_revision"})
		}
		equal(u, "the batch after "+stage.reach, u.show().Raw, before.Raw)
	}
}

func TestOfRacingCommandsOneWins(t *testing.T) {
	u := begin(t)
	u.create(1, "")
	var racers []*process
	for _, command := range []string{"start", "cancel", "start", "cancel", "start", "cancel"} {
		racers = append(racers, u.start(command, "b", "--expected-revision", "1"))
	}
	var statuses []int
	for _, racer := range racers {
		statuses = append(statuses, racer.end())
	}
	equal(u, "statuses", slices.Sorted(slices.Values(statuses)), []int{0, 4, 4, 4, 4, 4})
	u.show().has(fields{"revision": 2})
}

func TestPauseLetsCallsFinishAndCancelAbortsThem(t *testing.T) {
	u := begin(t)
	u.table(20)
	release := u.provider.holdAfter(0)
	run := u.start(label("-c", "3", "--json")...)
	run.untilHeld(3)
	u.show().has(fields{"counts.running": 3, "counts.pending": 17})
	u.run(0, "pause", "b")
	release()
	run.wait(3).json().has(fields{"pause_reason.code": "user", "counts.succeeded": 3, "counts.running": 0, "unconfirmed_usage.model_calls": 0})
	u.sent(3)

	u.provider.holdAfter(0)
	run = u.start("resume", "b", "--wait", "--json")
	run.untilHeld(3)
	u.run(0, "cancel", "b")
	run.wait(1).json().has(fields{"state": "cancelled", "counts.succeeded": 3, "counts.cancelled": 17, "unconfirmed_usage.model_calls": 3})
	u.run(0, "check")
}

func TestRetryChoosesItemsAndMayFallBack(t *testing.T) {
	u := begin(t)
	u.create(4, "max_retries: 0\n")
	u.provider.answer(func(r *request) reply {
		bad, ok := map[string]string{"t1": "no", "t2": "no", "t3": "{}"}[r.Prompt]
		if ok && r.Get("model").Str == "small" {
			return reply{Text: bad}
		}
		return echo(r)
	})
	u.run(1, "start", "b", "--wait")
	report := u.json(0, "report", "b")
	report.has(fields{"failures.#.code": list{"invalid_json", "schema_mismatch"}, "failures.#.count": list{2, 1}, "usage.model_calls": 4})
	report.holds("latency_seconds.p50", "project_usage.cost_usd")

	u.run(0, "report", "b").follow("schema_mismatch", 0)
	u.json(0, "retry", "b", "--item-key", u.items().Get("1.item_key").Str[:8], "--fallback-profile", "strong").has(fields{"state": "paused"})
	u.items().has(fields{"#.state": list{"failed", "pending", "pending", "succeeded"}})
	u.run(1, "resume", "b", "--wait")
	u.items().has(fields{"#.model": list{"openai/small", "openai/large", "openai/large", "openai/small"}, "#.attempts": list{1, 2, 2, 1}})
	u.run(0, "run", "-f", "job.yaml", "--retry-failed")
	u.allLabelled(u.items(), 4)
}

func TestAttemptsAfterTheFirstUseTheFallbackAtItsPrice(t *testing.T) {
	u := begin(t)
	u.create(1, "fallback_profile: strong\n")
	u.provider.answer(func(r *request) reply {
		return reply{Text: map[string]string{"small": "no", "large": `{"label":"x"}`}[r.Get("model").Str], Usage: tokens(100, 10)}
	})
	u.json(0, "start", "b", "--wait").has(fields{"usage.cost_usd": (150 + 1500) / 1e6})
	u.json(0, "attempts", "b", "--row", "1").has(fields{"#.model": list{"openai/small", "openai/large"}})
}

func TestAChangedSettingIsRecordedAndLasts(t *testing.T) {
	u := begin(t)
	u.create(9, "concurrency: 1\nglobal_budget: {model_calls: 3}\n")
	u.run(3, "start", "b", "--wait")
	u.run(3, "resume", "b", "--wait", "--budget", "6calls", "--max-output-tokens", "70")
	u.run(0, "resume", "b", "--wait", "--budget", "9calls")
	equal(u, "the cap", u.provider.last().outputCap(), 70)
	equal(u, "calls at once", u.provider.maxAtOnce(), 1)
	u.show().has(fields{"history.#.settings.global_budget.model_calls": list{3, 6, 9}})
}

func TestItemsAreFilteredAndPaged(t *testing.T) {
	u := begin(t)
	u.table(30)
	u.provider.spoil(reply{Text: "no"}, "t2", "t4", "t9")
	u.run(3, label("-c", "1", "--max-retries", "0", "--budget", "10calls")...)
	for flags, rows := range map[string]list{
		"--state failed": {2, 4, 9}, "--state failed --after 2 --limit 1": {4}, "--limit 3 --after 8": {9, 10, 11},
		"--state pending --limit 2": {11, 12}, "--after 29": {30}, "--after 30": {}, "--state running": {},
	} {
		u.json(0, strings.Fields("items b "+flags)...).has(fields{"#.row": rows})
	}
	u.run(0, "items", "b", "--limit", "2").prints("t1", "invalid_json").says("--after 2")

	// Of 30 keys, two begin with the same digit.
	seen := map[byte]bool{}
	for _, key := range u.items().Get("#.item_key").Array() {
		if seen[key.Str[0]] {
			u.run(2, "attempts", "b", "--item-key", fmt.Sprintf("%.1s", key.Str))
			break
		}
		seen[key.Str[0]] = true
	}
}

func TestARetryThatNamesNoFailureSaysSo(t *testing.T) {
	u := begin(t)
	u.table(2)
	u.provider.spoil(reply{Text: "no"}, "t2")
	u.run(1, label()...)
	before := u.show()
	u.run(2, "retry", "b", "--error-code", "invalid_jsno").says("invalid_json")
	u.run(2, "retry", "b", "--item-key", "ffffffffffff").says("ffffffffffff")
	u.run(2, "retry", "b", "--fallback-profile", "strnog").says("strong")
	u.run(4, "retry", "b", "--item-key", u.items().Get("0.item_key").Str).says("succeeded")
	equal(u, "the batch", u.show().Raw, before.Raw)
}
