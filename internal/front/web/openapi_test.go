package web

import (
	"fmt"
	"mime"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

// strictDocument forbids the fields that the document leaves out, which callers are told to tolerate.
func strictDocument(t *testing.T, document string) *jsonschema.Compiler {
	t.Helper()
	parsed, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
	if err != nil {
		t.Fatal(err)
	}
	for _, schema := range parsed.(object)["components"].(object)["schemas"].(object) {
		schema.(object)["additionalProperties"] = false
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:api", parsed); err != nil {
		t.Fatal(err)
	}
	return compiler
}

func TestEveryOperationAnswersAsItsDocumentSays(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	document := s.api("GET", "/openapi.json", "")
	compiler, tried := strictDocument(t, document.body), map[string]bool{}
	validate := func(pointer []string, value string) {
		t.Helper()
		at := "urn:api#"
		for _, part := range append(pointer, "content", "application/json", "schema") {
			at += "/" + strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(part)
		}
		schema, err := compiler.Compile(at)
		if err != nil {
			t.Fatal(err)
		}
		instance, _ := jsonschema.UnmarshalJSON(strings.NewReader(value))
		if err := schema.Validate(instance); err != nil {
			t.Errorf("%v: %v\n%.500s", pointer, err, value)
		}
	}
	// try calls an operation by the document's own path, with values for its parameters in order.
	try := func(method, path, body string, values ...any) reply {
		t.Helper()
		r := s.api(strings.ToUpper(method), fmt.Sprintf(regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "%s"), values...), body)
		path, _, _ = strings.Cut(path, "?")
		tried[method+" "+path] = true
		operation := []string{"paths", path, method}
		if strings.HasPrefix(body, "{") {
			validate(append(operation, "requestBody"), body)
		}
		kind, _, _ := mime.ParseMediaType(r.header.Get("Content-Type"))
		if kind == "application/json" {
			validate(append(operation, "responses", fmt.Sprint(r.status)), r.body)
		} else {
			wantText(t, document.get("paths").Map()[path].Get(method+".responses.200.content.@keys").Raw, kind)
		}
		return r
	}

	version := try("post", "/datasets?name=t.csv", tickets(30)).get("dataset_version_id").Str
	j := `{"batch_id": "b", "dataset_version_id": "` + version + `", "model": "held", "prompt_template": "{text}", "allowed_tools": ["remember"],
		"output_schema": "label: billing|bug|account|shipping", "global_budget": {"cost_usd": 9}}`
	try("post", "/datasets/{id}/preview", `{"prompt_template": "{text}", "row": 2}`, version)
	try("post", "/preflight", j)
	try("post", "/batches", j)
	for _, action := range []string{"start", "pause", "cancel", "retry"} {
		try("post", "/batches/{id}/"+action, `{"reason": "to see"}`, "b")
	}
	for range 200 {
		s.permits <- struct{}{}
	}
	try("post", "/batches/{id}/resume", `{"max_retries": 0}`, "b")
	s.await("b", func(b reply) bool { return b.get("state").Str == "completed" })
	s.create("other", version, "small")
	s.run("other", `{"pilot": 10}`)
	for _, path := range []string{"/openapi.json", "/models", "/datasets", "/batches", "/workers", "/compare?batch_id=b&batch_id=other&gold=category"} {
		try("get", path, "")
	}
	for _, path := range []string{"", "/definition", "/submissions", "/report", "/export", "/score?gold=category"} {
		try("get", "/batches/{id}"+path, "", "b")
		try("get", "/batches/{id}"+path, "", "other")
	}
	try("get", "/batches/{id}/labels?where=row<9", "", "b")
	try("get", "/diff?before=b&after=other&gold=category", "")
	try("post", "/batches/{id}/corrections", `{"edits": [{"row": 1, "values": {"label": "shipping"}}]}`, "b")
	try("post", "/batches/{id}/corrections/undo", `{"change": 1}`, "b")
	edited := strings.Replace(s.api("GET", "/batches/b/export?format=csv", "").body, ",bug,bug,", ",bug,account,", 1)
	want(t, "rows corrected by a file", try("post", "/batches/{id}/corrections/file?name=e.csv", edited, "b").get("rows").Int(), 1)
	try("get", "/batches/{id}/corrections", "", "b")
	try("post", "/batches/{id}/audit", `{"rows": 5}`, "b")
	drawn := try("get", "/batches/{id}/audit/rows?open=true", "", "b").get("0.row").Raw
	try("post", "/batches/{id}/audit/answers", `{"edits": [{"row": `+drawn+`, "values": {"label": "bug"}}]}`, "b")
	try("post", "/batches/{id}/audit/file?name=a.csv", try("get", "/batches/{id}/audit/export", "", "b").body, "b")
	want(t, "rows audited", try("get", "/batches/{id}/audit", "", "b").get("answered_rows").Int(), 1)
	key := try("get", "/batches/{id}/items", "", "b").get("0.item_key").Str
	item := try("get", "/batches/{id}/items/{item_key}", "", "b", key)
	try("get", "/batches/{id}/items/{item_key}/artifacts/{name}", "", "b", key, item.get("artifact_names.0").Str)
	_, event := s.listen(apiRoot + "/batches/b/events")()
	validate([]string{"paths", "/batches/{id}", "get", "responses", "200"}, event.Raw)
	tried["get /batches/{id}/events"] = true
	try("post", "/batches/{id}/rewind", `{"step": "prompt"}`, "b")
	validate([]string{"paths", "/batches/{id}/pause", "post", "responses", "409"}, s.send("POST", apiRoot+"/batches/b/pause", "").body)
	try("get", "/datasets/{id}", "", version)
	try("delete", "/batches/{id}?keep_dataset=true", "", "other")
	try("delete", "/datasets/{id}", "", s.upload("unused.csv", tickets(1)))

	document.get("paths").ForEach(func(path, methods gjson.Result) bool {
		for method := range methods.Map() {
			want(t, method+" "+path.Str+" was tried", tried[method+" "+path.Str], true)
		}
		return true
	})
}
