package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Llama starts a real llama.cpp server for the length of the test, and returns
// its base URL, which ends in /v1. It takes any key and any model's name. Its
// model knows nothing, but fits a schema and calls tools that are offered. A
// token is a byte, and each of its 4 slots holds 4,096 of them.
func Llama(t testing.TB) (baseURL string) {
	t.Helper()
	baseURL, _ = LlamaOn(t, "0")
	return baseURL
}

// LlamaOn is Llama on a port that an earlier one has left. stop kills the server.
func LlamaOn(t testing.TB, port string) (baseURL string, stop func()) {
	t.Helper()
	program, python, script := Program(t, "llama-server"), Program(t, "python3"), Data(t, "tiny_gguf.py")
	weights := filepath.Join(t.TempDir(), "tiny.gguf")
	if output, err := exec.Command(python, script, weights, "--context", "4096").CombinedOutput(); err != nil {
		t.Fatalf("cannot write the tiny model: %v\n%s", err, output)
	}

	// It names the port that it was given once the model is loaded.
	const ready = "is listening on "
	said, stop := serve(t, regexp.MustCompile(ready+`\S+`), func(server *exec.Cmd) {
		// The server would take a key and other settings from these.
		server.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "LLAMA_") })
	}, program, "-m", weights, "--host", "127.0.0.1", "--port", port, "-c", "16384", "-np", "4", "-t", "1", "--alias", "tiny", "--offline", "--no-webui")
	return strings.TrimPrefix(said, ready) + "/v1", stop
}
