//go:build linux

package e2e

import (
	"testing"

	"github.com/tranche/tranche/internal/dev/fake"
)

const decidable = "label: @labels.csv, urgent: bool"

func beginDecisions(t *testing.T, answers any) *user {
	u := begin(t)
	u.table(2)
	u.write("labels.csv", "label,description\nbug,Something is broken\nother,\n")
	u.provider.spoil(reply{Body: object(fields{"answers": answers, "usage": fields{"input_tokens": 1000, "output_tokens": 2}}).Text})
	origin := fake.Chat(t, u.provider.serve, "POST /v1/decisions", "POST /v1/systemone")
	u.setenv("OPENAI_BASE_URL="+origin+"/v1", "TYPESAFE_BASE_URL="+origin, "TYPESAFE_API_KEY="+profileKey, "OLLAMA_HOST="+origin)
	return u
}

func (u *user) decides(name string, cost float64) {
	u.Helper()
	batch := u.json(0, label("--schema", decidable, "-m", name, "--batch-id", name[:4])...)
	batch.has(fields{"usage.cost_usd": cost})
	u.json(0, "items", name[:4]).has(fields{"1.output.label": "bug", "1.output.urgent": false, "1.confidence.label": 0.97, "1.confidence.urgent": 0.8})
}

func TestOpenAIsDecisions(t *testing.T) {
	u := beginDecisions(t, []fields{
		{"type": "choice", "name": "label", "choice": "bug", "confidence": 0.5, "probabilities": []fields{{"value": "other", "probability": 0.03}, {"value": "bug", "probability": 0.97}}},
		{"type": "predicate", "name": "urgent", "probability": 0.2},
	})
	u.decides("openai-decisions/gpt-6-luna", 0.0002)
	u.provider.last().has(fields{
		"model": "gpt-6-luna", "input.0.role": "user", "questions.0.type": "choice", "questions.0.choices.0.value": "bug",
		"questions.0.choices.0.description": "Something is broken", "questions.1.type": "predicate", "questions.1.name": "urgent",
	})
	u.provider.spoil(reply{Body: `{"answers":[{"type":"refusal","name":"label"}],"usage":{"input_tokens":9,"output_tokens":0}}`})
	u.run(1, label("--schema", decidable, "-m", "openai-decisions/gpt-6-luna", "--fresh")...)
	u.items().has(fields{"0.error.code": "refused"})
}

func TestSystemOne(t *testing.T) {
	u := beginDecisions(t, fields{
		"label":  fields{"type": "choice", "choice": "bug", "confidence": 0.5, "probabilities": fields{"other": 0.03, "bug": 0.97}},
		"urgent": fields{"type": "noul", "noul": 0.2},
	})
	u.decides("typesafe/jev-latest", 0.000084)
	equal(u, "the key", u.provider.last().Key, profileKey)
	equal(u, "the choices", u.provider.last().Get("questions.label.criteria").Raw, `{"bug":"Something is broken","other":null}`)
	u.provider.last().has(fields{"model": "jev-latest", "questions.urgent.type": "noul"})
	u.json(0, label("--schema", decidable, "-m", "ollama-decisions/nimble")...).has(fields{"counts.succeeded": 2})
	equal(u, "the key", u.provider.last().Key, "")
}

func TestWhatADecisionModelCannotAnswerIsRefusedInPreflight(t *testing.T) {
	u := beginDecisions(t, nil)
	refused := func(words string, more ...string) {
		u.run(2, label(append(more, "-m", "typesafe/jev-latest")...)...).says(words)
	}
	refused(`"reason" is neither`, "--schema", decidable+", reason")
	refused("--pack", "--schema", decidable, "--pack", "5")
	refused("no flex tier", "--schema", decidable, "--delivery", "flex")
	u.run(2, "run", "rows.csv", "-p", "{text}", "-m", "typesafe/jev-latest").says("writes no text")
	u.sent(0)
}
