package prompt

import (
	"errors"
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
)

func sampleRow() (record.Record, []string) {
	row := record.Parse([]byte(`{"text":"say {id} \"é\" <b>","id":1.50,"First Name":"Ada","a.b":null,"年齢":[1],"Price ($)":"","x{1}":true,"Tag":1,"TAG":2}`))
	var names []string
	for _, field := range row {
		names = append(names, field.Name)
	}
	return row, append(names, "text", "absent")
}

func TestRender(t *testing.T) {
	row, names := sampleRow()
	for source, want := range map[string]string{
		"{text}|%{ TEXT }":               `"say {id} \"é\" <b>"|say {id} "é" <b>`,
		"{id}%{id}%%{id}":                "1.501.50%1.50",
		"{first name} {a.b} {年齢} {x{1}}": `"Ada" null [1] true`,
		"{Price ($)}%{Price ($)}{TAG}":   `""2`,
		`{"a": {"b": {id}}}`:             `{"a": {"b": 1.50}}`,
		"{{name}} ${{HOME}} {{a b}}":     "{name} ${HOME} {a b}",
	} {
		template, err := Parse(source, names)
		if err != nil {
			t.Errorf("%s: %v", source, err)
		} else if got, err := template.Render(row.Get); got != want || err != nil {
			t.Errorf("%s gave %s, %v", source, got, err)
		}
	}
}

func TestOtherBracesArePlainText(t *testing.T) {
	row, names := sampleRow()
	for _, source := range []string{
		"{}", "{ }", "}{", "{text", `\d{3}-\d{2,4}`, `{"id"}`, `{{"a": 1}}`, "{id: string}", "{a, b}", "{...}",
		"f() { return id }", "query {\n  id\n}", "100%",
	} {
		template, err := Parse(source, names)
		if err != nil {
			t.Errorf("%q: %v", source, err)
		} else if got, _ := template.Render(row.Get); got != source || template.Uses() != nil {
			t.Errorf("%q gave %q", source, got)
		}
	}
}

func TestBadPlaceholders(t *testing.T) {
	_, names := sampleRow()
	for source, want := range map[string]string{
		"a\né {txet}":     `line 2, column 3 of the template: {txet} is not a known column or field; did you mean "text"?`,
		"%{ txet }":       `"text"`,
		"{user.secret}":   "{user.secret} is not a known",
		"{text.upper()}":  "write {text}",
		"{First Name[0]}": "write {First Name}",
		"{frist name}":    `"First Name"`,
		"{Price (€)}":     `"Price ($)"`,
		"{customer name}": "{{customer name}}",
		"{{text}}":        "column 1 of the template: {{text}} has doubled braces; write {text}",
		"{tag}":           `["Tag" "TAG"]`,
	} {
		if _, err := Parse(source, names); problem.CodeOf(err) != problem.InvalidJob || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", source, err, want)
		}
	}
}

func TestWhatATemplateNeeds(t *testing.T) {
	row, names := sampleRow()
	template, err := Parse("é %{ID} {{x}} %{absent}%{id}", names)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(template.Uses(), []string{"id", "absent", "id"}) || template.Quotes() || template.LiteralBytes() != len("é  {x} ") {
		t.Errorf("got %q, %v, %d", template.Uses(), template.Quotes(), template.LiteralBytes())
	}
	_, err = template.Render(row.Get)
	if missing, ok := errors.AsType[*MissingError](err); !ok || missing.Name != "absent" {
		t.Errorf("got %v", err)
	}
	if got := Mentions(`{a} %{ Why? } {{b}} {"c": {a}} {"d": 1} {}`); !slices.Equal(got, []string{"a", "Why?"}) {
		t.Errorf("mentions %q", got)
	}
}

func TestValuesAreNeverTemplates(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[\pL\d][\pL\d .$()-]{0,8}`).Draw(t, "name")
		value := rapid.StringMatching(`(\{other\}|%\{other\}|[{}%"\\\n]|.){0,9}`).Draw(t, "value")
		row := record.Record{{Name: name, Value: record.String(value)}, {Name: "other", Value: "0"}}
		var source, want string
		quotes := false
		for _, kind := range rapid.SliceOf(rapid.IntRange(0, 2)).Draw(t, "kinds") {
			switch kind {
			case 0:
				plain := rapid.StringMatching(`([^{}%]|\{"k": \[1\]\}){0,5}`).Draw(t, "plain")
				source, want = source+plain, want+plain
			case 1:
				source, want, quotes = source+"{"+name+"}", want+string(row[0].Value), true
			case 2:
				source, want = source+"%{"+name+"}", want+value
			}
		}
		template, err := Parse(source, []string{name, "other"})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := template.Render(row.Get); got != want || err != nil || template.Quotes() != quotes {
			t.Fatalf("%q gave %q, %v", source, got, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(`{{a}}{{b}}{text}%{id} {"a": {x{1}}}`)
	_, names := sampleRow()
	f.Fuzz(func(t *testing.T, source string) {
		template, err := Parse(source, names)
		if err != nil {
			return
		}
		got, err := template.Render(func(string) (record.Value, bool) { return "0", true })
		if err != nil || len(got) != template.LiteralBytes()+len(template.Uses()) || len(got) > len(source) {
			t.Errorf("%q gave %q, %v", source, got, err)
		}
	})
}

func BenchmarkRender(b *testing.B) {
	row, names := sampleRow()
	template, err := Parse("Classify {text} for item {id}. Return a JSON label.", names)
	for err == nil && b.Loop() {
		_, err = template.Render(row.Get)
	}
	if err != nil {
		b.Fatal(err)
	}
}
