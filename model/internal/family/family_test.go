package family_test

import (
	"testing"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/family"
)

func TestNamesAtEachProvider(t *testing.T) {
	type limits struct {
		output  int
		reasons bool
	}
	for name, want := range map[string]limits{
		"gpt-4o-mini": {16_384, false}, "gpt-4.1": {32_768, false}, "gpt-35-turbo": {4096, false}, "gpt-5-chat-latest": {16_384, false},
		"o4-mini": {100_000, true}, "gpt-5-mini": {128_000, true}, "gpt-5.4": {128_000, false}, "global.openai.gpt-6.1-sol": {128_000, true},
		"claude-3-haiku-20240307": {4096, false}, "anthropic/claude-3.5-haiku": {8192, false}, "claude-opus-4-20250514": {32_000, false},
		"us.anthropic.claude-haiku-4-5-20251001-v1:0": {64_000, false}, "claude-opus-5-5": {128_000, true},
		"gemini-2.0-flash": {8192, false}, "gemini-2.5-flash-lite": {65_535, false}, "google/gemini-2.5-pro": {65_535, true}, "gemini-flash-latest": {65_535, true},
		"eu.amazon.nova-lite-v1:0": {10_000, false}, "openai/gpt-oss-120b": {0, true}, "qwen3:8b": {0, true}, "qwen3-coder": {0, false},
		"llama3": {}, "my-deployment": {}, "olmo2": {}, "gpt-2": {}, "gpt-j-6b": {},
	} {
		var traits model.Traits
		if family.Describe(&traits, name); (limits{traits.MaxOutputTokens, traits.Reasons}) != want {
			t.Errorf("%s has %+v", name, traits)
		}
	}
}
