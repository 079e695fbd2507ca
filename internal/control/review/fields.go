package review

import (
	"context"
	"slices"

	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
)

// Field is a field of a batch's answers.
type Field = pipeline.AnswerField

// fieldsOf lists the declared fields, and then those that only this answer has.
func (sub *Subject) fieldsOf(answer []byte) []Field {
	answers := sub.Pipeline.Answers()
	fields := slices.Clip(answers.Fields)
	if answers.Complete {
		return fields
	}
	for _, field := range record.Parse(answer) {
		if _, declared := answers.Field(field.Name); !declared && field.Name != ledger.WholeAnswer {
			fields = append(fields, answers.Undeclared(field.Name, field.Value))
		}
	}
	if fields == nil {
		return []Field{answers.Undeclared(ledger.WholeAnswer, record.Value(answer))}
	}
	return fields
}

// Judged lists the fields that accepting a row vouches for, and that an audit asks about first:
// the closed ones if there are any, since nobody words a reason just as the model did.
func Judged(fields []Field) []Field {
	if closed := slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return f.Choices == nil }); len(closed) > 0 {
		return closed
	}
	return fields
}

// Fields lists those of one of a batch's answers, which may be nil.
func (s *Service) Fields(ctx context.Context, id string, answer []byte) ([]Field, error) {
	sub, err := s.load(ctx, id)
	if err != nil {
		return nil, err
	}
	return sub.fieldsOf(answer), nil
}

// findField takes a field's own name or its column's.
func findField(fields []Field, wanted string) (Field, error) {
	var titles, columns []string
	for _, field := range fields {
		titles, columns = append(titles, field.Title()), append(columns, columnOf(field))
	}
	for _, names := range [][]string{titles, columns} {
		if name, found := record.FindName(names, wanted); found {
			return fields[slices.Index(names, name)], nil
		}
	}
	return Field{}, problem.New(problem.Usage, "the answers have no field %q; %s", text.Clip(wanted, 80), text.Suggest(wanted, titles))
}

func columnOf(field Field) string { return export.OutputColumn(field.Name) }
