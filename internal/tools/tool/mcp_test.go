package tool

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
)

// serveVariable makes the test program an MCP server.
const serveVariable = "TRANCHE_TEST_SERVE_MCP"

type said struct {
	Text string `json:"text,omitempty"`
}

func addTool(server *mcp.Server, name string, answer func(context.Context, string) (string, error)) {
	tool := &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "echo"}}
	mcp.AddTool(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in said) (*mcp.CallToolResult, any, error) {
		text, err := answer(ctx, in.Text)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
	})
}

func testServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ServerOptions{PageSize: 2})
	addTool(server, "echo", func(_ context.Context, text string) (string, error) { return text, nil })
	addTool(server, "fail", func(_ context.Context, text string) (string, error) { return "", errors.New(text) })
	addTool(server, "wait", func(ctx context.Context, _ string) (string, error) {
		select {
		case <-ctx.Done():
		case <-time.After(5 * time.Second):
		}
		return "late", nil
	})
	return server
}

func serveStdio() {
	server := testServer()
	addTool(server, "env", func(_ context.Context, name string) (string, error) { return os.Getenv(name), nil })
	addTool(server, "pid", func(context.Context, string) (string, error) { return strconv.Itoa(os.Getpid()), nil })
	addTool(server, "exit", func(context.Context, string) (string, error) { panic("the server stops") })
	addTool(server, "deaf", func(context.Context, string) (string, error) { return "deaf", nil })
	_ = server.Run(context.Background(), &mcp.IOTransport{Reader: deafened{os.Stdin}, Writer: os.Stdout})
}

// deafened stops reading once the tool "deaf" has been called.
type deafened struct{ *os.File }

func (d deafened) Read(p []byte) (int, error) {
	n, err := d.File.Read(p)
	if strings.Contains(string(p[:n]), `"deaf"`) {
		time.Sleep(time.Hour)
	}
	return n, err
}

func serving(server config.MCPServer) *config.Config {
	return &config.Config{MCPServers: map[string]config.MCPServer{"s": server}}
}

func overPipes(t *testing.T) *config.Config {
	self, err := os.Executable()
	ok(t, err)
	return serving(config.MCPServer{Command: []string{self}, Env: map[string]string{serveVariable: "1"}, PassEnv: []string{"PASSED"}})
}

// overLoopback also returns a function that makes the server forget its sessions.
func overLoopback(t *testing.T) (cfg *config.Config, restart func()) {
	t.Setenv("TEST_TOKEN", "token")
	var handler atomic.Pointer[mcp.StreamableHTTPHandler]
	restart = func() {
		server := testServer()
		handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	}
	restart()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer token" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return serving(config.MCPServer{URL: server.URL, TokenEnv: "TEST_TOKEN"}), restart
}

func (b bench) timesOut(name string, arguments args) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.Context(), 300*time.Millisecond)
	defer cancel()
	if got := b.set.Run(ctx, b.env, toolCall(name, arguments)); !got.IsError || !strings.Contains(got.Text, "deadline") {
		b.Errorf("%s gave %+v", name, got)
	}
}

func TestServersAnswerOverBothTransports(t *testing.T) {
	remote, _ := overLoopback(t)
	for name, cfg := range map[string]*config.Config{"stdio": overPipes(t), "http": remote} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, cfg, approving("s.echo", "s.fail", "s.wait"))
			b.offers("s__echo s__fail s__wait")
			b.fails("s__fail", args{"text": "no luck"}, "Error: no luck")
			b.fails("s__echo", args{"text": 1}, "bad arguments")
			b.timesOut("s__wait", args{})
			var calls sync.WaitGroup
			for n := range 20 {
				calls.Go(func() { b.gives("s__echo", args{"text": fmt.Sprint("é", n)}, fmt.Sprint("é", n)) })
			}
			calls.Wait()
			if b.set.Writes("s__echo") || !b.set.Writes("s__fail") {
				t.Error("only a tool marked read-only does not write")
			}
		})
	}
}

