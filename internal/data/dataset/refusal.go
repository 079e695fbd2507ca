package dataset

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// locate names the source in an error, and gives the error its code.
func locate(name string, err error) error {
	if fault, ok := errors.AsType[*lineError](err); ok {
		err = &Refusal{Errors: []job.RowError{fault.RowError}, remedies: fault.remedies, Total: 1}
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		refusal.Source = name
	} else {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return problem.Default(problem.InvalidData, err)
}

// Refusal is the error for a source whose rows are at fault.
type Refusal struct {
	Source string
	// Errors are the first faults, in order, of Total.
	Errors []job.RowError
	Total  int64
	// skippable says that SkipInvalid would let the import through.
	skippable bool
	// cutShort says that the reading stopped at Total.
	cutShort bool
	remedies []problem.Remedy
}

var skipAdvice = problem.Messagef("\nMend the data, or pass `--skip-invalid` to import bad rows as failed items.")

// Remedies are those that its text may name.
func (r *Refusal) Remedies() []problem.Remedy {
	if r.skippable {
		return skipAdvice.Remedies
	}
	return r.remedies
}

func (r *Refusal) Error() string {
	const maxShown = 10
	var out strings.Builder
	if r.Total == 1 {
		fmt.Fprintf(&out, "%s: %v", r.Source, &lineError{RowError: r.Errors[0]})
	} else {
		fmt.Fprintf(&out, "%s has %s:", r.Source, text.Count(r.Total, "bad row"))
		shown := r.Errors[:min(len(r.Errors), maxShown)]
		for i := range shown {
			fmt.Fprintf(&out, "\n  %v", &lineError{RowError: shown[i]})
		}
		if more := r.Total - int64(len(shown)); more > 0 {
			fmt.Fprintf(&out, "\n  and %s more", text.Number(more))
		}
	}
	if r.cutShort {
		out.WriteString("\nThe rest was not read.")
	}
	if r.skippable {
		out.WriteString(skipAdvice.Text)
	}
	return out.String()
}

// lineError is a fault at a known line that ends the reading.
type lineError struct {
	job.RowError
	remedies []problem.Remedy
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

func errorAt(line int64, format string, args ...any) error {
	m := problem.Messagef(format, args...)
	return &lineError{job.RowError{Line: line, Message: m.Text}, m.Remedies}
}

// quote shows a piece of the data in a message.
func quote(s string) string { return fmt.Sprintf("%q", text.Clip(s, 60)) }
