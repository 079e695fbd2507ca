package review

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"slices"

	"github.com/tranche/tranche/internal/control/exports"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// BlindRow is a row of an audit, with nothing of the model's answer.
type BlindRow struct {
	// Place counts the audit's rows from 1, in the order in which they are to be answered.
	Place int64           `json:"place"`
	Row   int64           `json:"row"`
	Key   string          `json:"item_key"`
	ID    json.RawMessage `json:"id"`
	Input json.RawMessage `json:"input"`
	// Values are those that a person has given so far, or null.
	Values json.RawMessage `json:"values"`
}

// BlindRows lists up to limit of an audit's rows after a place, perhaps only those that still lack a value. next is the place to go on after, or 0.
func (s *Service) BlindRows(ctx context.Context, id string, after int64, limit int, openOnly bool) (page []BlindRow, next int64, _ error) {
	sub, audit, err := s.loadAudit(ctx, id)
	if err != nil {
		return nil, 0, err
	}
	page = []BlindRow{}
	for place := max(after, 0) + 1; place <= int64(len(audit.Sample)); place++ {
		drawn := audit.Sample[place-1]
		if openOnly && sub.isAnswered(drawn) {
			continue
		}
		if len(page) == limit {
			return page, place - 1, nil
		}
		item, err := s.Store.Item(ctx, sub.Batch, drawn.Row)
		if err != nil {
			return nil, 0, err
		}
		page = append(page, BlindRow{place, item.Number, hex.EncodeToString(item.Key[:]), item.ID, item.Data, answerOf(drawn.Blind)})
	}
	return page, 0, nil
}

// isAnswered says whether a row has a value for each field that an audit needs.
func (sub *Subject) isAnswered(drawn ledger.Sampled) bool {
	given := record.Parse(drawn.Blind)
	return given != nil && !slices.ContainsFunc(Judged(sub.fieldsOf(drawn.Answer)), func(field Field) bool {
		_, found := given.Get(field.Name)
		return !found && field.Choices != nil
	})
}

// answerOf gives a person's values the shape of an answer.
func answerOf(values []byte) []byte {
	if whole, found := record.Parse(values).Get(ledger.WholeAnswer); found {
		return []byte(whole)
	}
	return values
}

// AuditFields lists the fields that a person is asked for. They tell nothing of any row's answer.
func (s *Service) AuditFields(ctx context.Context, id string) ([]Field, error) {
	sub, audit, err := s.loadAudit(ctx, id)
	if err != nil {
		return nil, err
	}
	return Judged(sub.fieldsOf(audit.Sample[0].Answer)), nil
}

// blindForm is an audit as a table to fill in. Values that were given earlier are there already.
func (s *Service) blindForm(ctx context.Context, id string) (form exports.Form, _ error) {
	sub, audit, err := s.loadAudit(ctx, id)
	if err != nil {
		return form, err
	}
	var rows []int64
	for _, drawn := range audit.Sample {
		rows = append(rows, drawn.Row)
	}
	form = exports.Form{BatchID: id, Rows: int64(len(rows))}
	for _, field := range sub.fieldsOf(audit.Sample[0].Answer) {
		form.Fields = append(form.Fields, field.Name)
	}
	form.Items = func(yield func(*job.Item, error) bool) {
		place := 0
		for item, err := range s.Store.ItemsAt(ctx, sub.Batch, rows) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(&job.Item{Row: item.Number, Key: hex.EncodeToString(item.Key[:]), Input: item.Data, Output: answerOf(audit.Sample[place].Blind)}, nil) {
				return
			}
			place++
		}
	}
	return form, nil
}

