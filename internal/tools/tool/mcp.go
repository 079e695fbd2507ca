package tool

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/semaphore"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

const (
	// connectTimeout leaves time for a server that installs itself when started.
	connectTimeout = 2 * time.Minute
	maxServerTools = 2000
)

var notPortable = regexp.MustCompile(`[^a-zA-Z0-9_-]|^[^a-zA-Z]`)

// server is one MCP server, with at most one live connection.
type server struct {
	name     string
	declared config.MCPServer
	alive    context.Context
	end      context.CancelFunc

	// turn guards the fields below, and can be waited for with a context.
	turn *semaphore.Weighted
	link *link
	// tools is listed once, so that a conversation's tools stay the same.
	tools []serverTool
}

type serverTool struct {
	Func
	ownName string
}

func newServer(name string, declared config.MCPServer) *server {
	s := &server{name: name, declared: declared, turn: semaphore.NewWeighted(1)}
	s.alive, s.end = context.WithCancel(context.Background())
	return s
}

func (s *server) close() {
	s.end()
	_ = s.turn.Acquire(context.Background(), 1)
	defer s.turn.Release(1)
	if s.link != nil {
		s.link.close()
	}
}

// connected returns the live connection, making one if need be, and the tools.
func (s *server) connected(ctx context.Context) (*link, []serverTool, error) {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	defer s.turn.Release(1)
	if s.alive.Err() != nil {
		return nil, nil, fmt.Errorf("the connection to the MCP server %s is closed", s.name)
	}
	if s.link != nil && !s.link.broken.Load() {
		return s.link, s.tools, nil
	}
	if s.link != nil {
		s.link.close()
	}
	if err := s.connect(ctx); err != nil {
		return nil, nil, cmp.Or(ctx.Err(), problem.New(problem.InvalidConfig,
			"cannot use the MCP server %s: %w; check mcp_servers.%[1]s in the configuration", s.name, err))
	}
	return s.link, s.tools, nil
}

func (s *server) connect(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	if s.link, err = dial(ctx, s.declared); err != nil || s.tools != nil {
		return err
	}
	tools := []serverTool{}
	for tool, err := range s.link.session.Tools(ctx, nil) {
		if err == nil && len(tools) == maxServerTools {
			err = fmt.Errorf("it lists more than %d tools", maxServerTools)
		}
		if err != nil {
			s.link.close()
			return err
		}
		tools = append(tools, serverTool{s.offer(tool), tool.Name})
	}
	s.tools = tools
	return nil
}

// funcs returns the tool that the server calls name, or all of them for "".
func (s *server) funcs(ctx context.Context, name string) ([]Func, error) {
	_, tools, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	var funcs []Func
	var names []string
	for _, tool := range tools {
		if names = append(names, tool.ownName); name == "" || name == tool.ownName {
			funcs = append(funcs, tool.Func)
		}
	}
	if name != "" && funcs == nil {
		return nil, problem.New(problem.InvalidJob, "the MCP server %s has no tool %q; %s", s.name, name, text.Suggest(name, names))
	}
	return funcs, nil
}

func (s *server) offer(tool *mcp.Tool) Func {
	parameters, err := json.Marshal(tool.InputSchema)
	if err != nil || parameters[0] != '{' {
		parameters = []byte(noParameters)
	}
	return Func{
		Tool:   model.Tool{Name: offeredName(s.name, tool.Name), Description: cmp.Or(tool.Description, tool.Name), Parameters: parameters},
		Writes: tool.Annotations == nil || !tool.Annotations.ReadOnlyHint,
		Run: func(ctx context.Context, _ *Env, arguments json.RawMessage) (string, error) {
			return s.call(ctx, &mcp.CallToolParams{Name: tool.Name, Arguments: arguments})
		},
	}
}

// offeredName is server__tool, with a hash where that had to be changed or
// could also be another server's.
func offeredName(server, tool string) string {
	name := server + "__" + tool
	if portableName.MatchString(name) && strings.Index(name, "__") == len(server) {
		return name
	}
	name = strings.TrimLeft(notPortable.ReplaceAllString(name, "_"), "_-0123456789")
	sum := sha256.Sum256([]byte(server + "\x00" + tool))
	return fmt.Sprintf("%.55s_%x", cmp.Or(name, "tool"), sum[:4])
}

func (s *server) call(ctx context.Context, params *mcp.CallToolParams) (string, error) {
	result, err := s.send(ctx, params)
	// A server that has forgotten the session did not run the call. After any
	// other fault it may have, so the model decides whether to repeat it.
	if errors.Is(err, mcp.ErrSessionMissing) {
		result, err = s.send(ctx, params)
	}
	if err != nil {
		return "", err
	}
	if result.IsError {
		return "", errors.New(cmp.Or(resultText(result), "the tool failed"))
	}
	return resultText(result), nil
}

func (s *server) send(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	link, _, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	calling, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	result, err := link.call(calling, params)
	if err == nil {
		return result, nil
	}
	if _, answered := errors.AsType[*jsonrpc.Error](err); !answered && ctx.Err() == nil {
		link.broken.Store(true)
	}
	return nil, fmt.Errorf("the MCP server %s: %w", s.name, cmp.Or(ctx.Err(), err))
}

func resultText(result *mcp.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		part := "[Content that is not text is left out.]"
		switch content := content.(type) {
		case *mcp.TextContent:
			part = content.Text
		case *mcp.ResourceLink:
			part = content.URI
		case *mcp.EmbeddedResource:
			if content.Resource != nil && content.Resource.Text != "" {
				part = content.Resource.Text
			}
		}
		parts = append(parts, part)
	}
	if parts == nil && result.StructuredContent != nil {
		structured, _ := json.Marshal(result.StructuredContent)
		return string(structured)
	}
	return strings.Join(parts, "\n")
}
