package model_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/openai"
)

func TestOllamasContextGrowsOnlyAsFarAsItHelps(t *testing.T) {
	r := newRig(t, subjectNamed("ollama"))
	tooLong := reply{status: 400, body: `{"error":"the input length exceeds the context length"}`}
	full := reply{body: `{"message":{"content":"a"},"done":true,"done_reason":"length","prompt_eval_count":8000,"eval_count":192}`}
	long := ask(strings.Repeat("word ", 2000))
	for i, step := range []struct {
		request *model.Request
		out     reply
		fault   model.Fault
		context int64
	}{
		{ask(strings.Repeat("word ", 30_000)), tooLong, model.TooLarge, 0},
		{withExtra(ask("hi"), "options", `{"num_ctx":512}`), tooLong, model.TooLarge, 512},
		{long, tooLong, model.Transient, 0},
		{long, full, model.Transient, 8192},
		{long, tooLong, model.Transient, 16_384},
		{long, tooLong, model.TooLarge, 20_000},
		{long, reply{status: 500, body: `{"error":"model requires more system memory than is available"}`}, model.Transient, 20_000},
		{long, tooLong, model.TooLarge, 10_000},
	} {
		_, sent, err := r.call(step.request, step.out)
		if faultOf(t, err).Fault != step.fault || gjson.Get(sent.body, "options.num_ctx").Int() != step.context {
			t.Errorf("step %d gave %v with %s", i, faultOf(t, err).Fault, gjson.Get(sent.body, "options"))
		}
	}
}

func TestAProxyWithoutOllamasOwnAPIGetsChatCompletions(t *testing.T) {
	r := newRig(t, subjectNamed("ollama"))
	if fault := r.refused(reply{status: 404, body: "404 page not found"}); fault.Fault != model.Transient || r.pathOf(ask("hi")) != "/completions" {
		t.Errorf("got %+v", fault)
	}
}

func TestAGatewayBeforeOllamaKeepsChatCompletions(t *testing.T) {
	r, long := newRig(t, subjectNamed("chat")), ask(strings.Repeat("word ", 600))
	answer := reply{body: `{"system_fingerprint":"fp_ollama","choices":[{"message":{"content":"a"},"finish_reason":"stop"}],"usage":{"prompt_tokens":700,"completion_tokens":1}}`}
	for _, out := range []reply{answer, {status: 403, body: `{"error":"no such route"}`}} {
		if _, _, err := r.call(long, out); faultOf(t, err).Fault != model.Transient {
			t.Fatalf("%s gave %v", out.body, err)
		}
	}
	if response, _, err := r.call(long, answer); err != nil || response.Message.Text != "a" {
		t.Errorf("got %+v, %v", response, err)
	}
}

// startOllama serves the model "tiny", whose tokens are bytes. It holds 2,048 of them by default, and at most 4,096.
func startOllama(t *testing.T) (url string) {
	program, python, script := testenv.Program(t, "ollama"), testenv.Program(t, "python3"), testenv.Data(t, "tiny_gguf.py")
	home := t.TempDir()
	ctx, stop := context.WithCancel(context.Background())
	command := func(name string, args ...string) *exec.Cmd {
		c := exec.CommandContext(ctx, name, args...)
		c.Dir, c.Env = home, append(os.Environ(), "HOME="+home, "OLLAMA_HOST="+url, "OLLAMA_NO_CLOUD=1", "OLLAMA_CONTEXT_LENGTH=2048")
		return c
	}
	url = "http://127.0.0.1:0"
	server := command(program, "serve")
	// It ends its runners only if it is asked to stop.
	server.Cancel, server.WaitDelay = func() error { return server.Process.Signal(os.Interrupt) }, 10*time.Second
	log := must(server.StderrPipe())(t)
	if err := server.Start(); err != nil {
		stop()
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stop()
		_ = server.Wait() // It reports only that it was stopped.
	})
	defer time.AfterFunc(time.Minute, stop).Stop()
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if _, address, ready := strings.Cut(lines.Text(), "Listening on "); ready {
			url = "http://" + strings.Fields(address)[0]
			break
		}
	}
	go io.Copy(io.Discard, log) //nolint:errcheck // A full pipe would block the server.
	if err := os.WriteFile(filepath.Join(home, "Modelfile"), []byte("FROM ./tiny.gguf\nPARAMETER num_thread 1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []*exec.Cmd{command(python, script, "tiny.gguf", "--context", "4096"), command(program, "create", "tiny")} {
		if output, err := c.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", c, err, output)
		}
	}
	return url
}

func TestAgainstOllama(t *testing.T) {
	url := startOllama(t)
	for _, stream := range []bool{false, true} {
		t.Run(fmt.Sprint("stream ", stream), func(t *testing.T) {
			ollama := must(openai.New(t.Context(), openai.Config{Provider: "ollama", Model: "tiny", BaseURL: url}))(t)
			generate := func(prompt string) (response *model.Response, err error) {
				request := ask(prompt)
				request.Stream, request.Params.Temperature = stream, new(0.0)
				request.Schema = json.RawMessage(`{"type":"object","properties":{"label":{"enum":["billing","bug"]}},"required":["label"]}`)
				for range 3 {
					if response, err = ollama.Generate(t.Context(), request); err == nil || faultOf(t, err).Fault != model.Transient {
						break
					}
				}
				return response, err
			}
			for _, prompt := range []string{"hi", strings.Repeat("word ", 600)} {
				response := must(generate(prompt))(t)
				if response.Stop != model.Done || !strings.HasPrefix(gjson.Get(response.Message.Text, "label").Str, "b") || response.Usage.InputTokens < int64(len(prompt)) {
					t.Errorf("%d bytes gave %s", len(prompt), response.Raw)
				}
			}
			if _, err := generate(strings.Repeat("word ", 1000)); faultOf(t, err).Fault != model.TooLarge {
				t.Errorf("a prompt over the model's context gave %v", err)
			}
		})
	}
	// Through Chat Completions it does cut the prompt, and says nothing.
	chat := must(openai.New(t.Context(), openai.Config{Model: "tiny", BaseURL: url + "/v1", API: "chat"}))(t)
	_, err := chat.Generate(t.Context(), capped(ask(strings.Repeat("word ", 4000)), 5))
	if fault := faultOf(t, err); fault.Fault != model.TooLarge || fault.Usage == nil {
		t.Errorf("got %+v", fault)
	}
	// A cut that the counts do not show is avoided too, where the profile leaves the API open.
	for _, stream := range []bool{false, true} {
		taken, request := must(openai.New(t.Context(), openai.Config{Model: "tiny", BaseURL: url + "/v1"}))(t), capped(ask(strings.Repeat("word ", 600)), 5)
		request.Stream = stream
		response, err := taken.Generate(t.Context(), request)
		for try := 0; try < 3 && err != nil && faultOf(t, err).Fault == model.Transient; try++ {
			response, err = taken.Generate(t.Context(), request)
		}
		if err != nil || response.Usage.InputTokens < 3000 {
			t.Errorf("taken for OpenAI, it gave %+v, %v", response, err)
		}
	}
}
