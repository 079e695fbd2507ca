// Package dataset reads tables as people save them, checks every row, and
// stages the rows in temporary files from which a store can take them.
package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// Options says what to read and how.
type Options struct {
	job.Dataset
	// SkipInvalid lets bad rows in, marked as such, instead of refusing the import.
	SkipInvalid bool
	// PromptNames are the names that the prompt mentions. They help to find the header.
	PromptNames []string
	// Stdin is read when Source is "-".
	Stdin io.Reader
	// TempDir holds the staged rows; "" means the system's temporary folder.
	TempDir string
	// Hidden are absolute paths that a folder leaves out, besides .git and .env*.
	Hidden []string
}

// Stage reads and validates a whole source. The caller closes the result.
func Stage(ctx context.Context, opts Options) (*Staged, error) {
	if err := checkOptions(opts); err != nil {
		return nil, err
	}
	name := opts.Source
	if name == "-" {
		name = "standard input"
	}
	return stage(ctx, name, opts, readSource)
}

// stage runs a reader, which hands its rows to a builder.
func stage(ctx context.Context, name string, opts Options, read func(*builder) error) (*Staged, error) {
	b := &builder{ctx: ctx, opts: opts}
	err := b.restart()
	if err == nil {
		err = read(b)
	}
	if err == nil {
		err = b.finish()
	}
	if err != nil {
		_ = b.staged.Close() // the first error is the one to report
		return nil, cmp.Or(ctx.Err(), locate(name, err))
	}
	return b.staged, nil
}

func checkOptions(opts Options) error {
	if opts.Source == "" {
		return problem.New(problem.Usage, "the dataset has no source; name a file, a folder, or - for standard input")
	}
	if opts.HeaderRow < 0 {
		return problem.New(problem.Usage, "--header-row counts from 1, so it cannot be %d", opts.HeaderRow)
	}
	return checkOverrides(opts.SchemaOverride)
}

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
	const mostShown = 10
	var out strings.Builder
	if r.Total == 1 {
		fmt.Fprintf(&out, "%s: %v", r.Source, (*lineError)(&r.Errors[0]))
	} else {
		fmt.Fprintf(&out, "%s has %s:", r.Source, text.Count(r.Total, "bad row"))
		shown := r.Errors[:min(len(r.Errors), mostShown)]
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
