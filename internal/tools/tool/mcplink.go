package tool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/process"
)

const (
	// exitGrace is how long a server gets to end by itself once its input closes.
	exitGrace = 2 * time.Second
	// stuckAfter is how long a server gets to take the rest of a cancelled call.
	stuckAfter = 2 * time.Second
)

// link is one connection to an MCP server.
type link struct {
	session *mcp.ClientSession
	broken  atomic.Bool
	// stop ends a server that was started for the link, and returns its last words.
	stop func() string
}

func dial(ctx context.Context, declared config.MCPServer) (*link, error) {
	l := &link{stop: func() string { return "" }}
	var transport mcp.Transport
	var err error
	if declared.URL != "" {
		transport, err = overHTTP(declared)
	} else {
		transport, l.stop = overStdio(declared)
	}
	if err != nil {
		return nil, err
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "tranche", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	if l.session, err = client.Connect(ctx, transport, nil); err != nil {
		if words := l.stop(); words != "" {
			err = fmt.Errorf("%w (%s)", err, words)
		}
		return nil, err
	}
	go func() {
		_ = l.session.Wait() // Its error reaches the calls in flight.
		l.broken.Store(true)
	}()
	return l, nil
}

// call ends the link if the call does not end with ctx, as happens when the
// server has stopped reading its input.
func (l *link) call(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-returned:
		case <-time.After(stuckAfter):
			l.close()
		}
	})()
	return l.session.CallTool(ctx, params)
}

func (l *link) close() {
	l.broken.Store(true)
	l.stop()
	l.session.Close()
}

// overStdio starts the server itself, as the SDK's own transport would leave it
// running if tranche were killed.
func overStdio(declared config.MCPServer) (transport mcp.Transport, stop func() string) {
	vars := map[string]string{}
	for _, name := range declared.PassEnv {
		if value, set := os.LookupEnv(name); set {
			vars[name] = value
		}
	}
	maps.Copy(vars, declared.Env)
	command := process.Command{Args: declared.Command, Dir: declared.Dir, Env: process.BareEnv(vars)}
	stdin, requests := io.Pipe()
	replies, stdout := io.Pipe()
	stderr := process.NewExcerpt(600)
	running, kill := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if _, err := process.Stream(running, command, stdin, stdout, stderr); err != nil && running.Err() == nil {
			fmt.Fprint(stderr, err)
		}
		stdin.Close()
		stdout.Close()
	}()
	return &mcp.IOTransport{Reader: replies, Writer: requests}, func() string {
		requests.Close()
		replies.Close()
		defer kill()
		defer time.AfterFunc(exitGrace, kill).Stop()
		<-ended
		return text.Line(stderr.String(), 700)
	}
}

func overHTTP(declared config.MCPServer) (mcp.Transport, error) {
	client := &http.Client{CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if first := earlier[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(earlier) > 5 {
			return errors.New("the server redirects to another address; put that one in url")
		}
		return nil
	}}
	if declared.TokenEnv != "" {
		token := os.Getenv(declared.TokenEnv)
		if token == "" {
			return nil, fmt.Errorf("%s, which token_env names, is not set", declared.TokenEnv)
		}
		client.Transport = bearer(token)
	}
	return &mcp.StreamableClientTransport{Endpoint: declared.URL, HTTPClient: client, DisableStandaloneSSE: true}, nil
}

type bearer string

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(request)
}
