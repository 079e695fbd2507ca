package config

import "slices"

// KeyVariables lists, sorted, every environment variable that may hold a
// provider's key or the store's password, so that commands can be run without them.
func (c *Config) KeyVariables() []string {
	names := []string{
		"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_CUSTOM_HEADERS",
		"AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_CLIENT_SECRET",
		"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS",
		"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AWS_CONTAINER_AUTHORIZATION_TOKEN",
		"GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS",
		"OLLAMA_API_KEY", "OPENROUTER_API_KEY", "GROQ_API_KEY", "DEEPSEEK_API_KEY", "TYPESAFE_API_KEY",
		"TRANCHE_TOKEN", "TRANCHE_STORE", "PGPASSWORD",
	}
	for _, profile := range c.Profiles {
		names = append(names, profile.APIKeyEnv)
	}
	for _, server := range c.MCPServers {
		names = append(names, server.TokenEnv)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
