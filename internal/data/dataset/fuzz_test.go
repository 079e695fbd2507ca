package dataset

import (
	"encoding/csv"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// stagesSoundly holds for any input: it is refused as bad data, or every row is a JSON object.
func stagesSoundly(t *testing.T, content string, opts Options) {
	staged, err := Stage(t.Context(), piped(content, opts))
	if err != nil {
		wantError(t, err, problem.InvalidData, "standard input")
		return
	}
	for _, row := range drain(t, staged) {
		if !jsontext.Value(row.Data).IsValid() || row.Data[0] != '{' {
			t.Errorf("row %d is %q", row.Number, row.Data)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{
		"Title\n\nid;n,\r\n1;\"a\"\"\r\";\r1;2", "sep=|\nid|n\n1|2\n", "id\tn\n\"1\t2\n", "\xff\xfei\x00d\x00\n\x001\x00", "id,n\ncr\xeape,1.0\n",
		`{"id":1,"n":"\u00e9"}` + "\n[", `[{"id":[{}]},{"n":1,"n":2}]`, gzipped("id,n\n1,2\n"),
	} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, content string, typed bool) {
		opts := Options{SkipInvalid: true}
		if typed {
			opts.Dataset = job.Dataset{IdentityField: "id", SchemaOverride: map[string]string{"n": "number"}}
		}
		stagesSoundly(t, content, opts)
	})
}

// Whatever the standard library reads strictly, the scanner must read alike.
func FuzzScanner(f *testing.F) {
	f.Add("a,\"b\"\"\n,\",\n\nc")
	f.Fuzz(func(t *testing.T, content string) {
		reader := csv.NewReader(strings.NewReader(content))
		reader.FieldsPerRecord = -1
		want, err := reader.ReadAll()
		if err != nil || strings.ContainsAny(content, "\r\x1a") || len(content) > maxColumns {
			t.Skip("the two differ here on purpose")
		}
		var got [][]string
		for row, err := range scan(strings.NewReader(content), dialect{delimiter: ",", quotes: true}) {
			if got = append(got, slices.Clone(row.cells)); err != nil || row.fault != "" {
				t.Fatalf("line %d: %v %s", row.line, err, row.fault)
			}
		}
		empty := func(cells []string) bool { return slices.Equal(cells, []string{""}) }
		if got, want = slices.DeleteFunc(got, empty), slices.DeleteFunc(want, empty); !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("cells %q, want %q", got, want)
		}
	})
}

// Keys depend on a string having one encoding, whichever format it came in.
func FuzzCanonicalJSON(f *testing.F) {
	f.Add(`"\u00e9\/\u2028\u007f\u0000"`)
	f.Add(`{"a": [1.0, "\ud83d\ude00"]}`)
	f.Fuzz(func(t *testing.T, raw string) {
		canonical, err := appendCanonical(nil, raw)
		if err != nil || !utf8.ValidString(raw) {
			return
		}
		var before, after any
		decodeExactly(t, []byte(raw), &before)
		decodeExactly(t, canonical, &after)
		if s, ok := before.(string); !reflect.DeepEqual(before, after) || ok && record.Value(canonical) != record.String(s) || !json.Valid(canonical) {
			t.Errorf("%s became %s", raw, canonical)
		}
	})
}

func FuzzXLSX(f *testing.F) {
	f.Add(rowOf("a", "b")+`<row r="4"><c r="B4" s="1"><v>45000.5</v></c><c t="s"><v>0</v></c></row><mergeCell ref="A1:B2"/>`,
		`<si><r><t>_x000A_</t></r></si>`, `<numFmts><numFmt numFmtId="9" formatCode="[h]:mm"/></numFmts><cellXfs><xf/><xf numFmtId="9"/></cellXfs>`)
	f.Fuzz(func(t *testing.T, rows, shared, styles string) {
		stagesSoundly(t, bookOf(map[string]string{"xl/strings.xml": shared, "xl/styles.xml": styles}, rows), Options{SkipInvalid: true})
	})
}

func FuzzParquet(f *testing.F) {
	f.Add(parquetOf(f, []parcel{{1, new("a"), 2, []string{"b", "c"}, []int32{3}}, {}}))
	f.Fuzz(func(t *testing.T, content string) { stagesSoundly(t, content, Options{SkipInvalid: true}) })
}

func FuzzPromptList(f *testing.F) {
	f.Add("# note\r\none\n\u00a0\n")
	f.Add(`["one", "\u00e9"]`)
	f.Add("\"one\"\n2")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		for _, name := range []string{"p.txt", "p.json", "p.jsonl"} {
			prompts, err := ReadPrompts(writeFile(t, dir, name, content))
			if err != nil {
				wantError(t, err, problem.InvalidData, name)
			} else if len(prompts) == 0 || slices.ContainsFunc(prompts, blank) {
				t.Errorf("%s gave %q", name, prompts)
			}
		}
	})
}
