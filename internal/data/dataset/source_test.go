package dataset

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

func TestEncodings(t *testing.T) {
	const western, westernRow = "n,note\r\n1,Señor’s crêpe – 5 €\r\n", `{"n":"1","note":"Señor’s crêpe – 5 €"}`
	shiftJIS := encoded(t, japanese.ShiftJIS, "n,note\n1,箱が壊れていました\n")
	refused := []string{"line 2", "UTF-8", "--encoding"}
	bare := encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), western)
	filler := strings.Repeat("0,plain\n", 20_000)
	runExamples(t, "t.csv", []example{
		{name: "mark", content: byteOrderMark + western, rows: westernRow},
		{name: "utf-16 with a mark", content: encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), western), rows: westernRow, detected: "UTF-16"},
		{name: "a mark overrules the name", content: byteOrderMark + western, opts: with(job.Dataset{Encoding: "gbk"}), rows: westernRow},
		{name: "utf-16 without", content: bare, refusal: []string{"line", "UTF-8", "utf-16le"}},
		{name: "utf-16 without, all ASCII", content: "a\x00\n\x001\x00", refusal: []string{"line 1", "UTF-8", "utf-16le"}},
		{name: "utf-16 named", content: bare, opts: with(job.Dataset{Encoding: "utf-16le"}), rows: westernRow},
		{name: "utf-32", content: encoded(t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), western), refusal: []string{"save the file as UTF-8"}},
		{name: "windows-1252", content: encoded(t, charmap.Windows1252, western), refusal: append(refused, "windows-1252", "windows-1250")},
		{name: "far down", content: "n,note\n" + filler + "1,cr\xeape\n", refusal: []string{"line 20002"}},
		{name: "array", file: "t.json", content: "[{\"note\":\n\"cr\xeape\"}]", refusal: refused},
		{name: "lines", file: "t.jsonl", content: "{}\n{\"note\":\"cr\xeape\"}", refusal: refused},
		{name: "czech named", content: encoded(t, charmap.Windows1250, "n,note\n1,Děkuji\n"), opts: with(job.Dataset{Encoding: "windows-1250"}), rows: `{"n":"1","note":"Děkuji"}`, detected: "windows-1250"},
		{name: "not in what was named", content: "n,note\n1,\x81\x20\n", opts: with(job.Dataset{Encoding: "shift_jis"}), refusal: []string{"line 2", "not valid shift_jis"}},
		{name: "the replacement character itself", content: "n,note\n1,\uFFFD\n", rows: "{\"n\":\"1\",\"note\":\"\uFFFD\"}"},
		{name: "named", content: shiftJIS, opts: with(job.Dataset{Encoding: "cp932"}), rows: `{"n":"1","note":"箱が壊れていました"}`},
		{name: "named wrongly", content: "n,note\n1,cr\xeape\n", opts: with(job.Dataset{Encoding: "utf-8"}), refusal: refused},
		{name: "japanese", content: shiftJIS, refusal: refused},
		{name: "cyrillic", content: encoded(t, charmap.Windows1251, "n,note\n1,Коробка сломана\n"), refusal: refused},
		{name: "polish", content: encoded(t, charmap.Windows1250, "n,note\n1,Pudełko jest zgniecione\n"), refusal: refused},
		{name: "mac", content: encoded(t, charmap.Macintosh, "n,note\n1,Le café est fermé\n"), refusal: refused},
		{name: "mixed", content: "n,note\n1,cr\xeape\n2,crêpe\n", refusal: refused},
		{name: "cut in a character", content: "n,note\n1,箱\xe5\xa3", refusal: refused},
	})
}

func TestFormatsAreKnownByContent(t *testing.T) {
	const csv = "sku,note\nk1,bent\nk2,wet\n"
	packed := gzipped(csv)
	runExamples(t, "data", []example{
		{name: "csv", content: csv, rows: twoRows, detected: "CSV"},
		{name: "lines", content: twoRows, rows: twoRows, detected: "JSON Lines"},
		{name: "lines called csv", file: "t.csv", content: twoRows, rows: twoRows, detected: "JSON Lines"},
		{name: "csv called xlsx", file: "t.xlsx", content: csv, rows: twoRows, detected: "CSV"},
		{name: "gzip", content: packed, rows: twoRows, detected: "gzipped"},
		{name: "gzip members", file: "t.jsonl.gz", content: gzipped(twoRows[:9]) + gzipped(twoRows[9:]), rows: twoRows},
		{name: "gzip cut", content: packed[:len(packed)-5], refusal: []string{"truncated"}},
		{name: "gzip twice", content: gzipped(packed), refusal: []string{"unpack it first"}},
		{name: "zstd", content: "\x28\xb5\x2f\xfd....", refusal: []string{"compressed"}},
		{name: "xls", content: "\xd0\xcf\x11\xe0....", refusal: []string{".xls", "save it as .xlsx"}},
		{name: "pdf", content: "%PDF-1.7", refusal: []string{"PDF"}},
		{name: "html", file: "t.xls", content: "<html><table>\n<tr>", refusal: []string{"HTML"}},
		{name: "binary", content: strings.Repeat("\x00\x00\x00\x07", 50), refusal: []string{"binary"}},
		{name: "code fence", content: "```csv\n" + csv + "```\n", refusal: []string{"line 1", "code fence"}},
		{name: "not what was named", content: csv, opts: with(job.Dataset{Format: "parquet"}), refusal: []string{"not in the parquet format"}},
		{name: "idle option", content: csv, opts: with(job.Dataset{Sheet: "2"}), rows: twoRows, warning: "--sheet has no effect"},
	})
}

func TestBadOptions(t *testing.T) {
	for word, d := range map[string]job.Dataset{
		`did you mean "jsonl"`:   {Format: "jsonll"},
		"--encoding":             {Encoding: "klingon"},
		"--delimiter":            {Delimiter: "::"},
		"header_row":             {HeaderRow: -1},
		`did you mean "integer"`: {SchemaOverride: map[string]string{"a": "intger"}},
	} {
		_, err := Stage(t.Context(), piped("a,b\n1,2\n", with(d)))
		wantError(t, err, problem.Usage, word)
	}
}

func TestStandardInputIsReadAgainFromACopy(t *testing.T) {
	opts := piped("", Options{TempDir: t.TempDir()})
	opts.Stdin = iotest.OneByteReader(strings.NewReader(gzipped("n;note\n1;crêpe\n")))
	example{opts: opts, rows: `{"n":"1","note":"crêpe"}`}.check(t)
	if left, _ := os.ReadDir(opts.TempDir); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}

func TestAFailedReadIsNeverAShortTable(t *testing.T) {
	for _, start := range []string{"a,b\n" + strings.Repeat("1,2\n", 50_000), strings.Repeat(`{"a":1}`+"\n", 30_000), "[" + strings.Repeat(`{"a":1},`, 30_000)} {
		opts := piped("", Options{})
		opts.Stdin = io.MultiReader(strings.NewReader(start), iotest.ErrReader(errors.New("the pipe broke")))
		_, err := Stage(t.Context(), opts)
		wantError(t, err, problem.InvalidData, "standard input: the pipe broke")
	}
}

func TestFaultsOutsideTheData(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	_, err := Stage(t.Context(), with(job.Dataset{Source: missing}))
	wantError(t, err, problem.InvalidData, missing, "no such file")

	_, err = Stage(t.Context(), piped("a,b\n1,2\n", Options{TempDir: missing}))
	wantError(t, err, problem.Store, "temporary file")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err = Stage(ctx, piped("a,b\n1,2\n", Options{})); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled import gave %v", err)
	}
}
