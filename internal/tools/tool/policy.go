package tool

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/process"
)

// Permission is what the policy makes of one allowed tool.
type Permission struct {
	Tool     string `json:"tool"`
	Approved bool   `json:"approved"`
	// Scope tells people what the tool can reach, or why calls will be refused.
	Scope string `json:"scope"`
}

// grant is one name of Scope.Allowed: a local tool, a server, or a server's tool.
type grant struct {
	local
	name               string
	server, serverTool string
	approved           bool
}

// Review checks a scope and says what each allowed tool may do. It starts no
// tool and no server.
func Review(cfg *config.Config, scope Scope) ([]Permission, error) {
	p := policy{cfg, scope}
	grants, err := p.grants()
	if err != nil {
		return nil, err
	}
	permissions := []Permission{}
	for _, g := range grants {
		permissions = append(permissions, Permission{g.name, g.approved, p.explain(g)})
	}
	return permissions, nil
}

// WritesWorkspace reports whether any approved tool may change the workspace.
func WritesWorkspace(cfg *config.Config, scope Scope) bool {
	p := policy{cfg, scope}
	return scope.Access != NoWorkspace && slices.ContainsFunc(p.names(), func(name string) bool {
		g, err := p.find(name)
		localServer := g.reach == callsServer && cfg.MCPServers[g.server].URL == ""
		return err == nil && g.approved && (g.reach == writesFiles || g.reach == runsProgram || localServer)
	})
}

type policy struct {
	cfg *config.Config
	Scope
}

// names adds to the allowed names the single tools that are approved of a
// server that is allowed whole.
func (p policy) names() []string {
	var names []string
	for _, name := range slices.Concat(p.Allowed, p.Approved) {
		server, _ := p.splitServer(name)
		allowed := slices.Contains(p.Allowed, name) || server != "" && slices.Contains(p.Allowed, server)
		if allowed && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (p policy) grants() ([]grant, error) {
	for _, name := range p.Approved {
		if _, err := p.find(name); err != nil {
			return nil, problem.New(problem.InvalidJob, "approved_tools: %w", err)
		}
	}
	var grants []grant
	for _, name := range p.names() {
		g, err := p.find(name)
		if err == nil {
			err = p.usable(g)
		}
		if err != nil {
			return nil, problem.New(problem.InvalidJob, "allowed_tools: %w", err)
		}
		grants = append(grants, g)
	}
	return grants, nil
}

func (p policy) find(name string) (grant, error) {
	own := builtins(p.NoSandbox)
	builtin, isBuiltin := own[name]
	command, isCommand := p.cfg.Tools[name]
	g := grant{name: name, approved: slices.Contains(p.Approved, name)}
	g.server, g.serverTool = p.splitServer(name)
	var err error
	switch isServer := g.server != ""; {
	case isBuiltin && (isCommand || isServer) || isCommand && isServer:
		err = fmt.Errorf("%q names more than one tool; rename the one in the configuration", name)
	case isBuiltin:
		g.local = builtin
		needsApproval := g.reach == runsProgram || g.reach == writesFiles && p.Access != Private
		g.approved = g.approved || !needsApproval
	case isCommand:
		g.local, err = declared(name, command, p.NoSandbox)
	case isServer:
		g.reach, g.approved = callsServer, g.approved || slices.Contains(p.Approved, g.server)
	default:
		known := slices.AppendSeq(slices.AppendSeq(slices.Collect(maps.Keys(own)), maps.Keys(p.cfg.Tools)), maps.Keys(p.cfg.MCPServers))
		slices.Sort(known)
		server, _, _ := strings.Cut(name, ".")
		err = fmt.Errorf("unknown tool %q; %s", name, text.Suggest(server, known))
	}
	return g, err
}

// splitServer reads "server" or "server.tool", where either part may hold dots.
func (p policy) splitServer(name string) (server, tool string) {
	for end := len(name); end > 0; end = strings.LastIndex(name[:end], ".") {
		if _, ok := p.cfg.MCPServers[name[:end]]; ok {
			return name[:end], strings.TrimPrefix(name[end:], ".")
		}
	}
	return "", ""
}

func (p policy) usable(g grant) error {
	if (g.reach == readsFiles || g.reach == writesFiles) && p.Access == NoWorkspace {
		return problem.Errorf("%s needs a workspace; pass `--workspace DIR`, or give the job a workspace or a repo", g.name)
	}
	if !g.approved {
		return nil
	}
	return checkMachine(g.name, g.name == "shell", g.sandboxed)
}

// CheckRunStep refuses a pipeline's run step that could start for no row on this machine.
func CheckRunStep(name string, sandboxed bool) error {
	return problem.Default(problem.InvalidJob, checkMachine(fmt.Sprintf("step %q", name), true, sandboxed))
}

func checkMachine(subject string, needsShell, needsSandbox bool) error {
	if needsShell {
		if err := process.CheckShell(); err != nil {
			return fmt.Errorf("%s needs a shell, but %w", subject, err)
		}
	}
	if needsSandbox {
		if err := process.CheckSandbox(); err != nil {
			return fmt.Errorf("%s needs a sandbox, but %w", subject, err)
		}
	}
	return nil
}

func (p policy) explain(g grant) string {
	place := [...]string{NoWorkspace: "an empty folder", Shared: "the shared folder", Private: "the item's own workspace"}[p.Access]
	approve := "--approve " + text.ShellWord(g.name) + " (approved_tools in a job file)"
	switch {
	case !g.approved && g.reach == writesFiles:
		return "calls will be refused, because the folder is shared; allow them with " + approve + ", or use init_mode: copy"
	case !g.approved && g.reach == callsServer && g.serverTool == "":
		return "calls will be refused, except to tools approved by name; allow them all with " + approve
	case !g.approved:
		return "calls will be refused; allow them with " + approve
	case g.reach == readsFiles:
		return "reads files in " + place
	case g.reach == writesFiles:
		return "changes files in " + place
	case g.reach == savesOutputs:
		return "writes files in the item's agent_outputs"
	case g.reach == usesMemory:
		return "uses the item's memory, or the batch's with cross_row_memory"
	case g.reach == callsServer:
		return "can do whatever the MCP server " + g.server + " can, with no sandbox"
	case g.sandboxed:
		return "runs " + g.program + " in " + place + ", in a sandbox with no network"
	}
	return "runs " + g.program + " in " + place + " with no sandbox: it can reach your files and the network"
}
