package job

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/internal/text"
)

const labelForms = "write a label on each line, a JSON array, or a table with the columns label, description and examples"

// maxTitleLines is how far down a table's header may be.
const maxTitleLines = 5

// labelsIn reads the files of labels that a schema names, relative to dir.
func labelsIn(dir string) schema.LabelReader {
	return func(name string) ([]schema.Label, error) {
		extension := strings.ToLower(filepath.Ext(name))
		switch {
		case dir == "":
			return nil, errNoFiles
		case name == "":
			return nil, errors.New("name the file of labels after the @")
		case slices.Contains([]string{".xlsx", ".xls", ".ods", ".parquet"}, extension):
			return nil, fmt.Errorf("labels are read from text; save %s as CSV", name)
		}
		content, err := document.ReadText(document.Resolve(dir, name))
		if err != nil {
			return nil, err
		}
		var list labelList
		start := strings.TrimSpace(content)
		switch {
		case extension == ".jsonl" || extension == ".ndjson":
			err = list.readJSONLines(content)
		case hasDocumentExtension(name) || jsonStart.MatchString(start):
			var raw []byte
			if raw, err = document.JSON(name, []byte(content)); err != nil {
				return nil, err
			}
			err = list.readJSON(gjson.ParseBytes(raw))
		default:
			err = list.readText(content, extension == ".csv" || extension == ".tsv")
		}
		if err == nil && len(list.labels) < 2 {
			err = fmt.Errorf("it has %s, and a choice needs two; %s", text.Count(len(list.labels), "label"), labelForms)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return list.labels, nil
	}
}

// ParseChoices reads labels as people type or paste them: on one line with commas between, or in any form that a file may have.
func ParseChoices(typed string) ([]schema.Label, error) {
	var list labelList
	var err error
	switch typed = strings.TrimSpace(typed); {
	case strings.HasPrefix(typed, "[") && strings.HasSuffix(typed, "]"):
		var raw []byte
		if raw, err = document.JSON("the list", []byte(typed)); err == nil {
			err = list.readJSON(gjson.ParseBytes(raw))
		}
	case !strings.Contains(typed, "\n"):
		err = list.readLine(typed)
	default:
		lines := strings.Split(typed, "\n")
		if !strings.ContainsAny(strings.Trim(lines[0], ",; \t"), ",;\t|") && (labelColumn(lines[0]) == "label" || otherHeader.MatchString(strings.TrimSpace(lines[0]))) {
			return nil, fmt.Errorf("the first line, %q, looks like a column's header; delete it or, if it is a choice, move it down", strings.TrimSpace(lines[0]))
		}
		for i, line := range lines {
			lines[i] = quotedLine.ReplaceAllString(strings.TrimRight(line, ",; \t"), "$1$2")
		}
		err = list.readText(strings.Join(lines, "\n"), false)
		if err == nil && slices.ContainsFunc(list.labels, func(l schema.Label) bool { return strings.Contains(l.Name, "\t") }) {
			err = errors.New("several columns were pasted; paste one, or name them label and description in a first row")
		}
	}
	if err == nil && len(list.labels) < 2 {
		err = errors.New("write two or more choices, each on a line or with commas between them")
	}
	return list.labels, err
}

// readLine takes the labels of one line, between the first kind of separator that it has.
func (l *labelList) readLine(line string) error {
	delimiter := ','
	if at := slices.IndexFunc([]rune("\t|;"), func(r rune) bool { return strings.ContainsRune(line, r) }); at >= 0 {
		delimiter = []rune("\t|;")[at]
	}
	reader := cellReader(line, delimiter)
	reader.LazyQuotes = true
	cells, _ := reader.Read() // With lazy quotes, only an empty line fails.
	for i, cell := range cells {
		if err := l.add(fmt.Sprint("choice ", i+1), quotedLine.ReplaceAllString(cell, "$1$2"), "", nil); err != nil {
			return err
		}
	}
	return nil
}

var (
	codeFence  = regexp.MustCompile("(?m)^```\\w*[ \\t]*$")
	quotedLine = regexp.MustCompile(`^\s*(?:"([^"]*)"|'([^']*)')\s*$`)
	jsonStart  = regexp.MustCompile(`^(\[\s*["{]|\{\s*")`)
	// otherHeader is what people call a column of labels.
	otherHeader = regexp.MustCompile(`(?i)^(intents?|categor(y|ies)|class(es)?|tags?|topics?|names?|choices?|(label|intent|category|class)[ _]name)$`)
)

// labelList collects labels, each once.
type labelList struct {
	labels []schema.Label
	places map[string]string
}

// add passes over an entry that is wholly blank.
func (l *labelList) add(place, name, description string, examples []string) error {
	label := schema.Label{Name: strings.TrimSpace(name), Description: strings.TrimSpace(description)}
	for _, example := range examples {
		if example = strings.TrimSpace(example); example != "" {
			label.Examples = append(label.Examples, example)
		}
	}
	switch first, twice := l.places[label.Name]; {
	case label.Name == "" && label.Meaning() == "":
		return nil
	case label.Name == "":
		return fmt.Errorf("%s has no label", place)
	case strings.Contains(label.Name, "\n"):
		return fmt.Errorf("%s: the label %q has a line break; look for a quote that is not closed", place, text.Clip(label.Name, 60))
	case twice:
		return fmt.Errorf("%s repeats the label %q of %s; keep one", place, text.Clip(label.Name, 60), first)
	case l.places == nil:
		l.places = map[string]string{}
	}
	l.labels, l.places[label.Name] = append(l.labels, label), place
	return nil
}

// labelColumn gives the usual name of a column, or "" for one that is not read.
func labelColumn(name string) string {
	name = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), "s")
	if slices.Contains([]string{"label", "description", "example"}, name) {
		return name
	}
	return ""
}

