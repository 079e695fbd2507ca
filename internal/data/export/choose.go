package export

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

var errWholeItems = problem.New(problem.Usage, "parquet-ready holds whole items, so `--columns` does not apply; write .parquet or .jsonl instead")

// written returns the columns that a table's export has, in order and under their final names.
func (l *layout) written(t Table) ([]*column, error) {
	all := l.columns()
	if nameApart(all); t.Chosen == nil {
		return all, nil
	}
	names := make([]string, len(all))
	for i, c := range all {
		names[i] = c.name
	}
	// Without declared fields, only an answer shows which there are.
	unanswered := l.output.spread && len(l.output.fields) == 0 && !l.output.whole.hasValues()
	var chosen []*column
	for _, pattern := range t.Chosen {
		found := matching(pattern, names)
		switch pattern = strings.TrimSpace(pattern); {
		case found != nil, pattern == "":
		case pattern == "output_*":
			found = []int{slices.Index(all, l.output.whole)}
		case !unanswered || !strings.HasPrefix(pattern, "output_"):
			return nil, problem.New(problem.Usage, "`--columns`: there is no column %q; %s", pattern, text.Printable(text.Suggest(pattern, names)))
		case !strings.Contains(pattern, "*"):
			chosen = append(chosen, l.newColumn(pattern, ""))
		}
		for _, at := range found {
			if !slices.Contains(chosen, all[at]) {
				chosen = append(chosen, all[at])
			}
		}
	}
	if chosen == nil {
		return nil, problem.New(problem.Usage, "`--columns` names no column; write, for example, 'id,output_*'")
	}
	return chosen, nil
}

func (t *valueType) hasValues() bool { return t.strings || t.numbers || t.bools || t.nested }

// matching returns the positions of the names that a pattern stands for.
func matching(pattern string, names []string) (found []int) {
	if name, ok := record.FindName(names, pattern); ok {
		return []int{slices.Index(names, name)}
	}
	glob := regexp.MustCompile(`(?is)^` + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(strings.TrimSpace(pattern), "")), `\*`, ".*") + `$`)
	for at, name := range names {
		if glob.MatchString(name) {
			found = append(found, at)
		}
	}
	return found
}

// writeObjects writes JSON Lines with a member for each column.
func writeObjects(w io.Writer, f *flat) error {
	fields := make(record.Record, len(f.columns))
	return f.each(func(_ int64, values []record.Value) error {
		for i, value := range values {
			if fields[i] = (record.Field{Name: f.columns[i].name, Value: value}); value == "" {
				fields[i].Value = record.Null
			}
		}
		_, err := w.Write(append(fields.JSON(), '\n'))
		return err
	})
}
