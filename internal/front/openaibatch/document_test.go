package openaibatch_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/testenv"
)

const documentName = "data/openai-openapi/openapi.json"

// document is OpenAI's description of its API. A nil one checks nothing.
type document struct{ compiler *jsonschema.Compiler }

var sharedDocument struct {
	sync.Once
	document
}

// documentIfAny lets the tests of behaviour run without outside files. In CI they never do.
func documentIfAny(t testing.TB) *document {
	if os.Getenv("TRANCHE_TEST_DATA")+os.Getenv("TRANCHE_TEST_ALL") == "" {
		return nil
	}
	return openDocument(t)
}

func openDocument(t testing.TB) *document {
	path := testenv.Data(t, documentName)
	sharedDocument.Do(func() {
		// The document is in OpenAPI's dialect, and valid input can fit two branches of its oneOfs.
		source := strings.NewReplacer(`"oneOf"`, `"anyOf"`, `"$recursiveAnchor"`, `"x-anchor"`, `"$recursiveRef"`, `"x-ref"`).Replace(string(must(os.ReadFile(path))(t)))
		sharedDocument.compiler = jsonschema.NewCompiler()
		if err := sharedDocument.compiler.AddResource("file:///api.json", must(jsonschema.UnmarshalJSON(strings.NewReader(source)))(t)); err != nil {
			t.Fatal(err)
		}
	})
	return &sharedDocument.document
}

// misfit validates JSON against the schema at a pointer, and refuses fields that it does not name.
func (d *document) misfit(t testing.TB, pointer, body string) error {
	name := fmt.Sprintf("file:///%x.json", pointer)
	// Adding it again changes nothing.
	_ = d.compiler.AddResource(name, map[string]any{"$ref": "api.json#" + pointer, "unevaluatedProperties": false})
	return must(d.compiler.Compile(name))(t).Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(body)))(t))
}

func (d *document) check(t testing.TB, pointer, body string) {
	t.Helper()
	if d == nil {
		return
	}
	if err := d.misfit(t, pointer, body); err != nil {
		t.Errorf("%.1500s\ndoes not fit %s: %.1500s", body, pointer, err.Error())
	}
}

func (d *document) component(t testing.TB, name, body string) {
	t.Helper()
	d.check(t, "/components/schemas/"+name, body)
}

var idInPath = regexp.MustCompile(`/(file|batch)[-_][^/]+`)

// reply holds a reply to what the document says of its operation.
func (d *document) reply(t testing.TB, method, path string, status int, body string) {
	t.Helper()
	if status != 200 {
		d.component(t, "ErrorResponse", body)
		return
	}
	path = strings.ReplaceAll(idInPath.ReplaceAllString(strings.TrimPrefix(path, "/v1"), "/%7B${1}_id%7D"), "/", "~1")
	d.check(t, "/paths/"+path+"/"+strings.ToLower(method)+"/responses/200/content/application~1json/schema", body)
}

// line holds a result's body to the document, which has no schema for the line around it.
func (d *document) line(t testing.TB, line gjson.Result) {
	t.Helper()
	has(t, line, "@keys", `["id","custom_id","response","error"]`)
	switch response := line.Get("response"); response.Get("status_code").Int() {
	case 0:
		has(t, line, "response", "null", "error.@keys", `["code","message"]`)
	case 200:
		has(t, line, "response.@keys", `["status_code","request_id","body"]`, "error", "null")
		d.component(t, "CreateChatCompletionResponse", response.Get("body").Raw)
	default:
		d.component(t, "ErrorResponse", response.Get("body").Raw)
	}
}

func TestTheDocumentRefusesWhatDoesNotFit(t *testing.T) {
	d := openDocument(t)
	for body, fits := range map[string]bool{
		`{"id":"f","object":"file","deleted":true}`: true, `{"id":"f","object":"file"}`: false, `{"id":"f","object":"file","deleted":true,"x":1}`: false,
	} {
		if err := d.misfit(t, "/components/schemas/DeleteFileResponse", body); (err == nil) != fits {
			t.Errorf("%s: %v", body, err)
		}
	}
}
