package config

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/internal/text"
)

var (
	// Keys are long runs of mixed letters and digits, which names never are.
	variableName = regexp.MustCompile(`^([A-Z_][A-Z0-9_]*|[A-Za-z_][A-Za-z0-9]{0,19}(_[A-Za-z0-9]{0,19})*)?$`)
	// A region or location becomes part of a host's name, and a project part of a path.
	cloudPlace   = regexp.MustCompile(`^[A-Za-z0-9-]*$`)
	cloudProject = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9._:-]*)?$`)
	toolName     = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
)

// inOrder yields a map's entries by name, so that errors are the same each time.
func inOrder[V any](entries map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if !yield(name, entries[name]) {
				return
			}
		}
	}
}

// must returns a fault of the field at path unless the condition holds.
func must(holds bool, path, message string) error {
	if holds {
		return nil
	}
	return &document.Fault{Path: path, Err: errors.New(message)}
}

func (c *Config) validate() error {
	const nameForm = "a name may have up to 64 letters, digits, underscores and hyphens"
	err := cmp.Or(
		must(!strings.Contains(c.Store, "://") || isPostgres(c.Store), "store", "must be a folder or a postgres:// URL"),
		document.Under("project_budget", c.ProjectBudget.Validate()),
		must(c.Batch.MaxConcurrency >= 0 && c.Batch.MaxConcurrency <= 10_000, "batch.max_concurrency", "must be from 1 to 10,000"),
		document.Under("app.workspace", c.App.Workspace.Validate()),
	)
	for i, prompt := range c.Batch.Prompts {
		err = cmp.Or(err, must(strings.TrimSpace(prompt) != "", document.Index("batch.prompts", i), "is empty; remove it"))
	}
	for name, profile := range inOrder(c.Profiles) {
		err = cmp.Or(err, document.Under("profiles."+name, profile.validate()))
	}
	for name, tool := range inOrder(c.Tools) {
		err = cmp.Or(err, must(toolName.MatchString(name), "tools."+name, nameForm), document.Under("tools."+name, tool.validate()))
	}
	for name, server := range inOrder(c.MCPServers) {
		path := "mcp_servers." + name
		err = cmp.Or(err, must(toolName.MatchString(name), path, nameForm), document.Under(path, server.validate()))
	}
	return err
}

func isPostgres(store string) bool {
	return strings.HasPrefix(store, "postgres://") || strings.HasPrefix(store, "postgresql://")
}

func (p Profile) validate() error {
	providers := []string{"openai", "azure", "anthropic", "gemini", "vertex", "bedrock", "ollama", "openrouter", "groq", "deepseek", "openai-decisions", "typesafe", "ollama-decisions", "demo"}
	const place = "may have only letters, digits and hyphens; an address belongs in base_url"
	return cmp.Or(
		must(p.Provider != "", "provider", "is missing; choose from "+strings.Join(providers, ", ")),
		must(slices.Contains(providers, p.Provider), "provider", fmt.Sprintf(
			"%q is not a provider; %s (for any compatible server, use openai with a base_url)", text.Clip(p.Provider, 60), text.Suggest(p.Provider, providers))),
		must(p.Model != "" || p.Provider == "demo", "model", "is missing; give the provider's name for the model"),
		document.Under("base_url", validateAddress(p.BaseURL)),
		validateVariable("api_key_env", p.APIKeyEnv),
		must(cloudPlace.MatchString(p.Region), "region", place),
		must(cloudPlace.MatchString(p.Location), "location", place),
		must(cloudProject.MatchString(p.Project), "project", "must be a project's id or number"),
		document.Under("params", job.ValidateParams(p.Params)),
		must(min(p.Limits.RequestsPerMinute, p.Limits.TokensPerMinute, p.Limits.Concurrency) >= 0, "limits", "cannot be negative; leave out a limit that is not known"),
		must(p.Price == nil || p.Price.Input != nil && p.Price.Output != nil, "price", "needs both input and output, in USD per million tokens; write 0 for what is free"),
	)
}

// validateAddress never repeats the address, which may hold a password.
func validateAddress(address string) error {
	parsed, err := url.Parse(address)
	switch {
	case address == "":
	case err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return errors.New("must be an address that starts with http:// or https://")
	case parsed.User != nil:
		return errors.New("cannot hold a user or a password; name a variable in api_key_env or token_env")
	}
	return nil
}

func validateVariable(path, name string) error {
	return must(variableName.MatchString(name), path, "must be the name of an environment variable, such as MY_API_KEY, with no $, and never the key itself")
}

func (c Command) validate() error {
	if c.Parameters != nil {
		if _, err := schema.Compile(c.Parameters); err != nil {
			return document.Under("parameters", err)
		}
		if fields, _ := schema.Fields(c.Parameters); fields == nil {
			return document.Faultf("parameters", `must describe an object; give it "type": "object"`)
		}
	}
	return cmp.Or(
		must(len(c.Command) > 0 && c.Command[0] != "", "command", `is missing; list the program and its arguments, as in [wc, -l, "{path}"]`),
		must(c.TimeoutSeconds >= 0, "timeout_seconds", "cannot be negative"),
		document.Under("env", job.ValidateEnv(c.Env)),
	)
}

func (s MCPServer) validate() error {
	return cmp.Or(
		must((len(s.Command) > 0 && s.Command[0] != "") != (s.URL != ""), "", "needs either command or url, and not both"),
		document.Under("url", validateAddress(s.URL)),
		validateVariable("token_env", s.TokenEnv),
		document.Under("env", job.ValidateEnv(s.Env)),
	)
}
