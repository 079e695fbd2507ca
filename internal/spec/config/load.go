package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/job"
)

// Load lays the named file, which is trusted, over the user's own configuration.
// With no name it takes ./tranche.yaml. That and the user's own may be absent.
func Load(named string) (*Config, error) {
	var c Config
	here, err := os.Getwd()
	if err == nil {
		err = c.addOwn(here)
	}
	switch {
	case err != nil:
	case named != "":
		err = c.addFile(named, here)
	default:
		err = c.addFound(here)
	}
	if err != nil {
		return nil, problem.New(problem.InvalidConfig, "%w", err)
	}
	c.Outputs.Root = c.OutputsRoot()
	return &c, nil
}

func (c *Config) addFile(path, here string) error {
	f, err := readFile(path)
	if err != nil || slices.Contains(c.Files, f.path) {
		return err
	}
	return c.add(f, here)
}

// addOwn reads the user's own configuration, if there is one.
func (c *Config) addOwn(here string) error {
	if folder, err := userFolder(); err == nil {
		if path := c.findIn(folder); path != "" {
			return c.addFile(path, here)
		}
	}
	return nil
}

func (c *Config) addFound(here string) error {
	path := c.findIn(".")
	if path == "" || slices.Contains(c.Files, filepath.Join(here, path)) {
		return nil
	}
	f, err := readFile(path)
	if err != nil {
		return err
	}
	if err := f.checkTrust(c, here); err != nil {
		return err
	}
	return c.add(f, here)
}

func userFolder() (string, error) {
	base, err := os.UserConfigDir()
	return filepath.Join(base, "tranche"), err
}

// findIn returns the path of the folder's configuration file, or "".
func (c *Config) findIn(folder string) (found string) {
	for _, name := range []string{"tranche.yaml", "tranche.yml", "tranche.json"} {
		path := filepath.Join(folder, name)
		switch info, err := os.Stat(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil || !info.Mode().IsRegular():
			c.Warnings = append(c.Warnings, path+" is ignored, because it is not a file that can be read")
		case found != "":
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s is ignored, because %s comes first; keep one of them", path, found))
		default:
			found = path
		}
	}
	return found
}

// file is a configuration file, read once so that what is checked is what is used.
type file struct {
	// name is as the user knows it, and path is absolute.
	name, path string
	data       []byte
	doc        *document.Document
}

func readFile(name string) (f *file, err error) {
	f = &file{name: name}
	if f.path, err = filepath.Abs(name); err != nil {
		return nil, err
	}
	if f.data, err = document.ReadFile(name); err != nil {
		return nil, err
	}
	f.doc, err = document.Parse(name, f.data)
	return f, err
}

// add lays a file over c. A profile, tool or server replaces its namesake whole.
func (c *Config) add(f *file, here string) error {
	c.Files = append(c.Files, f.path)
	err := f.doc.Decode(c, document.Options{Aliases: job.FieldAliases(), Unknown: func(unknown document.Unknown) error {
		err := judgeUnknown(unknown)
		if err == nil && unknown.Key != "$schema" {
			c.Warnings = append(c.Warnings, f.doc.Locate(unknown.Err).Error()+" (ignored)")
		}
		return err
	}})
	if err == nil {
		err = c.resolve(filepath.Dir(f.path), here)
	}
	if err == nil {
		err = cmp.Or(checkPrompts(f.doc.Root), c.validate())
	}
	return f.doc.Locate(err)
}

// judgeUnknown returns an error for a key that is not safe to ignore.
func judgeUnknown(unknown document.Unknown) error {
	fault := func(message string) error {
		return document.Under(unknown.Path, document.Faultf(unknown.Key, "%s", message))
	}
	inProfile := strings.HasPrefix(unknown.Path, "profiles.")
	switch strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(unknown.Key)) {
	case "apikey", "key", "token", "authtoken", "secret":
		if inProfile || strings.HasPrefix(unknown.Path, "mcp_servers.") {
			return fault("keys do not belong in a file; put it in an environment variable, " +
				"and name that variable in the profile's api_key_env or the server's token_env")
		}
	case "url", "apibase", "apiurl", "apibaseurl", "endpoint", "host", "address":
		if inProfile {
			return fault("a profile's address is called base_url; rename it")
		}
	}
	inLimit := unknown.Path == "project_budget" || inProfile && (strings.HasSuffix(unknown.Path, ".price") || strings.HasSuffix(unknown.Path, ".limits"))
	// Without these a limit is lifted, or rows go to the vendor instead of the user's server.
	if inLimit || slices.Contains([]string{"project_budget", "price", "limits", "base_url", "sandbox"}, unknown.Nearest) {
		return unknown.Err
	}
	return nil
}

// checkPrompts refuses a number or a flag among the prompts, as a file of prompts does.
func checkPrompts(root *document.Node) error {
	if prompts := root.Get("batch").Get("prompts"); prompts != nil {
		if at := slices.IndexFunc(prompts.Children, func(entry *document.Node) bool { return !entry.IsText() }); at >= 0 {
			return document.Faultf(document.Index("batch.prompts", at), "must be text; put it in quotes")
		}
	}
	return nil
}

// resolve completes what a file in dir has just set. What earlier files set is
// complete already, and stays as it is.
func (c *Config) resolve(dir, here string) (err error) {
	if !strings.Contains(c.Store, "://") {
		c.Store = document.Resolve(dir, c.Store)
	}
	c.Batch.PromptsFile = document.Resolve(dir, c.Batch.PromptsFile)
	c.Outputs.Root = document.Resolve(dir, c.Outputs.Root)
	if workspace := c.App.Workspace; workspace != nil {
		workspace.SourceRoot = cmp.Or(workspace.SourceRoot, here)
		workspace.Resolve(dir)
	}
	for name, tool := range inOrder(c.Tools) {
		if tool.Parameters, err = job.ExpandSchema(tool.Parameters, dir); err != nil {
			return document.Under("tools."+name+".parameters", err)
		}
		resolveProgram(dir, tool.Command)
		c.Tools[name] = tool
	}
	for name, server := range c.MCPServers {
		server.Dir = cmp.Or(server.Dir, dir)
		resolveProgram(dir, server.Command)
		c.MCPServers[name] = server
	}
	return nil
}

// resolveProgram ties a program given by a relative path to the file's folder,
// so that a model cannot supply it from inside a workspace.
func resolveProgram(dir string, command []string) {
	if len(command) > 0 && strings.Contains(filepath.ToSlash(command[0]), "/") {
		command[0] = document.Resolve(dir, command[0])
	}
}
