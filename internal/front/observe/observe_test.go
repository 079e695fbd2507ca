package observe_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/front/observe"
	"github.com/tranche/tranche/model"
)

// secret is in every row, answer, error and key, and must reach no observer.
const secret = "s3cret"

// world is a folder with a job, its provider, and a collector of traces at url.
type world struct {
	*testing.T
	folder, url string
	mu          sync.Mutex
	received    []byte
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, folder: t.TempDir()}
	provider := fake.Chat(t, func(r fake.Request) fake.Answer {
		return fake.Answer{
			Text:  map[bool]string{false: `{"label": "` + secret + `"}`, true: secret}[strings.Contains(r.Prompt, "garbled")],
			Usage: model.Usage{InputTokens: 10, OutputTokens: 5},
		}
	})
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.URL.Path == "/v1/traces" {
			w.mu.Lock()
			defer w.mu.Unlock()
			// Messages of one type, joined, read as one with all their lists.
			w.received = append(w.received, body...)
		}
	}))
	t.Cleanup(collector.Close)
	w.url = collector.URL
	for name, content := range map[string]string{
		"rows.csv":     "text\n" + secret + " one\n" + secret + " garbled\n",
		"job.yaml":     "{batch_id: b, dataset: rows.csv, model: own, prompt_template: '{text}', output_schema: label, max_retries: 1}",
		"tranche.yaml": "profiles: {own: {provider: openai, model: m, base_url: '" + provider + "/v1', api_key_env: OWN_KEY, price: {input: 1, output: 2}}}",
	} {
		if err := os.WriteFile(filepath.Join(w.folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return w
}

func (w *world) command(line string, env ...string) *exec.Cmd {
	command := exec.CommandContext(w.Context(), testenv.Binary(w), append(strings.Fields(line), "--json", "--config", "tranche.yaml")...)
	command.Dir, command.Env = w.folder, append([]string{"HOME=" + w.folder, "OWN_KEY=" + secret, "OTEL_EXPORTER_OTLP_ENDPOINT=" + w.url}, env...)
	return command
}

// run returns what a command printed. A run with a failed item exits 1, so the status is not looked at.
func (w *world) run(line string, env ...string) gjson.Result {
	output, _ := w.command(line, env...).Output()
	return gjson.ParseBytes(output)
}

// wantTraces checks the spans under each row's trace id.
func (w *world) wantTraces(service string, byRow ...string) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	var data otlp.TracesData
	if err := proto.Unmarshal(w.received, &data); err != nil || strings.Contains(string(w.received), secret) || !strings.Contains(string(w.received), service) {
		w.Fatalf("%v: the collector has %q", err, w.received)
	}
	traces := map[string][]string{}
	for _, resource := range data.ResourceSpans {
		for _, span := range resource.ScopeSpans[0].Spans {
			id := hex.EncodeToString(span.TraceId)
			traces[id] = append(traces[id], fmt.Sprintf("%s%s(%s)", strings.Repeat(">", len(span.ParentSpanId)/8), span.Name, span.Status.GetMessage()))
		}
	}
	for row, want := range byRow {
		id := w.run("items b").Get(fmt.Sprint(row, ".trace_id")).Str
		if got := strings.Join(slices.Sorted(slices.Values(traces[id])), " "); got != want {
			w.Errorf("row %d has the spans %s, want %s", row+1, got, want)
		}
	}
}

const (
	goodTrace = ">chat openai/m() item()"
	badCalls  = ">chat openai/m(invalid_json) >chat openai/m(invalid_json) "
	badTrace  = badCalls + "item(invalid_json)"
)

func TestRunTracesEachItemOnceForEachTry(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run("run -f job.yaml", "OTEL_SERVICE_NAME=nightly")
	w.wantTraces("nightly", goodTrace, badTrace)
	w.run("run -f job.yaml --retry-failed")
	w.wantTraces("tranche", goodTrace, badCalls+badTrace+" item(invalid_json)")
}

func TestTracesCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"OTEL_SDK_DISABLED=true", "OTEL_TRACES_EXPORTER=none", "OTEL_TRACES_SAMPLER=always_off", "OTEL_EXPORTER_OTLP_PROTOCOL=grpc"} {
		w := newWorld(t)
		if state := w.run("run -f job.yaml", setting).Get("state").Str; state != "completed" {
			t.Errorf("with %s the batch is %q", setting, state)
		}
		w.wantTraces("", "", "")
	}
}

func TestNothingObservesByDefault(t *testing.T) {
	for _, name := range []string{"OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"} {
		t.Setenv(name, "")
	}
	if tracer, err := observe.NewTracer(t.Context(), nil, ""); err != nil || observe.Finished(nil, tracer) != nil {
		t.Errorf("got %v, %v", tracer, err)
	}
}

// host starts a command that hosts batches, and has it run the job. stop ends it, and returns its log.
func (w *world) host(line string) (printed *json.Decoder, stop func() string) {
	w.Helper()
	w.run("create job.yaml")
	w.run("start b")
	var log strings.Builder
	command := w.command(line)
	command.Stderr = &log
	output, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		w.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); w.run("show b").Get("state").Str != "completed"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatal("the batch never completes")
		}
	}
	return json.NewDecoder(output), func() string {
		if err := command.Process.Signal(os.Interrupt); err != nil {
			w.Skip("this system cannot interrupt a process: ", err)
		}
		if err := command.Wait(); err != nil || strings.Contains(log.String(), secret) {
			w.Errorf("%v: %s", err, &log)
		}
		return log.String()
	}
}

func TestAWorkerTraces(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	_, stop := w.host("worker")
	stop()
	w.wantTraces("tranche", goodTrace, badTrace)
}

func TestServeTracesMeasuresAndLogs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	printed, stop := w.host("serve --addr 127.0.0.1:0")
	var where map[string]string
	if err := printed.Decode(&where); err != nil || where["sign_in_url"] != where["url"]+"/signin?token="+where["token"] {
		t.Fatal(where, err)
	}
	scrape := func(token string) (int, string) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, where["url"]+"/metrics", nil)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.StatusCode, string(body)
	}
	if status, _ := scrape("wrong"); status != http.StatusUnauthorized {
		t.Errorf("a wrong token gets %d", status)
	}
	_, metrics := scrape(where["token"])
	for _, line := range []string{
		`tranche_batches{state="completed"} 1`, `tranche_items{state="failed"} 1`, `tranche_items_finished_total{outcome="invalid_json"} 1`,
		`tranche_model_calls_total 3`, `tranche_tokens_total{direction="output"} 15`, `tranche_cost_usd_total 6e-05`,
		`tranche_http_request_seconds_count{route="refused",status="401"} 1`,
	} {
		if !strings.Contains(metrics, "\n"+line+"\n") || strings.Contains(metrics, secret) {
			t.Fatalf("no %s, or a row's text, in:\n%s", line, metrics)
		}
	}
	for line := range strings.Lines(stop()) {
		if !gjson.Valid(line) || strings.Contains(line, where["token"]) {
			t.Errorf("the log has: %s", line)
		}
	}
	w.wantTraces("tranche", goodTrace, badTrace)
}
