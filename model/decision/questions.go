package decision

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

// question is one field of the schema. It has no options if its answer is yes or no.
type question struct {
	name, instructions string
	options            []option
}

type option struct {
	// key is what the model is shown of the value.
	key string
	schema.Choice
}

func (a *adapter) questionsOf(request *model.Request) ([]question, error) {
	if len(request.Tools) > 0 || len(request.Messages) == 0 {
		return nil, wire.Misconfigured("a decision model answers one message, and takes no tools")
	}
	if known, found := a.questions.Load(string(request.Schema)); found {
		return known.([]question), nil
	}
	fields, err := schema.Decidable(request.Schema, maxChoices)
	if err != nil {
		return nil, wire.Misconfigured("%v", err)
	}
	questions := make([]question, len(fields))
	for i, field := range fields {
		questions[i] = newQuestion(field)
	}
	a.questions.Store(string(request.Schema), questions)
	return questions, nil
}

func newQuestion(field schema.Closed) question {
	if field.Type == "boolean" && len(field.Choices) == 2 && !field.Nullable {
		return question{name: field.Name, instructions: cmp.Or(field.Description, fmt.Sprintf("For the task in the input, is %q true?", field.Name))}
	}
	q := question{name: field.Name, instructions: cmp.Or(field.Description, fmt.Sprintf("For the task in the input, which is the right %q?", field.Name))}
	for _, choice := range field.Choices {
		key := choice.Value.Text()
		// A string is quoted where it could not be told from another value, as "1" from 1.
		if key == "" || slices.ContainsFunc(field.Choices, func(other schema.Choice) bool { return string(other.Value) == key }) {
			key = string(choice.Value)
		}
		q.options = append(q.options, option{key, choice})
	}
	return q
}

// decide returns the value that a verdict stands for, and its probability.
func (q question) decide(v verdict) (value record.Value, probability float64, answered bool) {
	if probability = v.probability.Num; v.probability.Type != gjson.Number || probability < 0 || probability > 1.001 {
		return "", 0, false
	}
	switch at := slices.IndexFunc(q.options, func(o option) bool { return o.key == v.choice.Str }); {
	case at >= 0:
		return q.options[at].Value, probability, true
	case q.options != nil:
		return "", 0, false
	case probability > 0.5:
		return "true", probability, true
	}
	return "false", 1 - probability, true
}

func (a *adapter) encode(request *model.Request, questions []question) []byte {
	body := a.format.body(request, questions)
	body["model"] = a.model
	for name, value := range request.Params.Extra {
		if body[name] = value; string(value) == "null" {
			delete(body, name)
		}
	}
	encoded, _ := json.Marshal(body) // Extra parameters were parsed as JSON.
	return encoded
}