// ExportAudit writes an audit's rows to a CSV or xlsx file, with the answers' columns empty.
func (s *Service) ExportAudit(ctx context.Context, id, path string) (*exports.Exported, error) {
	form, err := s.blindForm(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.Exports.ExportForm(ctx, form, path)
}

// ExportAuditTo is ExportAudit to a stream.
func (s *Service) ExportAuditTo(ctx context.Context, id, format string, w io.Writer) error {
	form, err := s.blindForm(ctx, id)
	if err != nil {
		return err
	}
	return s.Exports.ExportFormTo(ctx, form, format, w)
}

// sampled maps an audit's rows to the model's answers.
func sampled(audit *ledger.Audit) map[int64][]byte {
	answers := map[int64][]byte{}
	for _, drawn := range audit.Sample {
		answers[drawn.Row] = drawn.Answer
	}
	return answers
}

func errNotDrawn(id string) error {
	return problem.New(problem.InvalidData, "the row is not in the audit's random sample; record rows that you chose with `tranche correct %s`", id)
}

// Answer records blind answers to rows of an audit as one change.
func (s *Service) Answer(ctx context.Context, id string, edits []Edit) (*Change, error) {
	sub, audit, err := s.loadAudit(ctx, id)
	if err != nil {
		return nil, err
	}
	answers := sampled(audit)
	return s.record(ctx, sub, ledger.Audited, edits, func(item *ledger.Item, edit Edit) (*ledger.Correction, error) {
		if answers[item.Number] == nil {
			return nil, errNotDrawn(id)
		}
		given, err := sub.valuesOf(edit, sub.fieldsOf(answers[item.Number]), nil)
		if err == nil && (given == nil || edit.Accept || edit.Reset) {
			err = problem.New(problem.Usage, "an audit is blind, so there is nothing to accept; give your own answer, or skip the row")
		}
		if err != nil {
			return nil, err
		}
		return sub.answerBlind(item, given)
	})
}

// AnswerFrom records the answers in an audit's file. An empty cell is no answer.
func (s *Service) AnswerFrom(ctx context.Context, id string, file File) (*Recorded, error) {
	sub, audit, err := s.loadAudit(ctx, id)
	if err != nil {
		return nil, err
	}
	sh, err := s.openSheet(ctx, sub, file)
	if err != nil {
		return nil, err
	}
	defer sh.Close()
	if _, showsAnswers := record.FindName(sh.columns, sh.columnFor(sub, "item_state")); showsAnswers {
		return nil, problem.New(problem.InvalidData, "%s is an export, which shows the model's answers, so it is neither blind nor a random sample; record its edits with: `tranche correct %s --from %s`",
			sh.name, id, text.ShellWord(sh.name))
	}
	if err := sh.checkColumns(sub); err != nil {
		return nil, err
	}
	answers := sampled(audit)
	err = sh.each(sub, func(l line) error {
		item, err := l.item(ctx)
		if item == nil || err != nil {
			return err
		}
		switch given := l.blindValues(answers[item.Number]); {
		case given == nil:
		case answers[item.Number] == nil:
			l.fault(errNotDrawn(id))
		default:
			l.keep(item.Number, item, given)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return sh.record(ctx, sub, ledger.Audited, sub.answerBlind)
}

func (l line) blindValues(models []byte) (given record.Record) {
	for _, field := range l.of.fieldsOf(models) {
		cell, was := l.word(columnOf(field)), ledger.FieldOf(models, field.Name)
		if cell == "" {
			continue
		}
		if isSpelling(cell, was) {
			given.Set(field.Name, was)
		} else if value, err := readCell(field, cell); err == nil {
			given.Set(field.Name, value)
		} else {
			l.fault(err)
		}
	}
	return given
}

// answerBlind notes a person's values for the audit. They also correct the row, except where someone has done so with the answer in view.
func (sub *Subject) answerBlind(item *ledger.Item, given record.Record) (*ledger.Correction, error) {
	present := cmp.Or(item.Correction, &ledger.Correction{})
	blind, decided := record.Parse(present.Blind), record.Parse(present.Fields)
	var correcting record.Record
	for _, field := range given {
		earlier, _ := blind.Get(field.Name)
		if value, found := decided.Get(field.Name); earlier != field.Value && (!found || value == earlier) {
			correcting.Set(field.Name, field.Value)
		}
		blind.Set(field.Name, field.Value)
	}
	revised, err := sub.revise(item, correcting)
	if err != nil {
		return nil, err
	}
	c := *cmp.Or(revised, present)
	if c.Blind = blind.JSON(); c.SaysSame(present) {
		return nil, nil
	}
	return &c, nil
}
