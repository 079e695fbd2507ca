package results

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/expression"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
)

// itemValues are what a condition can ask of an item. Nil is null.
var itemValues = map[string]func(*ledger.Item) []byte{
	"input":        func(i *ledger.Item) []byte { return i.Data },
	"output":       (*ledger.Item).Result,
	"model_output": (*ledger.Item).ModelResult,
	"id":           func(i *ledger.Item) []byte { return i.ID },
	"row":          func(i *ledger.Item) []byte { return encode(i.Number) },
	"state":        func(i *ledger.Item) []byte { return record.AppendString(nil, string(i.State)) },
	"error":        func(i *ledger.Item) []byte { return encode(i.Fault) },
	"confidence":   func(i *ledger.Item) []byte { return confidenceOf(i) },
	"corrected":    func(i *ledger.Item) []byte { return strconv.AppendBool(nil, i.IsCorrected()) },
	"reviewed":     func(i *ledger.Item) []byte { return strconv.AppendBool(nil, i.IsReviewed()) },
}

// confidenceOf is an object even where there is none, so that a field of it is null.
func confidenceOf(item *ledger.Item) []byte {
	if len(item.Confidence) == 0 {
		return []byte("{}")
	}
	return encode(item.Confidence)
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // It is given only plain values.
	return data
}

// condition is a query's Where, checked against a batch.
type condition struct {
	*expression.Expression
	outline *expression.Outline
	answers *pipeline.Answers
	// byField says that confidence is asked of single fields. Otherwise it is the least of them.
	byField bool
}

func whereError(format string, args ...any) error {
	return problem.New(problem.Usage, "`--where`: "+format, args...)
}

// compileWhere refuses a name or a label that no item can have, since it would silently match none.
func compileWhere(source string, columns []string, answers *pipeline.Answers) (*condition, error) {
	compiled, err := expression.CompileForCells(source)
	if err != nil {
		return nil, whereError("%s", err.Error())
	}
	for _, name := range compiled.Uses() {
		if itemValues[name] == nil {
			return nil, whereError("an item has no %q; %s", text.Clip(name, 80), placeHint(name, columns, answers))
		}
	}
	c := &condition{Expression: compiled, outline: compiled.Outline(), answers: answers}
	members := map[string][]string{"input": columns, "error": {"code", "message"}, "confidence": answers.Closed()}
	if answers.Complete {
		members["output"], members["model_output"] = answers.Names(), answers.Names()
	}
	for _, path := range c.outline.Members {
		name := path.Name
		c.byField = c.byField || name == "confidence"
		switch known := members[name]; {
		case slices.Contains(known, ledger.WholeAnswer):
			return nil, whereError("the answers have no fields, so there is no %q; write %s alone", path.Member, name)
		case len(known) > 0 && !slices.Contains(known, path.Member):
			return nil, whereError("%s has no %q; %s", name, path.Member, text.Suggest(path.Member, known))
		}
	}
	for _, test := range c.outline.Comparisons {
		if err := c.checkComparison(test); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// placeHint helps one who has written a column or a field with no input. or output. before it.
func placeHint(name string, columns []string, answers *pipeline.Answers) string {
	if field, found := record.FindName(answers.Names(), strings.TrimPrefix(name, "output_")); found {
		return "the answer's field is " + pathTo("output", field)
	}
	if column, found := record.FindName(columns, name); found {
		return "the column is " + pathTo("input", column)
	}
	return text.Suggest(name, slices.Sorted(maps.Keys(itemValues))) + " (text goes in quotes)"
}

func (c *condition) checkComparison(test expression.Test) error {
	var known []string
	switch name, value := test.Name, test.Value.Text(); {
	case name == "error" && test.Member == "":
		return whereError("an error has a code and a message; write error.code == %q", value)
	case name == "error" && test.Member == "code":
		known = job.FaultCodes()
	case name == "state":
		known = ItemStates()
	case name == "output" || name == "model_output":
		field, found := c.answers.Field(test.Member)
		if found && field.IsList && !test.InList {
			return whereError("%s is a list; write %s", pathTo(name, field.Name), Having(field, test.Value))
		}
		if !found && test.Member == "" && !test.InList && len(c.answers.Fields) > 0 {
			return whereError("the answers have fields; name one, as in %s == %s", pathTo(name, c.answers.Fields[0].Name), test.Value)
		}
		for _, choice := range field.Choices {
			known = append(known, choice.Text())
		}
	}
	if value := test.Value.Text(); known != nil && !slices.Contains(known, value) {
		return whereError("%s is never %q; %s", pathTo(test.Name, test.Member), text.Clip(value, 80), text.Suggest(value, known))
	}
	return nil
}

func (c *condition) holds(item *ledger.Item) (bool, error) {
	holds, err := c.Holds(func(name string) (record.Value, bool) {
		if name == "confidence" && !c.byField {
			least, known := item.LeastConfidence()
			return record.Value(encode(least)), known
		}
		value := itemValues[name](item)
		return record.Value(value), value != nil
	})
	if err != nil {
		return false, whereError("row %d: %s", item.Number, err.Error())
	}
	return holds, nil
}

// requires lists the indexed terms that a matching item must have, and its state or "". exact says that nothing else matters.
func (c *condition) requires() (terms []ledger.Term, state job.ItemState, exact bool) {
	exact = c.outline.Exact
	for _, test := range c.outline.Required {
		field, _ := c.answers.Field(test.Member)
		switch name := test.Name; {
		case name == "output" && field.IsList == test.InList && slices.Contains(field.Choices, test.Value):
			terms = append(terms, ledger.Term{Field: field.Name, Label: test.Value})
		case (name == "corrected" || name == "reviewed") && test.Value == "true" && !test.InList:
			terms = append(terms, ledger.Term{Mark: name})
		case name == "state" && state == "" && !test.InList && slices.Contains(ItemStates(), test.Value.Text()):
			state = job.ItemState(test.Value.Text())
		default:
			exact = false
		}
	}
	return terms, state, exact
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func pathTo(name, member string) string {
	switch {
	case member == "":
		return name
	case plainName.MatchString(member):
		return name + "." + member
	}
	return fmt.Sprintf("%s[%s]", name, record.String(member))
}

// Having writes the condition that finds the items with a label.
func Having(field pipeline.AnswerField, label record.Value) string {
	path := pathTo("output", field.Name)
	switch {
	case label == record.Null:
		return "output != null and " + path + " == null"
	case field.IsList:
		return string(label) + " in " + path
	}
	return path + " == " + string(label)
}
