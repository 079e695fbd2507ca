package decision

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

type object = map[string]any

// openAI is the format of /decisions.
type openAI struct{}

func (openAI) body(request *model.Request, questions []question) object {
	var input, parts, asked []object
	if texts := wire.SystemTexts(request, ""); len(texts) > 0 {
		shared := object{"type": "input_text", "text": strings.Join(texts, "\n\n"), "prompt_cache_breakpoint": object{"mode": "explicit"}}
		input = append(input, object{"role": "system", "content": []object{shared}})
	}
	for _, file := range request.Messages[0].Attachments {
		parts = append(parts, object{"type": "input_image", "image_url": "data:" + file.MediaType + ";base64," + base64.StdEncoding.EncodeToString(file.Data)})
	}
	input = append(input, object{"role": "user", "content": append(parts, object{"type": "input_text", "text": wire.NonEmpty(request.Messages[0].Text)})})
	for _, q := range questions {
		one := object{"type": "predicate", "name": q.name, "instructions": q.instructions}
		var choices []object
		for i, o := range q.options {
			if choices = append(choices, object{"value": o.key}); o.Description != "" {
				choices[i]["description"] = o.Description
			}
		}
		if choices != nil {
			one["type"], one["choices"] = "choice", choices
		}
		asked = append(asked, one)
	}
	// Writing a row's own text to the cache would cost more than plain input.
	return object{"input": input, "questions": asked, "prompt_cache_options": object{"mode": "explicit"}}
}

func (openAI) read(answers gjson.Result, index int, q question) verdict {
	answer := answers.Get(strconv.Itoa(index))
	for _, other := range answers.Array() {
		if other.Get("name").Str == q.name {
			answer = other
		}
	}
	v := verdict{choice: answer.Get("choice"), probability: answer.Get("probability"), refused: answer.Get("type").Str == "refusal"}
	for _, listed := range answer.Get("probabilities").Array() {
		if listed.Get("value").Str == v.choice.Str {
			v.probability = listed.Get("probability")
		}
	}
	return v
}

// systemOne is the format of /systemone.
type systemOne struct{}

func (systemOne) body(request *model.Request, questions []question) object {
	// Records keep the order of the fields and their choices.
	var asked record.Record
	for _, q := range questions {
		one := record.Record{{Name: "type", Value: `"noul"`}, {Name: "instructions", Value: record.String(q.instructions)}}
		var criteria record.Record
		for _, o := range q.options {
			if criteria.Set(o.key, record.Null); o.Description != "" {
				criteria.Set(o.key, record.String(o.Description))
			}
		}
		if criteria != nil {
			one.Set("type", `"choice"`)
			one.Set("criteria", record.Value(criteria.JSON()))
		}
		asked.Set(q.name, record.Value(one.JSON()))
	}
	message := request.Messages[0]
	body := object{"state": strings.Join(append(wire.SystemTexts(request, ""), wire.NonEmpty(message.Text)), "\n\n"), "questions": json.RawMessage(asked.JSON())}
	var images [][]byte
	for _, file := range message.Attachments {
		images = append(images, file.Data)
	}
	if images != nil {
		body["images"] = images
	}
	return body
}

func (systemOne) read(answers gjson.Result, _ int, q question) verdict {
	answer := answers.Map()[q.name]
	if q.options == nil {
		return verdict{probability: answer.Get("noul")}
	}
	choice := answer.Get("choice")
	return verdict{choice: choice, probability: answer.Get("probabilities").Map()[choice.Str]}
}
