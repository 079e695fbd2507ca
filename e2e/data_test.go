//go:build linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"os"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

func gzipped(content string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(content))
	_ = writer.Close()
	return packed.String()
}

func TestFilesAsPeopleSaveThemGiveTheSameRows(t *testing.T) {
	t.Parallel()
	const clean = "id,text\n007,café au lait\n"
	var wide strings.Builder
	for _, letter := range "\ufeff" + clean {
		wide.Write([]byte{byte(letter), byte(letter >> 8)})
	}
	for name, c := range map[string]struct{ content, flags, warns string }{
		"marked.csv":    {content: "\ufeffid,text\r\n007,café au lait\r\n"},
		"old-mac.csv":   {content: "id,text\r007,café au lait\r"},
		"semicolon.csv": {content: "id;text\n007;café au lait\n"},
		"sep.csv":       {content: "sep=|\nid|text\n007|café au lait\n"},
		"gaps.csv":      {content: "id,text,,\n,,,\n007,café au lait,,\n\n"},
		"utf16.csv":     {content: wide.String()},
		"packed.csv.gz": {content: gzipped(clean)},
		"tabs.tsv":      {content: "id\ttext\n007\tcafé au lait\n"},
		"lines.jsonl":   {content: `{"id":"007","text":"café au lait"}`},
		"array.json":    {content: `[{"id":"007","text":"café au lait"}]`},
		"title.csv":     {content: "Tickets of May\n\n" + clean, warns: "warning"},
		"western.csv":   {content: "id,text\n007,caf\xe9 au lait\n", flags: "--encoding windows-1252"},
		"mac-roman.csv": {content: "id,text\n007,caf\x8e au lait\n", flags: "--encoding macintosh"},
		"carets.csv":    {content: "id^text\n007^café au lait\n", flags: "--delimiter ^"},
		"second.csv":    {content: "a,b\n" + clean, flags: "--header-row 2"},
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.write(name, c.content)
			run := u.run(0, append([]string{"run", name, "-p", "%{ Text }"}, strings.Fields(c.flags)...)...).says(c.warns)
			equal(u, "whether it warns", strings.Contains(run.stderr.String(), "warning"), c.warns != "")
			u.lines(run.stdout.String()).has(fields{"#.input": list{fields{"id": "007", "text": "café au lait"}}, "0.output": "echo: café au lait"})
		})
	}
}

func TestASheetIsChosenByName(t *testing.T) {
	u := begin(t)
	book := excelize.NewFile()
	_, err := book.NewSheet("May")
	u.must(err)
	for sheet, text := range map[string]string{"Sheet1": "first", "May": "second"} {
		u.must(book.SetSheetCol(sheet, "A1", &[]string{"text", text}))
	}
	u.must(book.SaveAs(u.path("book.xlsx")))
	u.json(0, "import", "book.xlsx", "--sheet", "May").has(fields{"sample": list{fields{"text": "second"}}})
	u.run(2, "import", "book.xlsx", "--sheet", "June").says("June", "May")
}

func TestAOneColumnFileKeepsItsCommas(t *testing.T) {
	u := begin(t)
	u.write("notes.csv", "text\nfirst, with a comma\nsecond, too\n")
	u.lines(u.run(0, "run", "notes.csv", "-p", "{text}").stdout.String()).has(fields{"#.input.text": list{"first, with a comma", "second, too"}})
}

func TestAFolderGivesARowForEachFileButNoSecret(t *testing.T) {
	u := begin(t)
	u.write(u.home+"/secret.txt", "secret")
	for _, name := range []string{".env", ".env.local", ".git/config", "run_outputs/old.txt"} {
		u.write(name, "secret")
	}
	u.write("tranche.yaml", "# secret\n")
	u.write("a.txt", "alpha")
	u.write("sub/b.md", "beta")
	u.must(os.Symlink(u.home+"/secret.txt", u.path("link.txt")))
	for range 2 { // The second time, the store is in the folder.
		u.lines(u.run(0, "run", ".", "-p", "{text}").stdout.String()).has(fields{"#.input": list{
			fields{"path": "a.txt", "name": "a.txt", "text": "alpha"}, fields{"path": "sub/b.md", "name": "b.md", "text": "beta"},
		}})
	}
	u.sent(2)
}

