package dataset

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/tranche/tranche/internal/problem"
)

// endless repeats a text, and fails once far more was read than a limit needs.
type endless struct {
	unit string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	if e.read > 2*maxRowBytes {
		return 0, io.ErrNoProgress
	}
	n := copy(p, strings.Repeat(e.unit, len(p)/len(e.unit)+2)[e.read%len(e.unit):])
	e.read += n
	return n, nil
}

func TestEndlessInputIsRefusedAtItsLimit(t *testing.T) {
	t.Parallel()
	for _, c := range [][4]string{
		{"", "x", "line 1", "16 MiB"},
		{"a,b\n1,", "x", "line 2", "16 MiB"},
		{"a,b\n1,\"", "x,y\n", "line 2", "16 MiB"},
		{"a\tb\n1\t\"", "x", "line 2", "16 MiB"},
		{"{}\n{\"a\":\"", "x", "line 2", "16 MiB"},
		{"[{},\n{\"a\":\"", "x", "line 2", "16 MiB"},
		{"[{},\n{\"a\":", "[", "line 2", "100 levels"},
		{"", "a,", "line 1", "16,384 columns"},
	} {
		t.Run(c[0]+c[1], func(t *testing.T) {
			opts := piped("", Options{SkipInvalid: true})
			opts.Stdin = io.MultiReader(strings.NewReader(c[0]), &endless{unit: c[1]})
			_, err := Stage(t.Context(), opts)
			wantError(t, err, problem.InvalidData, "standard input: "+c[2], c[3])
			if strings.Contains(err.Error(), "broken JSON") {
				t.Errorf("a limit passes for a syntax error: %v", err)
			}
		})
	}
}

func TestLimitsAreExact(t *testing.T) {
	t.Parallel()
	names := func(n int, format string) string {
		all := make([]string, n)
		for i := range all {
			all[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(all, ",")
	}
	for name, c := range map[string]struct {
		limit   int
		words   string
		content func(n int) string
	}{
		"row":         {maxRowBytes, "16 MiB", func(n int) string { return `{"a":"` + strings.Repeat("x", n-len(`{"a":""}`)) + `"}` }},
		"csv columns": {maxColumns, "16,384 columns", func(n int) string { return names(n, "c%d") + "\n" + names(n, "%d") }},
		"json keys":   {maxColumns, "16,384 columns", func(n int) string { return "{" + names(n, `"c%d":1`) + "}" }},
		"xlsx columns": {maxColumns, "16,384 columns", func(n int) string {
			return bookOf(nil, rowOf("a")+rowOf(strings.Repeat("<c/>", n-1), "x"))
		}},
		"line depth":  {maxDepth, "100 levels", func(n int) string { return strings.Repeat(`{"[":`, n) + "1" + strings.Repeat("}", n) }},
		"array depth": {maxDepth, "100 levels", func(n int) string { return "[" + strings.Repeat(`{"a":`, n) + "1" + strings.Repeat("}", n) + "]" }},
	} {
		t.Run(name, func(t *testing.T) {
			if staged, _ := mustStage(t, piped(c.content(c.limit), Options{})); staged.Count != 1 {
				t.Errorf("%d rows at the limit", staged.Count)
			}
			_, err := Stage(t.Context(), piped(c.content(c.limit+1), Options{SkipInvalid: true}))
			wantError(t, err, problem.InvalidData, "line ", c.words)
		})
	}
}

func parquetOf[Row any](t reporter, rows []Row, options ...parquet.WriterOption) string {
	t.Helper()
	var out bytes.Buffer
	if err := parquet.Write(&out, rows, options...); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestBombs(t *testing.T) {
	t.Parallel()
	type plain struct {
		Text string `parquet:"text"`
	}
	type listed struct {
		Text string `parquet:"text,dict"`
	}
	megabyte := strings.Repeat("x", 1<<20)
	repeats, manyPlain := make([]listed, 300), make([]plain, 40)
	for i := range repeats {
		repeats[i].Text, manyPlain[i%len(manyPlain)].Text = megabyte, megabyte
	}
	// Statistics would hold the long values unpacked.
	zstd := []parquet.WriterOption{parquet.Compression(&parquet.Zstd), parquet.SkipPageBounds("text"), parquet.SkipPageStatistics("text")}
	shared := map[string]string{"xl/strings.xml": "<si><t>" + megabyte + "</t></si>"}
	const reference = `<c t="s"><v>0</v></c>`
	runExamples(t, "data", []example{
		{name: "gzip", content: gzipped("a,b\n") + strings.Repeat(gzipped(strings.Repeat("1,2\n", 1<<20)), 2500), refusal: []string{"200 times", "gunzip"}},
		{name: "xlsx", content: bookOf(nil, strings.Repeat("<row/>", 6<<20)), refusal: []string{"200 times"}},
		{name: "xlsx cell", content: bookOf(nil, rowOf("a")+rowOf(strings.Repeat(megabyte, 21))), refusal: []string{"line 2", "16 MiB"}},
		{name: "xlsx string across a row", content: bookOf(shared, rowOf("a")+rowOf(strings.Repeat(reference, 10_000))), refusal: []string{"line 2", "16 MiB"}},
		{name: "xlsx string down a column", content: bookOf(shared, rowOf("a")+strings.Repeat(rowOf(reference), 10_000)), refusal: []string{"1000 times"}},
		{name: "parquet", content: parquetOf(t, manyPlain, zstd...), refusal: []string{"200 times"}},
		{name: "parquet value", content: parquetOf(t, []plain{{strings.Repeat(megabyte, 17)}}, zstd...), refusal: []string{"line 1", "16 MiB"}},
		{name: "parquet dictionary", content: parquetOf(t, repeats, zstd...), refusal: []string{"1000 times"}},
	})
}
