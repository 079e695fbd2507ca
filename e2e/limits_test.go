//go:build linux

package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

// capped runs a shell line with 400 MB of memory and 10 seconds of processor time.
func (u *user) capped(line string, args ...string) *process {
	u.Helper()
	return u.launch(u.shell("ulimit -d 400000; ulimit -t 10; "+line, args...))
}

func nested(depth int) string {
	return `{"text":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

func columns(n int) string {
	var header strings.Builder
	for i := 1; i < n; i++ {
		fmt.Fprint(&header, "c", i, ",")
	}
	return header.String() + "text\n" + strings.Repeat("x,", n-1) + "x\n"
}

func TestEndlessInputIsRefusedAtALimit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ start, repeated, says string }{
		"cell":           {`id,text\n1,`, `tr '\0' x`, "16 MiB"},
		"unclosed quote": {`id,text\n1,"`, `yes 'a line of text'`, "16 MiB"},
		"JSON line":      {`{"text":"`, `tr '\0' x`, "16 MiB"},
		"JSON array":     {`[{"text":"`, `tr '\0' x`, "16 MiB"},
		"nesting":        {`{"text":`, `tr '\0' '['`, "limit"},
		"header":         {`text`, `tr '\0' ,`, "16"},
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			// The limit on files stands for a disk that must not be filled first.
			u.capped(`ulimit -f 400000; { printf "$1"; `+c.repeated+` < /dev/zero; } | tranche import -`, c.start).wait(2).says(c.says)
		})
	}
}

func TestFilesPastALimitAreRefusedByName(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		content func(*user) string
		says    string
	}{
		"long.csv":   {func(*user) string { return "id,text\n1," + strings.Repeat("x", 16<<20+1) }, "16 MiB"},
		"long.jsonl": {func(*user) string { return `{"text":"` + strings.Repeat("x", 16<<20) + `"}` }, "16 MiB"},
		"wide.csv":   {func(*user) string { return columns(16_385) }, "16,384"},
		"deep.jsonl": {func(*user) string { return nested(101) }, "100"},
		"deep.json":  {func(*user) string { return "[" + nested(1_000_000) + "]" }, "100"},
		// Members of a gzip file follow one another: these come to 10 GB.
		"cell.csv.gz": {func(*user) string {
			return gzipped("id,text\n1,") + strings.Repeat(gzipped(strings.Repeat("x", 1<<20)), 10_000)
		}, "cell.csv.gz"},
		"rows.csv.gz": {func(*user) string {
			return gzipped("id,text\n") + strings.Repeat(gzipped(strings.Repeat("1,"+strings.Repeat("x", 1021)+"\n", 1024)), 1000)
		}, "200 times"},
		"swollen.xlsx": {swollenWorkbook, "200 times"},
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.write(name, c.content(u))
			u.capped(`tranche run "$1" -p '{text}' --skip-invalid`, name).wait(2).says(name, c.says)
			u.sent(0)
		})
	}
}

// swollenWorkbook has a sheet that unpacks to 100 MB.
func swollenWorkbook(u *user) string {
	plain, err := excelize.NewFile().WriteToBuffer()
	u.must(err)
	parts, err := zip.NewReader(bytes.NewReader(plain.Bytes()), int64(plain.Len()))
	u.must(err)
	var swollen bytes.Buffer
	book := zip.NewWriter(&swollen)
	for _, part := range parts.File {
		if !strings.HasSuffix(part.Name, "sheet1.xml") {
			u.must(book.Copy(part))
			continue
		}
		sheet, err := book.Create(part.Name)
		u.must(err)
		_, _ = io.WriteString(sheet, `<worksheet><sheetData><row><c t="inlineStr"><is><t>`)
		letters := bytes.Repeat([]byte("x"), 1<<20)
		for range 100 {
			_, _ = sheet.Write(letters)
		}
	}
	u.must(book.Close())
	return swollen.String()
}

func TestInputAtTheLimitsIsTaken(t *testing.T) {
	u := begin(t)
	for name, content := range map[string]string{"wide.csv": columns(16_384), "deep.jsonl": nested(100), "long.csv": "id,text\n1," + strings.Repeat("x", 16<<20-100)} {
		u.write(name, content)
		u.capped(`tranche run "$1" -p '{text}' -m demo -o out.jsonl`, name).wait(0)
	}
}

func TestAJobFilePastItsLimitIsRefused(t *testing.T) {
	u := begin(t)
	u.table(1)
	aliases := "params:\n  extra:\n    a0: &a0 [" + strings.Repeat("x", 100) + "]\n"
	for level := 1; level <= 12; level++ {
		aliases += fmt.Sprintf("    a%d: &a%[1]d [%s]\n", level, strings.Repeat(fmt.Sprint("*a", level-1, ", "), 9)+"x")
	}
	for _, c := range [][2]string{
		{"title: " + strings.Repeat("x", 1<<20), "1 MiB"}, {aliases, "alias"}, {"params: {extra: " + nested(100_000) + "}", "100"},
	} {
		u.write("job.yaml", labelJob+c[0])
		u.capped("tranche dry-run job.yaml").wait(2).says("job.yaml", c[1])
	}
	u.capped("tranche dry-run /dev/zero").wait(2).says("1 MiB")
}

func TestASchemaFetchesNothing(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.write("other.json", `{"type": "string"}`)
	// The provider fails the test if it is asked for a schema.
	for _, reference := range []string{u.provider.origin + "/schema.json", "file://" + u.path("other.json"), "other.json"} {
		u.run(2, label("--schema", object(fields{"type": "object", "properties": fields{"a": fields{"$ref": reference}}}).Text)...).says("$ref")
	}
}

func TestAReplyPastItsLimitFailsItsRow(t *testing.T) {
	u := begin(t)
	u.table(3)
	u.provider.spoil(object(fields{"label": strings.Repeat("x", 32<<20)}), "t2")
	run := u.capped(`tranche "$@"`, label()...).wait(1).says("32 MiB")
	u.lines(run.stdout.String()).has(fields{"#.state": list{"succeeded", "failed", "succeeded"}})
	u.sent(3)
}
