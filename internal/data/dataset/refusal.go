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
		err = &Refusal{Errors: []job.RowError{job.RowError(*fault)}, Total: 1}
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
}

func (r *Refusal) Error() string {
	const maxShown = 10
	var out strings.Builder
	if r.Total == 1 {
		fmt.Fprintf(&out, "%s: %v", r.Source, (*lineError)(&r.Errors[0]))
	} else {
		fmt.Fprintf(&out, "%s has %s:", r.Source, text.Count(r.Total, "bad row"))
		shown := r.Errors[:min(len(r.Errors), maxShown)]
		for i := range shown {
			fmt.Fprintf(&out, "\n  %v", (*lineError)(&shown[i]))
		}
		if more := r.Total - int64(len(shown)); more > 0 {
			fmt.Fprintf(&out, "\n  and %s more", text.Number(more))
		}
	}
	if r.cutShort {
		out.WriteString("\nThe rest was not read.")
	}
	if r.skippable {
		out.WriteString("\nMend the data, or pass --skip-invalid to import bad rows as failed items.")
	}
	return out.String()
}

// lineError is a fault at a known line that ends the reading.
type lineError job.RowError

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

func errorAt(line int64, format string, args ...any) error {
	return &lineError{Line: line, Message: fmt.Sprintf(format, args...)}
}

// quote shows a piece of the data in a message.
func quote(s string) string { return fmt.Sprintf("%q", text.Clip(s, 60)) }
