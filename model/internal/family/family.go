// Package family knows what the vendors publish about their models, by a model's name at any provider.
package family

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tranche/tranche/model"
)

var (
	gptName = regexp.MustCompile(`(?:^|[/:._-])(?:o\d(?:-|$)|gpt-([3-9])(?:\.?(\d+))?)`)
	// Claude's version stood before its size until 4. A release's date is no minor version.
	claudeName = regexp.MustCompile(`claude-(?:[a-z]+-)?(\d)(?:[.-](\d)\b)?`)
	geminiName = regexp.MustCompile(`gemini-(\d)(?:\.(\d))?`)
)

// version returns 506 for 5.6, and whether the name has the pattern.
func version(pattern *regexp.Regexp, name string) (int, bool) {
	parts := pattern.FindStringSubmatch(name)
	if parts == nil {
		return 0, false
	}
	major, _ := strconv.Atoi(parts[1])
	minor, _ := strconv.Atoi(parts[2])
	return major*100 + minor, true
}

// GPT returns 506 for gpt-5.6, 500 for the o series, and 0 for a name that is not one of OpenAI's.
func GPT(name string) int {
	generation, known := version(gptName, strings.ToLower(name))
	if known && generation == 0 {
		return 500
	}
	return generation
}

// Describe adds to traits what is known of a model. It leaves the rest as they are.
func Describe(traits *model.Traits, name string) {
	name = strings.ToLower(name)
	is := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(name) }
	if generation := GPT(name); generation > 0 {
		describeGPT(traits, generation, is)
	} else if generation, ok := version(claudeName, name); ok {
		describeClaude(traits, generation, is)
	} else if generation, ok := version(geminiName, name); ok || is(`gemini-(flash|pro)(-lite)?-latest`) {
		describeGemini(traits, generation, is)
	} else {
		describeOther(traits, is)
	}
}

func describeGPT(t *model.Traits, generation int, is func(string) bool) {
	oSeries := is(`(^|[/:._-])o\d(-|$)`)
	switch {
	case oSeries:
		t.MaxOutputTokens, t.ContextTokens, t.Reasons = 100_000, 200_000, true
	case is(`gpt-4o|-chat`):
		t.MaxOutputTokens, t.ContextTokens = 16_384, 400_000
	case generation == 401:
		t.MaxOutputTokens, t.ContextTokens = 32_768, 1_050_000
	case generation < 500:
		t.MaxOutputTokens, t.ContextTokens = 4096, 128_000
	default:
		// From 5.1 to 5.4, the default effort is none.
		t.MaxOutputTokens, t.ContextTokens, t.Reasons = 128_000, 1_050_000, generation == 500 || generation >= 505 || is(`-pro|-codex`)
	}
	// Older models count up to 8 tiles. Newer ones count squares of 32 pixels times a factor, and a page has up to 2,500.
	switch {
	case is(`4o-mini`):
		t.ImageTokens, t.PageImageTokens = 48_200, 48_200
		return
	case generation >= 506:
		t.ImageTokens, t.PageImageTokens, t.PixelsPerToken = 36_100, 3100, 850
	case generation >= 502:
		t.ImageTokens, t.PageImageTokens, t.PixelsPerToken = 12_100, 3100, 850
	case is(`-mini|-nano`):
		t.ImageTokens, t.PageImageTokens, t.PixelsPerToken = 10_100, 6200, 410
	default:
		t.ImageTokens, t.PageImageTokens = 1500, 1500
	}
	t.PageTokens = 20_000
}

func describeClaude(t *model.Traits, generation int, is func(string) bool) {
	t.ContextTokens, t.Reasons = 1_000_000, generation >= 500
	switch {
	case generation < 305:
		t.MaxOutputTokens = 4096
	case generation < 307:
		t.MaxOutputTokens = 8192
	case generation < 405 && is(`opus`):
		t.MaxOutputTokens = 32_000
	case generation < 406, generation == 406 && is(`sonnet`):
		t.MaxOutputTokens = 64_000
	default:
		t.MaxOutputTokens = 128_000
	}
	if generation < 400 || generation < 406 && !is(`sonnet`) {
		t.ContextTokens = 200_000
	}
	// An image counts squares of 28 pixels: up to 1,568, and from 4.7 up to 4,784.
	t.ImageTokens, t.PixelsPerToken, t.PageTokens = 1700, 750, 16_000
	if generation >= 407 {
		t.ImageTokens = 4900
	}
	t.PageImageTokens = t.ImageTokens
}

// describeGemini takes a generation of 0 for the latest.
func describeGemini(t *model.Traits, generation int, is func(string) bool) {
	t.ContextTokens, t.PageTokens = 2_100_000, 12_000
	if generation == 0 || generation >= 300 {
		// At the highest resolution, an image has 2,240 tokens and a page 1,120.
		t.ImageTokens, t.PageImageTokens = 2300, 1200
	} else {
		// These count tiles, and the text that they read off a scanned page.
		t.ImageTokens, t.PageImageTokens = 8000, 4000
	}
	switch {
	case is(`image|tts|live|audio`):
	case generation > 0 && generation < 205:
		t.MaxOutputTokens = 8192
	default:
		t.MaxOutputTokens, t.Reasons = 65_535, generation != 205 || !is(`-lite`)
	}
}

// describeOther gives no limit for an open model, since that depends on who serves it.
func describeOther(t *model.Traits, is func(string) bool) {
	switch {
	case is(`amazon[./]nova-(micro|lite|pro|premier)-`):
		t.MaxOutputTokens = 10_000
	case is(`^deepseek-chat$`):
		t.MaxOutputTokens = 8192
	}
	t.Reasons = is(`gpt-oss|deepseek[.-](r1|reasoner|v[4-9]|flash)|qwq|magistral|thinking|grok-[4-9]|qwen-?3|glm-(4\.[5-9]|[5-9])|minimax-m|kimi-k[3-9]`) &&
		!is(`instruct|coder|non-reasoning`)
}
