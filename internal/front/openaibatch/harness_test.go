package openaibatch_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/control"
	"github.com/tranche/tranche/internal/front/openaibatch"
	"github.com/tranche/tranche/internal/provider"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/run/host"
	"github.com/tranche/tranche/internal/spec/config"
)

const uploadLimit = 3 << 20

// rig is the handler, a store and a fake provider that every profile points to.
type rig struct {
	testing.TB
	fake    *vendors
	service *control.Services
	url     string
	// checks holds replies to OpenAI's document, where that is at hand.
	checks *document
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// newRig has no host until serve is called.
func newRig(t testing.TB, store string) *rig {
	r := &rig{TB: t, fake: newFake(t), checks: documentIfAny(t)}
	t.Setenv("FAKE_KEY", "secret")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	cfg := &config.Config{Profiles: map[string]config.Profile{}}
	for name, p := range map[string]config.Profile{
		"vllm": {Provider: "openai"}, "responses": {Provider: "openai", API: "responses"}, "ollama": {Provider: "ollama"},
		"groq": {Provider: "groq"}, "deepseek": {Provider: "deepseek"}, "anthropic": {Provider: "anthropic"}, "gemini": {Provider: "gemini"},
		"bedrock": {Provider: "bedrock", Region: "us-east-1"}, "retired": {Provider: "openai"}, "keyless": {Provider: "anthropic"},
	} {
		p.Model, p.BaseURL, p.APIKeyEnv = name, r.fake.URL, "FAKE_KEY"
		if name == "keyless" {
			p.APIKeyEnv = "KEY_THAT_IS_NOT_SET"
		}
		if name == "vllm" {
			p.Price = &config.Price{Input: new(price.Dollar), Output: new(price.Dollar)}
		}
		cfg.Profiles[name] = p
	}
	r.service = must(control.Open(t.Context(), store, cfg, provider.NewResolver(cfg)))(t)
	t.Cleanup(func() { r.service.Close() })
	server := httptest.NewServer(openaibatch.Handler(r.service, uploadLimit))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func hostedRig(t testing.TB) *rig {
	r := newRig(t, t.TempDir())
	r.serve()
	return r
}

func (r *rig) serve() (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var serving sync.WaitGroup
	h := host.New(r.service.Store, r.service.Config, r.service.Resolve, false)
	serving.Go(func() { h.Serve(ctx, slog.New(slog.DiscardHandler)) })
	stop = func() {
		cancel()
		serving.Wait()
	}
	r.Cleanup(stop)
	return stop
}

func (r *rig) send(method, path, contentType, body string) (int, string) {
	r.Helper()
	request := must(http.NewRequestWithContext(r.Context(), method, r.url+path, strings.NewReader(body)))(r)
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		r.Fatal(err)
	}
	defer response.Body.Close()
	reply := string(must(io.ReadAll(response.Body))(r))
	if response.Header.Get("Content-Type") == "application/json" {
		r.checks.reply(r, method, request.URL.Path, response.StatusCode, reply)
	}
	return response.StatusCode, reply
}

// expect makes a call that must have this status.
func (r *rig) expect(status int, method, path, body string) gjson.Result {
	r.Helper()
	got, reply := r.send(method, path, "application/json", body)
	if got != status {
		r.Fatalf("%s %s: got %d, want %d: %s", method, path, got, status, reply)
	}
	return gjson.Parse(reply)
}

func (r *rig) get(path string) gjson.Result {
	r.Helper()
	return r.expect(200, "GET", path, "")
}

// post uploads a form of names and values.
func (r *rig) post(fields ...string) (int, gjson.Result) {
	r.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for i := 0; i < len(fields); i += 2 {
		if fields[i] == "file" {
			must(io.WriteString(must(form.CreateFormFile("file", "läuft.jsonl"))(r), fields[i+1]))(r)
		} else if err := form.WriteField(fields[i], fields[i+1]); err != nil {
			r.Fatal(err)
		}
	}
	form.Close()
	status, reply := r.send("POST", "/v1/files", form.FormDataContentType(), body.String())
	return status, gjson.Parse(reply)
}

func (r *rig) upload(content string) string {
	r.Helper()
	status, file := r.post("file", content, "purpose", "batch")
	if status != 200 {
		r.Fatalf("uploading: %d %s", status, file)
	}
	return file.Get("id").Str
}

func orderOf(fileID, more string) string {
	return fmt.Sprintf(`{"input_file_id":%q,"endpoint":"/v1/chat/completions","completion_window":"24h"%s}`, fileID, more)
}

func (r *rig) create(lines ...string) (id string) {
	r.Helper()
	return r.expect(200, "POST", "/v1/batches", orderOf(r.upload(strings.Join(lines, "\n")), "")).Get("id").Str
}

// await polls a batch until a field has a value.
func (r *rig) await(id, field, value string) gjson.Result {
	r.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		b := r.get("/v1/batches/" + id)
		if b.Get(field).String() == value {
			return b
		}
		if time.Now().After(deadline) {
			r.Fatalf("%s never became %s: %s", field, value, b)
		}
	}
}

// results returns the lines of both files by custom_id.
func (r *rig) results(b gjson.Result) map[string]gjson.Result {
	r.Helper()
	lines := map[string]gjson.Result{}
	for _, field := range []string{"output_file_id", "error_file_id"} {
		if id := b.Get(field).Str; id != "" {
			_, content := r.send("GET", "/v1/files/"+id+"/content", "", "")
			has(r, r.get("/v1/files/"+id), "bytes", fmt.Sprint(len(content)), "purpose", `"batch_output"`)
			for text := range strings.Lines(content) {
				line := gjson.Parse(text)
				name := line.Get("custom_id").Str
				if lines[name].Exists() || (line.Get("response.status_code").Int() == 200) != (field == "output_file_id") {
					r.Errorf("a line is there twice, or in the wrong file: %s", text)
				}
				r.checks.line(r, line)
				lines[name] = line
			}
		}
	}
	if total := b.Get("request_counts.total").Int(); int64(len(lines)) != total {
		r.Errorf("%d lines came back of %d", len(lines), total)
	}
	return lines
}

func (r *rig) run(lines ...string) map[string]gjson.Result {
	r.Helper()
	return r.results(r.await(r.create(lines...), "status", "completed"))
}

func lineOf(id, body string) string {
	return fmt.Sprintf(`{"custom_id":%q,"method":"POST","url":"/v1/chat/completions","body":{%s}}`, id, body)
}

// ask is a line whose id is also its cue.
func ask(word, model, more string) string {
	return lineOf(word, fmt.Sprintf(`"model":%q,"messages":[{"role":"user","content":"say:%s"}]%s`, model, word, more))
}

// has checks paths and their JSON, in turn. "" is a field that is absent.
func has(t testing.TB, value gjson.Result, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := value.Get(pairs[i]).Raw; got != pairs[i+1] {
			t.Errorf("%s is %s, want %s, in %.2000s", pairs[i], got, pairs[i+1], value.Raw)
		}
	}
}

func mentions(t testing.TB, value gjson.Result, path, words string) {
	t.Helper()
	if !strings.Contains(value.Get(path).Str, words) {
		t.Errorf("%s does not say %q, in %.2000s", path, words, value.Raw)
	}
}
