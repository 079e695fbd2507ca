package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/process"
	"github.com/tranche/tranche/model"
)

const noParameters = `{"type":"object","properties":{}}`

// portableName matches the tool names that every provider accepts.
var portableName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_-]{0,63}$`)

// Box holds what the items of one running batch share: compiled schemas and
// the connections to MCP servers.
type Box struct {
	cfg     *config.Config
	servers map[string]*server
	schemas sync.Map
}

// NewBox returns a Box that has connected to nothing yet.
func NewBox(cfg *config.Config) *Box {
	box := &Box{cfg: cfg, servers: map[string]*server{}}
	for name, declared := range cfg.MCPServers {
		box.servers[name] = newServer(name, declared)
	}
	return box
}

// Close ends the connections, and the servers that were started for them.
func (b *Box) Close() {
	var closing sync.WaitGroup
	for _, server := range b.servers {
		closing.Go(server.close)
	}
	closing.Wait()
}

// Set is the tools of one step. It is safe for concurrent use.
type Set struct{ tools map[string]entry }

type entry struct {
	Func
	// schema is nil for a server's tool whose schema cannot be compiled here.
	schema   *schema.Schema
	approved bool
}

// Set returns the tools that scope allows, and funcs, which are always approved.
// Its errors are those of Review, and problem.InvalidConfig for a server that
// cannot be reached.
func (b *Box) Set(ctx context.Context, scope Scope, funcs ...Func) (*Set, error) {
	isFunc := func(name string) bool { return slices.ContainsFunc(funcs, func(f Func) bool { return f.Name == name }) }
	scope.Allowed = slices.DeleteFunc(slices.Clone(scope.Allowed), isFunc)
	scope.Approved = slices.DeleteFunc(slices.Clone(scope.Approved), isFunc)
	grants, err := policy{b.cfg, scope}.grants()
	if err != nil {
		return nil, err
	}
	for _, f := range funcs {
		grants = append(grants, grant{local: local{Func: f}, approved: true})
	}
	set := &Set{map[string]entry{}}
	remote := map[string]entry{}
	for _, g := range grants {
		// Every call would fail, and the model would be paid to hear so.
		if command, declared := b.cfg.Tools[g.name]; declared && g.approved && process.CheckProgram(command.Command[0], command.Env) != nil {
			return nil, problem.New(problem.InvalidConfig, "tool %q runs %s, which this machine lacks; install it, or correct tools.%[1]s in the configuration", g.name, command.Command[0])
		}
		if g.reach != callsServer {
			if err := b.add(set, g); err != nil {
				return nil, problem.New(problem.InvalidJob, "tool %q: %w", g.Name, err)
			}
			continue
		}
		offered, err := b.servers[g.server].funcs(ctx, g.serverTool)
		if err != nil {
			return nil, err
		}
		for _, f := range offered {
			compiled, _ := b.compile(f.Parameters)
			remote[f.Name] = entry{f, compiled, g.approved || remote[f.Name].approved}
		}
	}
	for name, e := range remote {
		if _, taken := set.tools[name]; taken {
			return nil, problem.New(problem.InvalidJob, "tool %q has the name of an MCP server's tool; rename it", name)
		}
		set.tools[name] = e
	}
	return set, nil
}

func (b *Box) add(set *Set, g grant) error {
	if len(g.Parameters) == 0 {
		g.Parameters = json.RawMessage(noParameters)
	}
	if _, taken := set.tools[g.Name]; taken {
		return errors.New("two tools have this name")
	}
	if err := checkName(g.Name); err != nil {
		return err
	}
	if kind := gjson.GetBytes(g.Parameters, "type"); kind.Exists() && kind.Str != "object" {
		return fmt.Errorf("its arguments must be an object, such as a Go struct, and not of the type %s", kind.Raw)
	}
	compiled, err := b.compile(g.Parameters)
	set.tools[g.Name] = entry{g.Func, compiled, g.approved}
	return err
}

func checkName(name string) error {
	if !portableName.MatchString(name) {
		return errors.New("a tool's name must start with a letter, and have at most 64 letters, digits, _ and -")
	}
	return nil
}

func (b *Box) compile(raw json.RawMessage) (*schema.Schema, error) {
	compile, _ := b.schemas.LoadOrStore(string(raw), sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(raw) }))
	return compile.(func() (*schema.Schema, error))()
}

// Definitions returns the allowed tools, approved or not, in order of name.
func (s *Set) Definitions() []model.Tool {
	var definitions []model.Tool
	for _, name := range s.names() {
		definitions = append(definitions, s.tools[name].Tool)
	}
	return definitions
}

func (s *Set) names() []string { return slices.Sorted(maps.Keys(s.tools)) }

// Writes reports whether a call may change the workspace, the outputs or memory.
func (s *Set) Writes(name string) bool { return s.tools[name].approved && s.tools[name].Writes }

// Run answers a call. Whatever goes wrong is explained in the Result.
func (s *Set) Run(ctx context.Context, env *Env, call model.ToolCall) Result {
	output, err := s.run(ctx, env, call)
	_, refused := errors.AsType[refusal](err)
	switch {
	case refused:
		output = "Refused: " + err.Error()
	case err != nil:
		output = strings.TrimSpace("Error: " + err.Error() + "\n" + output)
	case output == "":
		output = "(no output)"
	}
	// The margin spares the note of a tool that has paged its own output.
	excerpt := process.NewExcerpt(maxOutput + 300)
	_, _ = io.WriteString(excerpt, strings.ToValidUTF8(env.Secrets.Mask(output), "\uFFFD"))
	return Result{Text: excerpt.String(), IsError: err != nil, Refused: refused}
}

func (s *Set) run(ctx context.Context, env *Env, call model.ToolCall) (output string, err error) {
	tool, ok := s.tools[call.Name]
	if !ok {
		return "", refuse("there is no tool %q in this task; %s", text.Clip(call.Name, 80), text.Suggest(call.Name, s.names()))
	}
	if !tool.approved {
		return "", refuse("the user has not approved %s (approved_tools), so it cannot run in this task; go on without it", call.Name)
	}
	arguments := []byte(cmp.Or(strings.TrimSpace(call.Arguments), "{}"))
	if tool.schema != nil {
		var mismatch *schema.Mismatch
		if arguments, mismatch = tool.schema.Check(string(arguments)); mismatch != nil {
			// The message is worded for a final answer, which this is not.
			return "", fmt.Errorf("bad arguments: %s", strings.NewReplacer("the answer", "the call", "the reply", "the call").Replace(mismatch.Message))
		}
	} else if !json.Valid(arguments) {
		return "", errors.New("bad arguments: they are not valid JSON")
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	defer func() {
		if cause := recover(); cause != nil {
			output, err = "", fmt.Errorf("%s panicked: %v", call.Name, cause)
		}
	}()
	return tool.Run(ctx, env, arguments)
}
