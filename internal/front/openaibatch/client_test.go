package openaibatch_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/testenv"
)

const token = "a-token-that-is-long-enough"

// startServe returns a function that kills the server, and its address.
func startServe(ctx context.Context, t *testing.T, binary, dir, address, providerURL string) (kill func(), _ string) {
	server := exec.CommandContext(ctx, binary, "serve", "--addr", address)
	server.Dir, server.Env = dir, []string{"HOME=" + dir, "TRANCHE_TOKEN=" + token, "OPENAI_BASE_URL=" + providerURL}
	server.Stderr = t.Output()
	announced := bufio.NewReader(must(server.StdoutPipe())(t))
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	kill = func() {
		_ = server.Process.Kill() // It may have been killed already.
		_ = server.Wait()
	}
	t.Cleanup(kill)
	_, address, _ = strings.Cut(must(announced.ReadString('\n'))(t), "http://")
	return kill, strings.TrimSpace(address)
}

func TestOpenAIsClientCompletesABatchAcrossAKill(t *testing.T) {
	openai := testenv.Named(t, "TRANCHE_TEST_OPENAI", "the folder of npm's openai package")
	const early, late = 40, 60
	node, binary, dir, provider := testenv.Program(t, "node"), testenv.Binary(t), t.TempDir(), newFake(t)
	lines := []string{ask("many", "openai/m", `,"n":2`)}
	for i := range early {
		lines = append(lines, ask(fmt.Sprint("early", i), "openai/m", ""))
	}
	for i := range late {
		// Another model has its own slots, so that these hold up none of the others.
		lines = append(lines, ask(fmt.Sprint("hold", i), "openai/slow", ""))
	}
	input := filepath.Join(dir, "requests.jsonl")
	if err := os.WriteFile(input, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	kill, address := startServe(ctx, t, binary, dir, "127.0.0.1:0", provider.URL)

	var printed, complaints strings.Builder
	client := exec.CommandContext(ctx, node, filepath.Join("testdata", "client.cjs"), input)
	client.Env = []string{"TRANCHE_TEST_OPENAI=" + openai, "OPENAI_BASE_URL=http://" + address + "/v1", "OPENAI_API_KEY=" + token}
	client.Stdout = &printed
	progress := bufio.NewScanner(must(client.StderrPipe())(t))
	if err := client.Start(); err != nil {
		t.Fatal(err)
	}
	inFlight := 0
	for progress.Scan() {
		if !strings.HasPrefix(progress.Text(), "completed") {
			fmt.Fprintln(&complaints, progress.Text())
		}
		if inFlight == 0 && progress.Text() == fmt.Sprint("completed ", early) && len(provider.received()) > early {
			kill()
			close(provider.held)
			inFlight = len(provider.received()) - early
			startServe(ctx, t, binary, dir, address, provider.URL)
		}
	}
	if err := client.Wait(); err != nil || inFlight == 0 {
		t.Fatalf("the client ended with %v, and %d calls were in flight at the kill\n%s", err, inFlight, &complaints)
	}

	report := gjson.Parse(printed.String())
	has(t, report, "batch.status", `"completed"`, "batch.request_counts", `{"total":101,"completed":100,"failed":1}`, "batch.metadata.job", `"nightly"`,
		"outputs.#", "100", "errors.#.response.body.error.param", `["n"]`, "inputIsKept", "true", "listed", `["failed","completed"]`, "filesLeft", "0",
		"lateCancel", `"ConflictError illegal_transition"`, "deletedFile", `"NotFoundError not_found"`)
	mentions(t, report, "wrongKey", "AuthenticationError")
	for i, line := range report.Get("outputs").Array() {
		word := cueOf(lines[i+1])
		has(t, line, "custom_id", `"`+word+`"`, message+"content", `"re: `+word+`"`)
		if calls := len(provider.sent(word)); calls > 2 || calls > 1 && i < early {
			t.Errorf("%s was sent %d times; only a call in flight at the kill may be sent again", word, calls)
		}
	}
}
