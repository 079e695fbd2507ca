package job

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/schema"
)

func readDoc(t *testing.T, name string) string {
	t.Helper()
	content, err := document.ReadText("../../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// editorSchema holds job.schema.json, and the reference page, to the structs.
type editorSchema struct {
	*testing.T
	root gjson.Result
	page string
}

// follow returns what a schema refers to, in its last alternative if it has several.
func (s editorSchema) follow(node gjson.Result) gjson.Result {
	if alternatives := node.Get("anyOf").Array(); len(alternatives) > 0 {
		node = alternatives[len(alternatives)-1]
	}
	if pointer, refers := strings.CutPrefix(node.Get("$ref").Str, "#/"); refers {
		return s.root.Get(strings.ReplaceAll(pointer, "/", "."))
	}
	return node
}

func (s editorSchema) compare(path string, node gjson.Result, of reflect.Type) {
	if node = s.follow(node); of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	want := map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer",
		reflect.Float64: "number", reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
	}[of.Kind()]
	switch of {
	case reflect.TypeFor[price.USD]():
		want = "number"
	case reflect.TypeOf(Ask{}.OutputSchema):
		want = "object"
	}
	if got := node.Get("type").Array(); len(got) == 0 || got[0].Str != want {
		s.Errorf("%s has the type %s, want %s", path, got, want)
	}
	if want == "array" {
		s.compare(path+"[]", node.Get("items"), of.Elem())
	} else if of.Kind() == reflect.Struct {
		s.compareFields(path, node, of)
	}
}

func (s editorSchema) compareFields(path string, node gjson.Result, of reflect.Type) {
	properties := node.Get("properties").Map()
	delete(properties, "$schema")
	names := slices.Collect(maps.Keys(FieldAliases()[of]))
	for _, field := range document.Fields(of) {
		names = append(names, field.Name)
		inner, property := path+"."+field.Name, properties[field.Name]
		if property.Get("description").Str+s.follow(property).Get("description").Str == "" {
			s.Errorf("%s has no description", inner)
		}
		if !strings.Contains(s.page, "`"+field.Name+"`") {
			s.Errorf("job-files.md does not mention %s", inner)
		}
		s.compare(inner, property, field.Type)
	}
	slices.Sort(names)
	if got := slices.Sorted(maps.Keys(properties)); !slices.Equal(got, names) || node.Get("additionalProperties").Raw != "false" {
		s.Errorf("%s has %v, want %v and no others", path, got, names)
	}
}

func TestTheEditorsSchemaDescribesEveryField(t *testing.T) {
	s := editorSchema{t, gjson.Parse(readDoc(t, "job.schema.json")), readDoc(t, "reference/job-files.md")}
	s.compare("job", s.root, reflect.TypeFor[Job]())
}

func TestTheEditorsSchemaHasTheLoadersRanges(t *testing.T) {
	for name, property := range gjson.Get(readDoc(t, "job.schema.json"), "properties").Map() {
		if !property.Get("maximum").Exists() {
			continue
		}
		least, most := property.Get("minimum").Num, property.Get("maximum").Num
		for value, valid := range map[float64]bool{least - 1: false, least: true, most: true, most + 1: false} {
			if _, err := Parse("job", []byte(encoded(t, map[string]float64{name: value})), ""); (err == nil) != valid {
				t.Errorf("%s of %v gave %v", name, value, err)
			}
		}
	}
}

func TestDocumentedJobsLoadAndFitTheEditorsSchema(t *testing.T) {
	editors, err := schema.Compile([]byte(readDoc(t, "job.schema.json")))
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readDoc(t, "reference/job-files.md")+readDoc(t, "reference/prompts.md"), -1)
	if examples == nil {
		t.Fatal("the pages have no examples")
	}
	for _, example := range examples {
		written, err := document.JSON("example", []byte(example[1]))
		if err != nil {
			t.Fatal(err)
		}
		for _, form := range []string{string(written), encoded(t, parsed(t, example[1]))} {
			if _, mismatch := editors.Check(form); mismatch != nil {
				t.Errorf("%s: %s", form, mismatch.Message)
			}
		}
	}
}
