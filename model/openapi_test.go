package model_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/anthropic"
	"github.com/tranche/tranche/model/openai"
)

// document is a vendor's OpenAPI description.
type document struct{ compiler *jsonschema.Compiler }

func readDocument(t *testing.T, from io.Reader) document {
	root := must(jsonschema.UnmarshalJSON(from))(t).(map[string]any)
	d := document{jsonschema.NewCompiler()}
	if err := d.compiler.AddResource("file:///api.json", map[string]any{"components": plain(root["components"])}); err != nil {
		t.Fatal(err)
	}
	return d
}

var unicodeEscape = regexp.MustCompile(`\\u([0-9a-fA-F]{4})`)

// plain turns the documents' dialects into JSON Schema 2020-12. Valid input can fit two branches of their oneOfs.
func plain(node any) any {
	switch node := node.(type) {
	case []any:
		for i := range node {
			node[i] = plain(node[i])
		}
	case map[string]any:
		for name := range node {
			node[name] = plain(node[name])
		}
		delete(node, "$recursiveAnchor")
		delete(node, "$recursiveRef")
		if options, ok := node["oneOf"]; ok {
			node["anyOf"] = options
			delete(node, "oneOf")
		}
		if pattern, ok := node["pattern"].(string); ok {
			node["pattern"] = unicodeEscape.ReplaceAllString(pattern, `\x{$1}`)
		}
		if node["nullable"] == true {
			return map[string]any{"anyOf": []any{node, map[string]any{"type": "null"}}}
		}
	}
	return node
}

// checker returns a check of bodies against a component, which also refuses unknown fields.
func (d document) checker(t *testing.T, component string) func(body string) {
	name := "file:///" + component + ".json"
	if err := d.compiler.AddResource(name, map[string]any{"$ref": "api.json#/components/schemas/" + component, "unevaluatedProperties": false}); err != nil {
		t.Fatal(err)
	}
	compiled := must(d.compiler.Compile(name))(t)
	return func(body string) {
		t.Helper()
		value := must(jsonschema.UnmarshalJSON(strings.NewReader(body)))(t).(map[string]any)
		if err := compiled.Validate(value); err != nil {
			t.Errorf("%s\nis no %s: %.1500s", body, component, err.Error())
		}
		if value["misspelt"] = 1; compiled.Validate(value) == nil {
			t.Errorf("%s takes anything", component)
		}
	}
}

// everyKind returns requests that use each part of a format between them.
func everyKind(r rig) []*model.Request {
	structured := ask("hi")
	structured.System, structured.Cached, structured.Params.ReasoningEffort = "Be brief.", []string{"The manual."}, "low"
	structured.Schema = json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer","minimum":1},"note":{"type":"string"}},"required":["n"]}`)
	structured.Messages = append(structured.Messages, model.Message{Role: model.Assistant, Text: "{"}, model.Message{Role: model.User, Text: "Again."})

	attached := ask("hi")
	attached.Messages[0].Attachments = []model.Attachment{
		{Name: "a.png", MediaType: "image/png", Data: []byte("png")}, {Name: "b", MediaType: "application/pdf", Data: []byte("pdf")},
	}

	own, _ := r.answered(withTool(ask("hi")), r.format.call)
	foreign := afterCalls(withTool(ask("hi")), model.Message{
		Role: model.Assistant, Text: "Looking.", ToolCalls: []model.ToolCall{{ID: "functions.lookup:0", Name: "lookup", Arguments: `{"id":`}},
	})
	foreign.NoToolCalls, foreign.Messages[2].ToolResults[0].IsError = true, true
	return []*model.Request{ask("hi"), streamed(ask("hi")), structured, attached, withTool(ask("hi")), afterCalls(withTool(ask("hi")), own.Message), foreign}
}

func submit(r rig, requests []*model.Request) received {
	api, _ := batchapi.Of(r.adapter)
	r.fake.answer(reply{body: `{"id":"one"}`})
	must(api.Submit(r.Context(), batchapi.NewToken(), func(yield func([]byte, error) bool) {
		for i := 0; i < len(requests) && yield(api.Encode(strings.Repeat("x", 32-i), requests[i])); {
			i++
		}
	}))(r.T)
	all := r.fake.received()
	return all[len(all)-1]
}

func TestRequestsFitOpenAIsDocument(t *testing.T) {
	d := readDocument(t, bytes.NewReader(must(os.ReadFile(testenv.Data(t, "data/openai-openapi/openapi.json")))(t)))
	checkBatch := d.checker(t, "CreateBatchRequest")
	for api, component := range map[string]string{"chat": "CreateChatCompletionRequest", "responses": "CreateResponse"} {
		check := d.checker(t, component)
		for _, config := range []openai.Config{{Model: "gpt-5.6-luna"}, {Model: "gpt-4o"}, {Model: "local", BaseURL: "http://127.0.0.1/v1"}} {
			r := rig{T: t, subject: subjectNamed(api), fake: &fake{}}
			config.API, config.APIKey, config.HTTPClient = api, key, r.fake.inProcess()
			r.adapter = must(openai.New(t.Context(), config))(t)
			requests := everyKind(r)
			for _, request := range requests {
				request.Params.Temperature = new(0.5)
				check(r.sent(request).body)
			}
			checkBatch(submit(r, requests).body)
		}
	}
}

func TestRequestsFitAnthropicsDocument(t *testing.T) {
	// The SDK's module carries the document, so it is there wherever this package builds.
	folder := must(exec.Command(testenv.Program(t, "go"), "list", "-m", "-f", "{{.Dir}}", "github.com/anthropics/anthropic-sdk-go/v2").Output())(t)
	packed := must(os.ReadFile(filepath.Join(strings.TrimSpace(string(folder)), "scripts", "mock-spec.json.gz")))(t)
	d := readDocument(t, must(gzip.NewReader(bytes.NewReader(packed)))(t))

	r := rig{T: t, subject: subjectNamed("anthropic"), fake: &fake{}}
	r.adapter = must(anthropic.New(t.Context(), anthropic.Config{Model: r.model, APIKey: key, HTTPClient: r.fake.inProcess()}))(t)
	check, requests := d.checker(t, "CreateMessageParams"), everyKind(r)
	for _, request := range requests {
		check(r.sent(request).body)
	}
	d.checker(t, "CreateMessageBatchParams")(submit(r, requests).body)
}
