package dataset

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

func TestIdentity(t *testing.T) {
	byID := with(job.Dataset{IdentityField: "id"})
	runExamples(t, "data", []example{
		{name: "repeated", content: "id,b\nx,1\ny,2\nx,3\n", opts: byID, refusal: []string{"line 4", `duplicate identity "x"`, "line 2"}},
		{name: "number and text", content: lines(`{"id":7}`, `{"id":"7"}`), opts: byID, refusal: []string{"line 2", "duplicate identity"}},
		{name: "beyond a double", content: lines(`{"id":9007199254740992}`, `{"id":9007199254740993}`), opts: byID, rows: lines(`{"id":9007199254740992}`, `{"id":9007199254740993}`)},
		{name: "blank", content: "id,b\n ,1\n", opts: byID, refusal: []string{"line 2", "empty"}},
		{name: "unfit", content: lines(`{"id":null}`, `{"id":[1]}`, `{"b":1}`), opts: byID, refusal: []string{"is empty", "not a scalar", "line 3: the identity field \"id\" is missing"}},
		{name: "misspelt", content: "idd,b\n1,2\n", opts: byID, refusal: []string{`no column "id"`, `did you mean "idd"`}},
		{name: "ambiguous", content: "ID,Id\n1,2\n", opts: byID, refusal: []string{`no column "id"`}},
		{name: "spelt two ways", content: lines(`{"ID":1}`, `{"id":2}`), opts: byID, refusal: []string{"could mean"}},
	})
	staged, rows := mustStage(t, piped("b, ID \n1,x\n", byID))
	if staged.IdentityField != " ID " || string(rows[0].ID) != `"x"` {
		t.Errorf("identity %q is %s", staged.IdentityField, rows[0].ID)
	}
}

func TestSchemaOverride(t *testing.T) {
	for _, c := range [][3]string{
		{"integer", " +0070 ", "70"}, {"integer", "-3.0", "-3"}, {"integer", "", "null"}, {"integer", "98765432109876543210", "98765432109876543210"},
		{"integer", "1.5"}, {"integer", "1.000"}, {"integer", "1,000"}, {"integer", "1e3"}, {"integer", "-"},
		{"number", ".50", "0.50"}, {"number", "-1E+3", "-1E+3"}, {"number", "2.", "2"},
		{"number", "1,5"}, {"number", "NaN"}, {"number", "0x1F"}, {"number", "$4"}, {"number", "."},
		{"boolean", "Yes", "true"}, {"boolean", "0", "false"}, {"boolean", "perhaps"},
		{"json", `{ "a": [1.0] }`, `{"a":[1.0]}`}, {"json", "{'a': 1}"}, {"json", strings.Repeat("[", 100) + strings.Repeat("]", 100)},
		{"string", " 1 ", `" 1 "`},
	} {
		t.Run(c[0]+" "+c[1], func(t *testing.T) {
			content := "n\tValue\n1\t" + c[1] + "\n"
			e := example{opts: piped(content, with(job.Dataset{SchemaOverride: map[string]string{"value": c[0]}})), rows: `{"n":"1","Value":` + c[2] + "}"}
			if c[2] == "" {
				e.refusal = []string{"line 2", `column "Value"`, "schema_override"}
			}
			e.check(t)
		})
	}
	_, err := Stage(t.Context(), piped(`{"price":1}`, with(job.Dataset{SchemaOverride: map[string]string{"prise": "number"}})))
	wantError(t, err, problem.InvalidData, "schema_override", `did you mean "price"`)
}

func TestColumnSummary(t *testing.T) {
	staged, _ := mustStage(t, piped(lines(`{"i":1,"n":1,"s":"abc","m":1}`, `{"i":22,"n":2.5,"s":null,"m":"x"}`, "", `{"i":3,"n":3,"b":true}`), Options{}))
	want := []job.Column{
		{Name: "i", Type: "integer", MaxChars: 2, Bytes: 4, MaxBytes: 2},
		{Name: "n", Type: "number", MaxChars: 3, Bytes: 5, MaxBytes: 3},
		{Name: "s", Type: "string", Nullable: true, Missing: 1, MissingLines: []int64{4}, MaxChars: 3, Blank: 1, Bytes: 9, MaxBytes: 5},
		{Name: "m", Type: "json", Nullable: true, Missing: 1, MissingLines: []int64{4}, MaxChars: 1, Bytes: 4, MaxBytes: 3},
		{Name: "b", Type: "boolean", Nullable: true, Missing: 2, MissingLines: []int64{1, 2}, MaxChars: 4, Bytes: 4, MaxBytes: 4},
	}
	if !reflect.DeepEqual(staged.Columns, want) {
		t.Errorf("columns %+v, want %+v", staged.Columns, want)
	}
}

func TestSkipInvalid(t *testing.T) {
	const content = "id,note\na,fine\nb,one,too many\nc,\"open\na,again\nd,fine\n"
	opts := with(job.Dataset{IdentityField: "id"})
	_, err := Stage(t.Context(), piped(content, opts))
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok || refusal.Total != 3 {
		t.Fatalf("error %v, want a refusal of 3 rows", err)
	}
	opts.SkipInvalid = true
	staged, rows := mustStage(t, piped(content, opts))
	if !reflect.DeepEqual(staged.Errors, refusal.Errors) {
		t.Errorf("errors %v, but the refusal had %v", staged.Errors, refusal.Errors)
	}
	for i, want := range []string{"", "line 3: the row has 3 fields", "line 4: unclosed quote", "line 5: duplicate identity", ""} {
		if got := rows[i].Invalid; !strings.HasPrefix(got, want) || (got == "") != (want == "") || rows[i].Line != int64(i+2) {
			t.Errorf("the row on line %d is invalid for %q, want %q", rows[i].Line, got, want)
		}
	}
	if got := string(rows[1].Data); got != `{"id":"b","note":"one","column_3":"too many"}` {
		t.Errorf("the ragged row is kept as %s", got)
	}
	if got := staged.Columns[1].Bytes; got != int64(2*len(`"fine"`)) {
		t.Errorf("the valid notes have %d bytes", got)
	}

	_, rows = mustStage(t, piped(lines(`{"a":1}`, `{"a":`, `{"a":3}`), Options{SkipInvalid: true}))
	if raw, _ := record.Parse(rows[1].Data).Get("raw"); raw.Text() != `{"a":` || rows[1].Invalid == "" || rows[2].Invalid != "" {
		t.Errorf("rows %s", dataOf(rows))
	}
}

func TestFilledColumns(t *testing.T) {
	staged, _ := mustStage(t, piped(`{"a":"é","b":0,"c":"\n\u00a0","d":null,"e":""}`+"\n"+`{"a":" x","b":[],"c":"x","d":1,"e":"x","f":1}`, Options{}))
	if got := strings.Join(staged.Filled, " "); got != "a b" {
		t.Errorf("the filled columns are %s", got)
	}
}