func splitExamples(cell string) []string {
	if list := gjson.Parse(cell); gjson.Valid(cell) && list.IsArray() {
		var examples []string
		for _, example := range list.Array() {
			examples = append(examples, example.String())
		}
		return examples
	}
	return strings.FieldsFunc(cell, func(r rune) bool { return r == '|' || r == '\n' })
}

func (l *labelList) readJSON(root gjson.Result) error {
	if !root.IsArray() {
		return errors.New("it does not hold a list; " + labelForms)
	}
	for i, entry := range root.Array() {
		if err := l.addEntry(fmt.Sprint("entry ", i+1), entry); err != nil {
			return err
		}
	}
	return nil
}

func (l *labelList) readJSONLines(content string) error {
	for i, line := range strings.Split(content, "\n") {
		place := fmt.Sprint("line ", i+1)
		if strings.TrimSpace(line) != "" && !gjson.Valid(line) {
			return fmt.Errorf("%s is not valid JSON", place)
		}
		if err := l.addEntry(place, gjson.Parse(line)); err != nil {
			return err
		}
	}
	return nil
}

func (l *labelList) addEntry(place string, entry gjson.Result) error {
	members := map[string]gjson.Result{"label": entry}
	if entry.IsObject() {
		for name, value := range entry.ForEach {
			members[labelColumn(name.Str)] = value
		}
	}
	name := members["label"]
	if name.Type == gjson.JSON {
		return fmt.Errorf(`%s must be a label, or an object such as {"label": "…", "description": "…"}`, place)
	}
	if name.Type == gjson.Number {
		name = gjson.Result{Type: gjson.String, Str: name.Raw} // As it was written.
	}
	return l.add(place, name.String(), members["description"].String(), splitExamples(members["example"].String()))
}

// readText takes a table if it finds its header, and otherwise a label from each line.
func (l *labelList) readText(content string, isTable bool) error {
	// A list that was copied from a chat comes in a code fence.
	lines := strings.Split(codeFence.ReplaceAllString(content, ""), "\n")
	titles := 0
	for i, line := range lines {
		for _, delimiter := range ",\t;|" {
			header, _ := cellReader(line, delimiter).Read()
			named := slices.ContainsFunc(header, func(name string) bool { return labelColumn(name) == "label" })
			described := slices.ContainsFunc(header, func(name string) bool { return labelColumn(name) != "" && labelColumn(name) != "label" })
			if named && (described || isTable && (titles == 0 || len(header) > 1)) {
				// Blank lines stand for those above, so that errors name the right one.
				return l.readTable(cellReader(strings.Repeat("\n", i+1)+strings.Join(lines[i+1:], "\n"), delimiter), header)
			}
		}
		if strings.Trim(line, " \t,;") != "" && !strings.HasPrefix(line, "sep=") {
			if titles++; titles > maxTitleLines {
				break
			}
		}
	}
	for i, line := range lines {
		place := fmt.Sprint("line ", i+1)
		if line = strings.TrimSpace(line); isTable {
			if line = strings.Trim(line, ",;"); len(line) > 1 && line[0] == '"' && strings.Count(line, `"`) == 2 && strings.HasSuffix(line, `"`) {
				line = line[1 : len(line)-1]
			} else if strings.ContainsAny(line, ",;\t") {
				return fmt.Errorf("%s has several cells, and no column is named label; put the line label,description above the rows, or quote a label that has a comma", place)
			}
			if l.labels == nil && otherHeader.MatchString(line) {
				return fmt.Errorf("%s: %q looks like a header; rename it to label or, if it is one of the labels, put the line label above it", place, line)
			}
		}
		if err := l.add(place, line, "", nil); err != nil {
			return err
		}
	}
	return nil
}

func cellReader(content string, delimiter rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(content))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = delimiter, -1, delimiter != '\t'
	// Tabs are often written with no quoting at all.
	reader.LazyQuotes = delimiter == '\t'
	return reader
}

func (l *labelList) readTable(reader *csv.Reader, header []string) error {
	for _, name := range header {
		if nearest := text.Nearest(strings.ToLower(name), []string{"description", "examples"}); nearest != "" && labelColumn(name) == "" {
			return fmt.Errorf("the column %q would not be read; did you mean %q?", text.Clip(name, 60), nearest)
		}
	}
	for {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d has a quote out of place; put the whole cell in quotes, and double those inside it", broken.StartLine)
		}
		line, _ := reader.FieldPos(0)
		cells, examples := map[string]string{}, []string(nil)
		for i, cell := range row {
			switch {
			case i >= len(header) && strings.TrimSpace(cell) != "":
				return fmt.Errorf("line %d has more cells than the header; put a cell that has a %q in quotes", line, reader.Comma)
			case i >= len(header):
			case labelColumn(header[i]) == "example":
				examples = append(examples, splitExamples(cell)...)
			default:
				cells[labelColumn(header[i])] = cmp.Or(cells[labelColumn(header[i])], cell)
			}
		}
		if err := l.add(fmt.Sprint("line ", line), cells["label"], cells["description"], examples); err != nil {
			return err
		}
	}
}
