package tranche

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/run/engine"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// Ask holds a conversation with a model, and replaces what answer points to with
// its answer. A prompt with no Schema gets that of answer's type, unless answer is
// a *string, which takes the text, or nil. The calls are budgeted and recorded:
// when an interrupted step runs again and asks the same, those that had finished
// are not sent again.
//
// If no valid answer comes, the error is an [*Error], which the step may return or
// deal with. If the run is stopping, as when a budget is spent, the step counts as
// interrupted whatever it returns. A step's conversations take place one at a time.
func (s *Step[R]) Ask(ctx context.Context, prompt Prompt, answer any) (err error) {
	if answer == nil {
		_, err = s.ask(ctx, prompt)
		return err
	}
	target := reflect.ValueOf(answer)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return fmt.Errorf("the answer to Ask needs a pointer to be stored through, not a %T", answer)
	}
	if _, isText := answer.(*string); !isText && prompt.Schema == "" {
		if prompt.Schema, err = schemaOf(target.Type()); err != nil {
			return err
		}
	}
	reply, err := s.ask(ctx, prompt)
	if err != nil {
		return err
	}
	target.Elem().SetZero()
	return unfit(unmarshal(reply, answer))
}

// unfit is for an answer that its schema allows and its Go type does not.
func unfit(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Code: job.SchemaMismatch, Message: "the answer cannot be saved: " + err.Error()}
}

// askAndSave is an agent step.
func (s *Step[R]) askAndSave(ctx context.Context, prompt Prompt) error {
	saved, err := s.Batch.savedFields(prompt)
	if err != nil {
		return err
	}
	if s.work.Item.Attempts == 0 && s.hasNothingToAsk(prompt) {
		return engine.ErrNothingToAsk
	}
	reply, err := s.ask(ctx, prompt)
	if err != nil {
		return err
	}
	data, err := encodeRecord(&s.Record)
	if err != nil {
		return err
	}
	answer := record.Parse(reply)
	if prompt.SaveAs != "" {
		answer = record.Record{{Name: prompt.SaveAs, Value: record.Value(reply)}}
	}
	fields := without(record.Parse(data), saved)
	for _, field := range answer {
		// A schema may allow fields that it does not name. A struct takes none of those, and a map all.
		if name, _ := s.Batch.fieldName(field.Name); s.Batch.fields == nil || slices.Contains(saved, name) {
			fields.Set(name, field.Value)
		}
	}
	s.Record, err = decodeRecord[R](fields.JSON())
	return unfit(err)
}

// hasNothingToAsk says whether a template names fields of the record, and all of them are null or blank.
func (s *Step[R]) hasNothingToAsk(prompt Prompt) bool {
	values, err := s.values()
	if err != nil || prompt.Template == "" {
		return false
	}
	compiled, err := s.Batch.compile(prompt, namesOf(values))
	if err != nil {
		return false // Asking reports it.
	}
	named := false
	for _, name := range compiled.Template.Uses() {
		value, found := values.Get(name)
		if found && !pipeline.IsBlank(value) {
			return false
		}
		named = named || found
	}
	return named
}

// values are the record's fields. One that JSON omits has its zero value.
func (s *Step[R]) values() (record.Record, error) {
	data, err := encodeRecord(&s.Record)
	values := record.Parse(data)
	return append(values, without(slices.Clone(s.Batch.fields), namesOf(values))...), err
}

func (s *Step[R]) ask(ctx context.Context, prompt Prompt) ([]byte, error) {
	if ctx.Value(asking{}) == s {
		return nil, errors.New("a tool cannot call Ask on the step whose conversation it is part of")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed != nil {
		return nil, s.closed
	}
	query, err := s.fill(ctx, prompt)
	if err != nil {
		return nil, err
	}
	// The conversation also ends with the step, whichever context it was given.
	asked, cancel := context.WithCancel(context.WithValue(ctx, asking{}, s))
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	reply, err := s.work.Ask(asked, query)
	switch fault, own := errors.AsType[*job.Fault](err); {
	case own:
		return nil, errorOf(fault)
	case err == nil || problem.CodeOf(err) == problem.InvalidJob:
		return reply, err
	case asked.Err() != nil && (errors.Is(err, ledger.ErrStopped) || errors.Is(err, asked.Err())):
		// This may be a deadline of the step's own, which stops no other task.
		return nil, asked.Err()
	}
	s.closed = err
	return nil, err
}

// asking is the key under which a conversation's context holds its step.
type asking struct{}

// fill compiles a prompt against the record as it is now, and fills it in.
func (s *Step[R]) fill(ctx context.Context, prompt Prompt) (engine.Query, error) {
	q := engine.Query{Question: pipeline.Question{Text: prompt.Text}, Gist: prompt.Text, Funcs: prompt.funcs()}
	values, err := s.values()
	if err != nil {
		return q, err
	}
	if q.Prompt, err = s.Batch.compile(prompt, namesOf(values)); err != nil || prompt.Template == "" {
		return q, err
	}
	lastError := record.Null
	if s.LastError != "" {
		lastError = record.String(s.LastError)
	}
	render := func(diff string) (string, error) {
		// These come last, so that a field of the record may have their name.
		return q.Prompt.Template.Render(slices.Concat(values, record.Record{
			{Name: pipeline.LastError, Value: lastError}, {Name: pipeline.GitDiff, Value: record.String(diff)},
		}).Get)
	}
	q.Gist, err = render("")
	q.Question.Text = q.Gist
	if _, own := values.Get(pipeline.GitDiff); err != nil || own || !slices.Contains(q.Prompt.Template.Uses(), pipeline.GitDiff) {
		return q, err
	}
	diff, err := s.Git.Diff(ctx)
	if err != nil {
		return q, fmt.Errorf("git_diff: %w", err)
	}
	q.Question.Text, err = render(diff)
	return q, err
}