func TestAServersToolsAreApprovedOneByOne(t *testing.T) {
	cfg, _ := overLoopback(t)
	b := newBench(t, cfg, Scope{Allowed: []string{"s"}, Approved: []string{"s.echo"}})
	b.offers("s__echo s__fail s__wait")
	b.gives("s__echo", args{"text": "hi"}, "hi")
	b.refuses("s__fail", args{}, "not approved")
	newBench(t, cfg, Scope{Allowed: []string{"s.echo"}, Approved: []string{"s"}}).offers("s__echo")
}

func TestAStartedServerGetsNoKeysIsRestartedAndEnds(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "secret")
	t.Setenv("PASSED", "passed")
	box := NewBox(overPipes(t))
	defer box.Close()
	set, err := box.Set(t.Context(), approving("s"))
	ok(t, err)
	b := bench{t, set, &Env{}}
	b.gives("s__env", args{"text": "OPENAI_API_KEY"}, "(no output)")
	b.gives("s__env", args{"text": "PASSED"}, "passed")
	for range 3 {
		b.fails("s__exit", args{}, "the MCP server s")
		b.gives("s__echo", args{"text": "back"}, "back")
	}
	pid, err := strconv.Atoi(b.call("s__pid", args{}).Text)
	ok(t, err)
	box.Close()
	if server, err := os.FindProcess(pid); err == nil && server.Signal(syscall.Signal(0)) == nil {
		t.Error("the server outlived the box")
	}
	b.fails("s__echo", args{}, "is closed")
}

func TestAServerThatStopsReadingIsReplaced(t *testing.T) {
	t.Parallel()
	b := newBench(t, overPipes(t), approving("s"))
	b.timesOut("s__deaf", args{})
	b.timesOut("s__echo", args{"text": strings.Repeat("x", 200<<10)})
	b.gives("s__echo", args{"text": "back"}, "back")
}

func TestAForgottenSessionIsMadeAgain(t *testing.T) {
	cfg, restart := overLoopback(t)
	b := newBench(t, cfg, approving("s"))
	restart()
	b.gives("s__echo", args{"text": "again"}, "again")
}

func TestServersThatCannotBeUsed(t *testing.T) {
	cfg, _ := overLoopback(t)
	url := cfg.MCPServers["s"].URL
	redirecting := httptest.NewServer(http.RedirectHandler(url, http.StatusTemporaryRedirect))
	defer redirecting.Close()
	for words, server := range map[string]config.MCPServer{
		"not found":       {Command: []string{"no-such-program"}},
		"last words":      {Command: []string{"sh", "-c", "echo last words >&2"}},
		"Unauthorized":    {URL: url},
		"is not set":      {URL: url, TokenEnv: "TEST_UNSET_TOKEN"},
		"another address": {URL: redirecting.URL, TokenEnv: "TEST_TOKEN"},
	} {
		_, err := NewBox(serving(server)).Set(t.Context(), approving("s"))
		hasProblem(t, err, problem.InvalidConfig, words)
	}
	box := NewBox(cfg)
	defer box.Close()
	_, err := box.Set(t.Context(), approving("s.ech"))
	hasProblem(t, err, problem.InvalidJob, `did you mean "echo"?`)
}

func TestOfferedNamesArePortableAndDistinct(t *testing.T) {
	seen := map[string]bool{}
	for _, pair := range [][2]string{
		{"a", "b__c"}, {"a__b", "c"}, {"a_", "b"}, {"a", "_b"}, {"a", "b.c"}, {"a", "b/c"}, {"a", "b_c"}, {"1", "2"}, {"é", "世"},
		{"a", strings.Repeat("x", 99) + "1"}, {"a", strings.Repeat("x", 99) + "2"},
	} {
		name := offeredName(pair[0], pair[1])
		if seen[name] || !portableName.MatchString(name) {
			t.Errorf("%q is offered as %q", pair, name)
		}
		seen[name] = true
	}
}