func TestBadRowsRefuseTheImportOrBecomeFailedItems(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{
		"ragged.csv":   "id,text\n1,a\n2,b,c\n3,d\n",
		"unclosed.csv": "id,text\n1,a\n2,\"b\n3,d\n",
		"repeated.csv": "id,text\n1,a\n1,b\n3,d\n",
		"nameless.csv": "id,text\n1,a\n,b\n3,d\n",
		"broken.jsonl": "{\"id\":1,\"text\":\"a\"}\n\n{\"id\":2,\n{\"id\":3,\"text\":\"d\"}\n",
		"listed.jsonl": "{\"id\":1,\"text\":\"a\"}\n\n{\"id\":[2],\"text\":\"b\"}\n{\"id\":3,\"text\":\"d\"}\n",
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.write(name, content)
			line := []string{"run", name, "-p", "%{text}", "--id-field", "id"}
			u.run(2, line...).says(name, "line 3", "--skip-invalid")
			u.json(0, "datasets").has(fields{"#": 0})
			u.sent(0)
			u.lines(u.run(1, append(line, "--skip-invalid")...).stdout.String()).has(fields{"#.output": list{"echo: a", nil, "echo: d"}, "1.error.code": "invalid_row"})
			u.sent(2)
		})
	}
}

func TestDataWithNoHeaderOrTwinColumnsIsRefused(t *testing.T) {
	u := begin(t)
	for content, says := range map[string]string{"": "no rows", "text,text\na,b\n": "line 1"} {
		u.write("rows.csv", content)
		u.run(2, label("--skip-invalid")...).says("rows.csv", says)
	}
}

func TestVersionsAreImmutableAndNamedByContent(t *testing.T) {
	u := begin(t)
	u.write("data/support.csv", "id,text,priority,resolved\ncase-17,t1,3,true\n")
	u.write("data/dataset.json", `{"dataset_id": "support-messages", "name": "Support messages", "source": "support.csv", "format": "csv",
		"identity_field": "id", "schema_override": {"priority": "integer", "resolved": "boolean"}}`)
	imported := u.json(0, "batch", "import", "data/dataset.json")
	imported.has(fields{"rows": 1, "errors": list{}, "sample": list{fields{"id": "case-17", "text": "t1", "priority": 3, "resolved": true}}})
	contains(u, imported.Get("schema").Raw, "integer", "boolean")
	version := imported.Get("dataset_version_id").Str
	contains(u, version, "dsv_")
	u.run(0, "import", "data/dataset.json").prints(version, "case-17")
	u.json(0, "batch", "datasets").has(fields{"#.dataset_version_id": list{version}, "0.dataset_id": "support-messages"})

	u.json(0, "import", "data/support.csv").has(fields{"sample.0.priority": "3"})
	u.write("data/support.csv", "id,text,priority,resolved\ncase-17,edited,high,true\n")
	u.run(2, "import", "data/dataset.json").says("line 2", "priority")
	u.json(0, "datasets").has(fields{"#": 2})
	u.write("job.yaml", "dataset_version_id: "+version+"\nprompt_template: '%{text} {priority}'\n")
	u.run(0, "run", "-f", "job.yaml").prints("echo: t1 3")
}

func TestAFileThatCannotBeReadFailsOnlyWhereItsTextIsNeeded(t *testing.T) {
	u := begin(t)
	u.write("docs/a.txt", "words")
	u.write("docs/b.txt", "caf\xe9")
	u.write("docs/c.txt", "")
	u.lines(u.run(1, "run", "docs", "-p", "{text}").stdout.String()).has(fields{"#.state": list{"succeeded", "failed", "skipped"}, "1.error.code": "invalid_row"})
	u.sent(1)
	u.run(0, "run", "docs", "-p", "Rename {path}")
	u.lines(u.run(0, "run", "docs", "-p", "%{text}", "--encoding", "windows-1252").stdout.String()).has(fields{"1.output": "echo: café"})
}

func TestNoExportBecomesARowOfItsFolder(t *testing.T) {
	u := begin(t)
	u.write("docs/a.txt", "=words")
	u.run(0, "run", "docs", "-p", "%{text}", "--batch-id", "b")
	for _, name := range []string{"out.csv", "out.xlsx", "out.parquet"} {
		u.run(0, "export", "b", "docs/"+name)
	}
	u.run(0, "export", "b", "docs/out.jsonl", "--format", "parquet-ready")
	u.run(0, "run", "docs", "-p", "Again: {text}").says("1 row", "left out 5 files")
	u.json(0, "import", "docs/out.csv").has(fields{"sample.0.text": "=words"})
}
