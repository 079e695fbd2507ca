package provider

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/internal/spec/config"
)

// KeyStatus says whether a variable that holds a credential is set.
type KeyStatus struct {
	Provider string `json:"provider"`
	Variable string `json:"variable"`
	Found    bool   `json:"found"`
}

// Keys returns a status for each provider, then for each other variable that a
// profile names. Of a provider's variables it gives the one in force, else the first.
func Keys(cfg *config.Config) []KeyStatus {
	// The clouds also sign in by files and roles, which are not looked into.
	signIn := map[string][]string{
		"vertex":  {"GOOGLE_APPLICATION_CREDENTIALS"},
		"bedrock": {"AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE"},
	}
	var keys []KeyStatus
	add := func(provider string, variables ...string) {
		set, _ := preset.Env(variables...)
		if status := (KeyStatus{provider, cmp.Or(set, variables[0]), set != ""}); !slices.Contains(keys, status) {
			keys = append(keys, status)
		}
	}
	for _, provider := range preset.All() {
		add(provider.Name, append(provider.KeyVariables, signIn[provider.Name]...)...)
	}
	profiles := profilesOf(cfg)
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		if profile := profiles[name]; profile.APIKeyEnv != "" {
			add(profile.Provider, profile.APIKeyEnv)
		}
	}
	return keys
}
