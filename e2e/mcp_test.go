//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// mcpRole is the variable that turns this test program into an MCP server.
const mcpRole = "TRANCHE_TEST_MCP_SERVER"

func trackerServer() *mcp.Server {
	type ticket struct {
		ID string `json:"id"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "tracker", Version: "1"}, nil)
	for _, name := range []string{"search", "close"} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(_ context.Context, _ *mcp.CallToolRequest, in ticket) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "did " + name + " " + in.ID + os.Getenv("FAKE_KEY")}}}, nil, nil
		})
	}
	return server
}

func TestMCPToolsNeedApprovalOverEitherTransport(t *testing.T) {
	t.Parallel()
	for name, declare := range map[string]func(*user) string{
		"stdio": func(u *user) string {
			self, err := os.Executable()
			u.must(err)
			return fmt.Sprintf("{command: [%q], env: {%s: '1'}}", self, mcpRole)
		},
		"http": func(u *user) string {
			tracker := trackerServer()
			handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tracker }, nil)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				equal(u, "authorization", r.Header.Get("Authorization"), "Bearer open-sesame")
				handler.ServeHTTP(w, r)
			}))
			u.Cleanup(server.Close)
			u.setenv("TRACKER_TOKEN=open-sesame")
			return fmt.Sprintf("{url: %q, token_env: TRACKER_TOKEN}", server.URL)
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.configure("mcp_servers:\n  tracker: " + declare(u))
			results := u.useTools("--tool tracker --approve tracker.search", call{"tracker__search", `{"id":"PROMPT"}`}, call{"tracker__close", `{"id":"PROMPT"}`})
			equal(u, "the approved call's result", results[0], "did search t1")
			contains(u, results[1], "approv")
			lacks(u, results[1], "did close")
		})
	}
}

func TestAnMCPServerThatCannotStartFailsNoRow(t *testing.T) {
	u := begin(t)
	u.configure("mcp_servers:\n  tracker: {command: [sh, -c, 'echo no such database >&2; exit 1']}\n")
	u.table(3)
	u.run(2, label("--tool", "tracker", "--approve", "tracker")...).says("tracker", "no such database")
	u.sent(0)
}
