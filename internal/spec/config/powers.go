package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/confine"
)

// powers lists, one printable line each, what the file asks for that could send
// the user's data away, run a program, reach outside its folder or lift a limit
// of the user's own configuration.
func (f *file) powers(own *Config, here string) ([]string, error) {
	var c Config
	if err := c.add(f, here); err != nil {
		return nil, err
	}
	var found powerList
	found.addProfiles(&c, own)
	found.addTools(&c)
	found.addPlaces(&c, filepath.Dir(f.path))
	found.addBudget(&c, own)
	for _, member := range f.doc.Root.Children {
		found.add(strings.Contains(strings.ToLower(member.Key), "approv"), member.Key, "an approval")
	}
	return found, nil
}

type powerList []string

func (l *powerList) add(asked bool, path, what string) {
	if asked {
		*l = append(*l, text.Line(path, 100)+": "+text.Line(what, 1000))
	}
}

func (l *powerList) addProfiles(c, own *Config) {
	for name, profile := range inOrder(c.Profiles) {
		path := "profiles." + name
		hosted := profile.BaseURL == "" && profile.Provider != "demo" && profile.Provider != "ollama"
		replaced, replaces := own.Profiles[name]
		l.add(isRemote(profile.BaseURL), path+".base_url", "the remote address "+origin(profile.BaseURL))
		l.add(hosted && replaces && (replaced.BaseURL != "" || replaced.Provider != profile.Provider), path,
			"another destination than your own profile of that name has")
		l.add(hosted && profile.Price != nil && own.ProjectBudget.CostUSD != nil, path+".price",
			"a price, by which your own project_budget would be counted")
		for key, value := range inOrder(profile.Params.Extra) {
			l.add(strings.Contains(string(value), "://"), path+".params.extra."+key, "an address for the provider to use")
		}
	}
}

func (l *powerList) addTools(c *Config) {
	command := func(words []string, variables ...string) string {
		shown := "the command"
		for _, word := range words {
			shown += " " + text.ShellWord(word)
		}
		if len(variables) > 0 {
			slices.Sort(variables)
			shown += ", with the variables " + strings.Join(variables, ", ")
		}
		return shown
	}
	for name, tool := range inOrder(c.Tools) {
		l.add(true, "tools."+name, command(tool.Command, slices.Collect(maps.Keys(tool.Env))...))
	}
	for name, server := range inOrder(c.MCPServers) {
		l.add(len(server.Command) > 0, "mcp_servers."+name, command(server.Command, slices.AppendSeq(slices.Clone(server.PassEnv), maps.Keys(server.Env))...))
		l.add(isRemote(server.URL), "mcp_servers."+name, "the remote address "+origin(server.URL))
	}
}

func (l *powerList) addPlaces(c *Config, folder string) {
	place := func(field, path string) {
		l.add(path != "" && !confine.Contains(confine.Real(folder), confine.Real(path)), field, confine.Real(path)+", which is outside the file's folder")
	}
	if isPostgres(c.Store) {
		l.add(isRemoteStore(c.Store), "store", "the remote store "+origin(c.Store))
	} else {
		place("store", c.Store)
	}
	place("outputs.root", c.Outputs.Root)
	place("batch.prompts_file", c.Batch.PromptsFile)
	if workspace := c.App.Workspace; workspace != nil {
		place("app.workspace.source_root", workspace.SourceRoot)
		place("app.workspace.copy_root", workspace.CopyRoot)
		// PATH, LD_PRELOAD and their like choose what a command runs.
		l.add(len(workspace.Env) > 0, "app.workspace.env", "variables for commands: "+strings.Join(slices.Sorted(maps.Keys(workspace.Env)), ", "))
	}
}

func (l *powerList) addBudget(c, own *Config) {
	l.add(raises(c.ProjectBudget, own.ProjectBudget), "project_budget", fmt.Sprintf("%v, which is more than your own %v", c.ProjectBudget, own.ProjectBudget))
	l.add(!own.ProjectBudget.IsZero() && c.Store != "" && c.Store != own.Store && own.Store != "", "store",
		"another store than the one in which your own project_budget is counted")
}

func raises(asked, own job.Budget) bool {
	return exceeds(asked.Tokens, own.Tokens) || exceeds(asked.ModelCalls, own.ModelCalls) ||
		exceeds(asked.ActiveSeconds, own.ActiveSeconds) || exceeds(asked.CostUSD, own.CostUSD)
}

func exceeds[N cmp.Ordered](asked, limit *N) bool {
	return asked != nil && limit != nil && *asked > *limit
}

// isRemote judges by the text alone: a name that resolves to loopback now may not later.
func isRemote(address string) bool {
	parsed, err := url.Parse(address)
	return address != "" && (err != nil || !isLoopback(parsed.Hostname()))
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// isRemoteStore also looks at the query, where a Postgres URL can name another
// host, or a file of settings that does.
func isRemoteStore(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || strings.Contains(parsed.Host, ",") || parsed.Host != "" && !isLoopback(parsed.Hostname()) {
		return true
	}
	for key, values := range parsed.Query() {
		remote := func(host string) bool {
			return strings.Contains(host, ",") || !isLoopback(host) && !strings.HasPrefix(host, "/")
		}
		if strings.HasPrefix(key, "service") || strings.HasPrefix(key, "host") && slices.ContainsFunc(values, remote) {
			return true
		}
	}
	return false
}

// origin shows where an address leads, without the parts that may be secret.
func origin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "that is written there"
	}
	return parsed.Scheme + "://" + cmp.Or(parsed.Query().Get("host"), parsed.Host)
}
