package compat

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/testenv"
)

func TestTheAPIKeepsItsRoutes(t *testing.T) {
	folder := t.TempDir()
	serve := exec.CommandContext(t.Context(), testenv.Binary(t), "serve", "--addr", "127.0.0.1:0", "--json")
	serve.Dir, serve.Env = folder, environment(folder)
	said, err := serve.StdoutPipe()
	if err == nil {
		err = serve.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = serve.Wait() }) // The test's end kills it.
	var announced json.RawMessage
	if err := json.NewDecoder(said).Decode(&announced); err != nil {
		t.Fatal(err)
	}
	address, _ := url.JoinPath(gjson.GetBytes(announced, "url").Str, "api/v1/openapi.json")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+gjson.GetBytes(announced, "token").Str)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	described, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatal(response.Status, err)
	}

	routes := appendShapes(nil, "serve ", gjson.ParseBytes(announced))
	for path, methods := range gjson.GetBytes(described, "paths").ForEach {
		for method, operation := range methods.ForEach {
			routes = append(routes, featuresOf(strings.ToUpper(method.Str)+" "+path.Str, operation)...)
		}
	}
	for name, schema := range gjson.GetBytes(described, "components.schemas").ForEach {
		for property, kind := range schema.Get("properties").ForEach {
			routes = append(routes, "schema "+name.Str+"."+property.Str+" "+typeOf(kind))
		}
		for _, property := range schema.Get("required").Array() {
			routes = append(routes, "schema "+name.Str+"."+property.Str+" is always there")
		}
	}
	keeps(t, "routes.txt", routes)
}

func featuresOf(route string, operation gjson.Result) []string {
	features := []string{route + " is " + operation.Get("operationId").Str}
	for _, parameter := range operation.Get(`parameters.#(in=="query")#`).Array() {
		features = append(features, route+" ?"+parameter.Get("name").Str+" "+typeOf(parameter.Get("schema")))
	}
	for verb, path := range map[string]string{" takes ": "requestBody.content", " gives ": "responses.200.content"} {
		for media, content := range operation.Get(path).Map() {
			if media == "application/json" {
				media = typeOf(content.Get("schema"))
			}
			features = append(features, route+verb+media)
		}
	}
	return features
}

// typeOf writes a schema of the document in a word or two.
func typeOf(schema gjson.Result) string {
	switch kind := schema.Get("type").Str; {
	case schema.Get("$ref").Exists():
		return strings.TrimPrefix(schema.Get("$ref").Str, "#/components/schemas/")
	case schema.Get("anyOf").Exists():
		return typeOf(schema.Get("anyOf.0")) + " or " + typeOf(schema.Get("anyOf.1"))
	case kind == "array":
		return "[" + typeOf(schema.Get("items")) + "]"
	case schema.Get("additionalProperties").Exists():
		return "{" + typeOf(schema.Get("additionalProperties")) + "}"
	default:
		return cmp.Or(kind, "any")
	}
}
