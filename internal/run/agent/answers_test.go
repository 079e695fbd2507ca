package agent

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/model"
)

func TestOutsideAnswers(t *testing.T) {
	data, err := os.ReadFile(testenv.Data(t, "cases/answers.json"))
	cases := gjson.ParseBytes(data).Array()
	if err != nil || len(cases) == 0 {
		t.Fatal("there are no cases:", err)
	}
	for _, c := range cases {
		t.Run(c.Get("name").Str, func(t *testing.T) {
			var ask job.Ask
			if spec := c.Get("schema").String(); spec != "" {
				if ask.OutputSchema, err = schema.Expand(spec); err != nil {
					t.Fatal(err)
				}
			}
			prompt, err := pipeline.NewPrompt(ask, nil, false)
			if err != nil {
				t.Fatal(err)
			}
			answer, _ := Accept(prompt, nil, &transcript.Turn{Stop: model.Done, Message: model.Message{Text: c.Get("says").Str}})
			if got, _ := json.Marshal(json.RawMessage(answer)); string(got) != c.Get("output|@ugly").Raw {
				t.Errorf("got %s, want %s", got, c.Get("output").Raw)
			}
		})
	}
}
