package openaibatch_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/control/exports"
	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/front/openaibatch"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
)

func asJSON(t testing.TB, value any) gjson.Result {
	return gjson.ParseBytes(must(json.Marshal(value))(t))
}

func TestABatchFromUploadToDownload(t *testing.T) {
	for name, store := range map[string]func(*testing.T) string{
		"SQLite":   (*testing.T).TempDir,
		"Postgres": func(t *testing.T) string { return testenv.Postgres(t).NewDatabase(t) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, store(t))
			file := r.upload("\uFEFF" + ask("one", "vllm", "") + "\r\n\r\n" + ask("two", "vllm", `,"audio":{}`) + "\r\n")
			created := r.expect(200, "POST", "/v1/batches", orderOf(file, `,"metadata":{"k":"a\u0000b"},"output_expires_after":{"anchor":"created_at","seconds":3600}`))
			has(t, created, "status", `"in_progress"`, "request_counts.total", "2", "output_file_id", "", "model", `"openai/vllm"`)
			// The batch has its own copy of the lines.
			r.expect(200, "DELETE", "/v1/files/"+file, "")
			r.serve()
			b := r.await(created.Get("id").Str, "status", "completed")
			has(t, b, "input_file_id", `"`+file+`"`, "metadata", `{"k":"a\u0000b"}`, "usage.total_tokens", "18", "request_counts", `{"total":2,"completed":1,"failed":1}`)
			results := r.results(b)
			has(t, results["one"], message+"content", `"re: one"`, "response.body.model", `"openai/vllm"`)
			has(t, results["two"], "response.body.error.param", `"audio"`)

			output := "/v1/files/" + b.Get("output_file_id").Str
			has(t, r.get(output), "expires_at", fmt.Sprint(b.Get("completed_at").Int()+3600))
			has(t, r.get("/v1/files?purpose=batch_output"), "data.#", "2")
			r.expect(200, "DELETE", output, "")
			r.expect(404, "GET", output+"/content", "")
			has(t, r.get("/v1/files"), "data.#.id", "["+b.Get("error_file_id").Raw+"]")
			mentions(t, r.expect(409, "POST", "/v1/batches/"+b.Get("id").Str+"/cancel", ""), "error.message", "completed")
			if err := openaibatch.NewOrders(r.service).SweepRequestFiles(t.Context(), farAhead()); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestItIsAnOrdinaryBatch(t *testing.T) {
	r, ctx := hostedRig(t), t.Context()
	id := r.create(lineOf("one", `"model":"vllm","messages":[{"role":"system","content":"Be brief."},{"role":"user","content":[{"type":"text","text":"say:one"},`+image+`]}]`+tools),
		ask("two", "gpt-4o", ""))
	first := r.await(id, "status", "completed")
	has(t, asJSON(t, must(r.service.Results.Report(ctx, id))(t)), "kind", `"requests"`, "title", `"läuft.jsonl"`, "usage.cost_usd", "0.000018",
		"calls_by_state.answered", "1", "failures.0.code", `"invalid_row"`)
	has(t, asJSON(t, must(r.service.Results.Item(ctx, id, results.ItemRef{Row: 1}))(t)), "id", `"one"`, "output.content", `"re: one"`, "history.#", "1",
		"history.0.state", `"succeeded"`, "history.0.request.system", `"Be brief."`, "history.0.request.tools", `["lookup"]`,
		"history.0.request.messages.#.text", `["say:one"]`, "history.0.request.messages.0.attachments.0.media_type", `"image/png"`)
	var exported strings.Builder
	if err := r.service.Exports.ExportTo(ctx, id, exports.Options{Format: "csv"}, &exported); err != nil || !strings.Contains(exported.String(), "body,output_content,") || !strings.Contains(exported.String(), ",re: one,") {
		t.Errorf("the export is %s, %v", &exported, err)
	}

	// A retry can send the failed lines to another model, and gives the batch new files.
	must(r.service.Lifecycle.Apply(ctx, id, lifecycle.Change{Action: job.Retry, Settings: job.Settings{FallbackProfile: new("anthropic")}}))(t)
	has(t, r.get("/v1/batches/"+id), "status", `"in_progress"`, "output_file_id", "")
	must(r.service.Batches.Show(ctx, id))(t)
	must(r.service.Lifecycle.Apply(ctx, id, lifecycle.Change{Action: job.Resume}))(t)
	second := r.await(id, "status", "completed")
	has(t, second, "error_file_id", "")
	has(t, r.results(second)["two"], "response.body.model", `"anthropic/anthropic"`, message+"@keys", `["role","content","refusal"]`)
	r.expect(404, "GET", "/v1/files/"+first.Get("output_file_id").Str, "")
	if calls := len(r.fake.received()); calls != 2 {
		t.Errorf("there were %d calls, want 2", calls)
	}
}

func TestABatchAddsUpItsLinesReasoning(t *testing.T) {
	r, lines := hostedRig(t), []string{ask("plain", "anthropic", "")}
	for _, name := range []string{"gemini", "responses", "vllm"} {
		lines = append(lines, lineOf(name, fmt.Sprintf(`"model":%q,"messages":[{"role":"user","content":"say:think"}]`, name)))
	}
	b := r.await(r.create(lines...), "status", "completed")
	has(t, b, "usage.output_tokens", "28", "usage.output_tokens_details.reasoning_tokens", "7")
	has(t, r.get("/v1/batches"), "data.0.usage.output_tokens_details.reasoning_tokens", "7")
	has(t, r.results(b)["responses"], "response.body.usage.completion_tokens_details.reasoning_tokens", "2")
}

func TestAWrongKeyPausesAndFailsNoLine(t *testing.T) {
	r := hostedRig(t)
	r.fake.keyIsWrong.Store(true)
	id := r.create(ask("one", "vllm", ""), ask("two", "vllm", ""))
	b := r.await(id, "errors.data.0.code", "paused_auth")
	has(t, b, "status", `"in_progress"`, "request_counts.failed", "0")
	mentions(t, b, "errors.data.0.message", "tranche resume "+id)
	r.fake.keyIsWrong.Store(false)
	must(r.service.Lifecycle.Apply(t.Context(), id, lifecycle.Change{Action: job.Resume}))(t)
	has(t, r.await(id, "status", "completed"), "request_counts.completed", "2", "errors", "")
}

func TestTheProjectsBudgetHolds(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.service.Config.ProjectBudget = job.Budget{ModelCalls: new(int64(3)), CostUSD: new(price.Dollar)}
	r.serve()
	lines := []string{ask("unpriced", "ollama", "")}
	for i := range 10 {
		lines = append(lines, ask(fmt.Sprint(i), "vllm", ""))
	}
	id := r.create(lines...)
	r.await(id, "errors.data.0.code", "paused_budget")
	r.await(id, "request_counts.completed", "3")
	r.await(id, "request_counts.failed", "1")
	results := r.results(r.expect(200, "POST", "/v1/batches/"+id+"/cancel", ""))
	mentions(t, results["unpriced"], "error.message", "needs a price")
	if calls := len(r.fake.received()); calls != 3 {
		t.Errorf("there were %d calls, want 3", calls)
	}
}

func TestAHostWithoutAKeyFailsNoLineForIt(t *testing.T) {
	r := newRig(t, t.TempDir())
	id := r.create(ask("one", "vllm", ""))
	t.Setenv("FAKE_KEY", "")
	stop := r.serve()
	mentions(t, r.await(id, "errors.data.0.code", "no_host"), "errors.data.0.message", "FAKE_KEY")
	stop()
	t.Setenv("FAKE_KEY", "secret")
	r.serve()
	has(t, r.await(id, "status", "completed"), "request_counts.completed", "1")
}

func TestCancellingGivesTheResultsSoFar(t *testing.T) {
	r := hostedRig(t)
	id := r.create(ask("one", "vllm", ""), ask("hold", "ollama", ""))
	r.await(id, "request_counts.completed", "1")
	for range 2 {
		b := r.expect(200, "POST", "/v1/batches/"+id+"/cancel", "")
		has(t, b, "status", `"cancelled"`)
		results := r.results(b)
		has(t, results["one"], message+"content", `"re: one"`)
		has(t, results["hold"], "error.code", `"batch_cancelled"`)
	}
}

func TestAFileWhoseLinesCannotBeToldApartFailsItsBatch(t *testing.T) {
	r, good := hostedRig(t), ask("one", "vllm", "")+"\n"
	for content, want := range map[string][2]string{
		good + `{"custom_id":`: {"2", "broken JSON"}, good + good: {"2", "one"}, good + `{"body":{}}`: {"2", "custom_id"},
		good + "[1]": {"2", "JSON object"}, `{"text":"hello"}`: {"", "custom_id"}, "\n\n": {"", "custom_id"}, good + "{\"custom_id\":\"\xff\"}": {"2", "UTF-8"},
	} {
		id := r.create(content)
		b := r.get("/v1/batches/" + id)
		has(t, b, "status", `"failed"`, "errors.data.0.line", want[0])
		mentions(t, b, "errors.data.0.message", want[1])
		r.expect(409, "POST", "/v1/batches/"+id+"/cancel", "")
		must(r.service.Upkeep.DeleteBatch(t.Context(), id, false))(t)
		r.expect(404, "GET", "/v1/batches/"+id, "")
	}
	if calls := r.fake.received(); len(calls) > 0 {
		t.Errorf("it sent %q", calls)
	}
}

func TestBadOrdersAreRefusedByName(t *testing.T) {
	r := newRig(t, t.TempDir())
	file := r.upload(ask("one", "vllm", ""))
	for body, words := range map[string]string{
		"": "JSON object", "[]": "JSON object", "{}": "input_file_id", orderOf(file, `,"priority":1`): "priority",
		orderOf(file, `,"metadata":{"n":1}`): "metadata", orderOf(file, `,"metadata":{"n":"`+strings.Repeat("é", 513)+`"}`): "metadata",
		strings.Replace(orderOf(file, ""), "chat/completions", "embeddings", 1): "endpoint", strings.Replace(orderOf(file, ""), "24h", "1h", 1): "completion_window",
		orderOf(file, `,"output_expires_after":{"anchor":"created_at","seconds":1}`): "output_expires_after",
	} {
		mentions(t, r.expect(400, "POST", "/v1/batches", body), "error.message", words)
	}
	r.expect(404, "POST", "/v1/batches", orderOf("file-none", ""))
	for _, path := range []string{"/v1/batches/batch_none", "/v1/batches/%00", "/v1/files/%ff", "/v1/files/file-1-batch_none-output", "/v1/models"} {
		r.expect(404, "GET", path, "")
	}
	for _, query := range []string{"limit=0", "limit=101", "limit=x", "order=up"} {
		r.expect(400, "GET", "/v1/batches?"+query, "")
	}
	has(t, r.get("/v1/batches"), "data", "[]", "has_more", "false")
}

func TestBatchesArePagedNewestFirst(t *testing.T) {
	r := newRig(t, t.TempDir())
	// A batch of another kind is no part of this API.
	other := must(r.service.Preflight.Create(t.Context(), must(r.service.Preflight.Check(t.Context(), preflight.Request{
		Job: &job.Job{Definition: job.Definition{Ask: job.Ask{Model: "demo"}}}, Prompts: []string{"hello"},
	}))(t)))(t)
	r.expect(404, "POST", "/v1/batches/"+other.ID+"/cancel", "")
	var want, got []string
	for _, content := range []string{ask("a", "vllm", ""), "broken", ask("a", "vllm", ""), ask("b", "vllm", "")} {
		want = slices.Insert(want, 0, r.create(content))
	}
	after := ""
	for _, more := range []string{"true", "false"} {
		page := r.get("/v1/batches?limit=2&after=" + after)
		has(t, page, "has_more", more, "first_id", page.Get("data.0.id").Raw)
		after = page.Get("last_id").Str
		got = append(got, page.Get("data.0.id").Str, page.Get("data.1.id").Str)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkLines(b *testing.B) {
	const count = 10_000
	r, lines := hostedRig(b), make([]string, count)
	for i := range lines {
		lines[i] = ask(fmt.Sprint(i), "vllm", "")
	}
	for b.Loop() {
		done := r.await(r.create(lines...), "status", "completed")
		r.send("GET", "/v1/files/"+done.Get("output_file_id").Str+"/content", "", "")
	}
	b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), "lines/s")
}
