package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"golang.org/x/text/transform"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/text"
)

// readJSON reads an array of objects or objects one after another, going by
// the content, since either is often saved under the other's name.
func readJSON(b *builder, t textSource, format string) error {
	head := strings.TrimSpace(t.head())
	first := strings.TrimSpace(head[:indexLineEnd(head)])
	// A first line such as [1,2] in JSON Lines is one bad row, not the whole table.
	array := strings.HasPrefix(head, "[") && (format != "jsonl" || first == head || !gjson.Valid(first))
	r := objectReader{b: b}
	stream := func() io.Reader { return transform.NewReader(t.open(), &nonFinite{found: &r.notFinite, line: 1}) }
	defer r.warn()
	var err error
	switch {
	case array:
		b.describe("json", "JSON array")
		return eachJSONValue(stream(), true, r.take)
	case first == "{" || format == "json" && !gjson.Valid(first):
		b.describe("json", "JSON objects")
		err = eachJSONValue(stream(), false, r.take)
	default:
		b.describe("jsonl", "JSON Lines")
		err = eachLine(t.open(), r.take)
	}
	if err == nil && format == "json" && b.offered() == 1 {
		if at := slices.IndexFunc(r.cells, func(c cell) bool { return kindOf(c.value) == kindNested }); at >= 0 {
			return fmt.Errorf("it holds one object, not an array of rows; if the rows are under %s, save that array alone, and if the object is the only row, put it in [ ]",
				quote(b.columns.names[r.cells[at].column]))
		}
	}
	return err
}

// eachLine calls take with each line that is not blank.
func eachLine(in io.Reader, take func(line int64, content string) error) error {
	w := newWindow(in)
	for {
		line, content, err := w.nextLine()
		if errors.Is(err, io.EOF) {
			return nil
		}
		// Files that were joined bring their byte-order marks along.
		if content = strings.TrimPrefix(content, byteOrderMark); err == nil && !blank(content) {
			err = take(line, content)
		}
		if err != nil {
			return err
		}
	}
}

// objectReader stages JSON objects as rows.
type objectReader struct {
	b         *builder
	canonical []byte
	cells     []cell
	// These count what was mended.
	notFinite, halves tally
}

func (r *objectReader) warn() {
	if r.b.warnOfNonFinite(r.notFinite); r.halves.count > 0 {
		r.b.warn("U+FFFD stands for half a character, such as a cut emoji, in %s", r.halves.of("row"))
	}
}

// repair reads a row whose only faults are NaN, Infinity, or half of a surrogate pair.
func (r *objectReader) repair(line int64, raw string) (err error) {
	notFinite := r.notFinite
	raw, _, _ = transform.String(&nonFinite{found: &notFinite, line: line}, raw) // It cannot fail.
	if r.canonical, err = appendCanonical(r.canonical[:0], raw); err != nil {
		// The text is valid UTF-8, so this lets through nothing but escapes.
		if r.canonical, err = jsontext.AppendFormat(r.canonical[:0], raw, jsontext.AllowInvalidUTF8(true)); err != nil {
			return errors.New(jsonFault(raw, err))
		}
		r.halves.note(line)
	}
	r.notFinite = notFinite
	return nil
}

func (r *objectReader) take(line int64, raw string) (err error) {
	if strings.Count(raw, "[")+strings.Count(raw, "{") > maxDepth && tooDeep(raw) {
		return errTooDeep(line)
	}
	r.cells = r.cells[:0]
	if r.canonical, err = appendCanonical(r.canonical[:0], raw); err != nil {
		if err = r.repair(line, raw); err != nil {
			return r.reject(line, raw, err.Error())
		}
	}
	if r.canonical[0] != '{' {
		return r.reject(line, raw, fmt.Sprintf(`a row must be a JSON object, such as {"text": "…"}, but this is %s`, text.Line(raw, 40)))
	}
	gjson.ParseBytes(r.canonical).ForEach(func(name, value gjson.Result) bool {
		var column int
		column, err = r.b.columns.find(line, name.Str)
		r.cells = append(r.cells, cell{column, r.canonical[value.Index : value.Index+len(value.Raw)]})
		return err == nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(r.cells, func(a, b cell) int { return cmp.Compare(a.column, b.column) })
	return r.b.add(line, r.cells)
}

func (r *objectReader) reject(line int64, raw, fault string) error {
	return r.b.reject(line, record.Record{{Name: "raw", Value: record.String(text.Clip(raw, maxSalvage))}}.JSON(), fault)
}

// appendCanonical checks a JSON value and appends it without spaces, with its
// numbers as they are and its strings escaped as record.AppendString does.
func appendCanonical(out []byte, raw string) ([]byte, error) { return jsontext.AppendFormat(out, raw) }

// jsonFault explains a syntax error in raw.
func jsonFault(raw string, err error) string {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return "broken JSON: " + err.Error()
	}
	return syntaxFault(syntax, raw[min(int(syntax.ByteOffset), len(raw)):])
}

// syntaxFault explains a syntax error, given the text from the error on.
func syntaxFault(syntax *jsontext.SyntacticError, rest string) string {
	near := quote(text.Clip(rest[:indexLineEnd(rest)], 24))
	switch {
	case errors.Is(syntax, jsontext.ErrDuplicateName):
		return fmt.Sprintf("duplicate key %s; keep one of them", quote(syntax.JSONPointer.LastToken()))
	case errors.Is(syntax, io.ErrUnexpectedEOF):
		return "broken JSON: it ends before the value does; look for a missing quote or bracket, or a truncated file"
	case strings.HasPrefix(rest, "NaN") || strings.HasPrefix(rest, "Infinity"):
		return fmt.Sprintf("broken JSON at %s: JSON has no NaN or Infinity; write null instead", near)
	}
	return fmt.Sprintf("broken JSON at %s: %v", near, syntax.Err)
}
