// Package config reads the configuration: profiles, tools and defaults.
package config

import (
	"encoding/json"

	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

// Config is the configuration in force. Its paths are absolute once loaded.
type Config struct {
	Model         string               `json:"model"`
	Store         string               `json:"store"`
	ProjectBudget job.Budget           `json:"project_budget"`
	Profiles      map[string]Profile   `json:"profiles"`
	Tools         map[string]Command   `json:"tools"`
	MCPServers    map[string]MCPServer `json:"mcp_servers"`
	Batch         PromptList           `json:"batch"`
	Outputs       Outputs              `json:"outputs"`
	App           App                  `json:"app"`

	// Files are the files that were read, and Warnings what was odd in them.
	Files    []string `json:"-"`
	Warnings []string `json:"-"`
}

// Profile is a named provider, model, address, price and limits.
type Profile struct {
	Provider   string       `json:"provider"`
	Model      string       `json:"model"`
	BaseURL    string       `json:"base_url"`
	APIKeyEnv  string       `json:"api_key_env"`
	API        string       `json:"api"`
	Region     string       `json:"region"`
	Project    string       `json:"project"`
	Location   string       `json:"location"`
	APIVersion string       `json:"api_version"`
	Params     model.Params `json:"params"`
	Limits     Limits       `json:"limits"`
	Price      *Price       `json:"price"`
}

// Limits are an account's known rate limits; 0 means unknown.
type Limits struct {
	RequestsPerMinute int `json:"requests_per_minute"`
	TokensPerMinute   int `json:"tokens_per_minute"`
	Concurrency       int `json:"concurrency"`
}

// Price is a profile's own rates, for each million tokens.
type Price struct {
	Input      *price.USD `json:"input"`
	Output     *price.USD `json:"output"`
	CacheRead  *price.USD `json:"cache_read"`
	CacheWrite *price.USD `json:"cache_write"`
}

// Command is a program offered to models as a tool. No shell is involved: each
// {name} in Command is replaced by that argument, inside its own word.
type Command struct {
	Description string   `json:"description"`
	Command     []string `json:"command"`
	// Parameters is a JSON Schema; shorthand is expanded when a file is loaded.
	Parameters     json.RawMessage   `json:"parameters"`
	Env            map[string]string `json:"env"`
	TimeoutSeconds float64           `json:"timeout_seconds"`
	Sandbox        bool              `json:"sandbox"`
}

// MCPServer is a tool server, started as Command or reached at URL.
type MCPServer struct {
	Command []string          `json:"command"`
	Env     map[string]string `json:"env"`
	// PassEnv names the variables of tranche's own environment that the server gets.
	PassEnv []string `json:"pass_env"`
	// Dir is the folder of the file that declared the server.
	Dir string `json:"-"`

	URL string `json:"url"`
	// TokenEnv names the variable that holds a bearer token for URL.
	TokenEnv string `json:"token_env"`
}

// PromptList is a list of prompts to run verbatim.
type PromptList struct {
	Enabled         *bool    `json:"enabled"`
	Prompts         []string `json:"prompts"`
	PromptsFile     string   `json:"prompts_file"`
	MaxConcurrency  int      `json:"max_concurrency"`
	ContinueOnError bool     `json:"continue_on_error"`
}

// Outputs says where run folders go.
type Outputs struct {
	Root string `json:"root"`
}

// App holds the workspace of prompt lists.
type App struct {
	Workspace *job.Workspace `json:"workspace"`
}
