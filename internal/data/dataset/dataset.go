// Package dataset reads tables as people save them, checks every row, and
// stages the rows in temporary files from which a store can take them.
package dataset

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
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
	// fetched, if set, holds what was downloaded from Source.
	fetched *os.File
	// TempDir holds the staged rows; "" means the system's temporary folder.
	TempDir string
	// Hidden are absolute paths that a folder leaves out, besides .git and files of keys.
	Hidden []string
	// Exports are the real paths of files that were written as exports, whatever columns they have.
	Exports map[string]bool
	// MayEdit says that the job can write files, and so needs their markup unless it says otherwise.
	MayEdit bool
	// TextCache, if set, is the folder that keeps the texts of documents.
	TextCache string
	// Results reads a source that is a batch.
	Results Results
	// Version is set for a source that is a stored one.
	Version *Version
}

// Stage reads and validates a whole source. The caller closes the result.
func Stage(ctx context.Context, opts Options) (*Staged, error) {
	if opts.Source == "" {
		return nil, problem.New(problem.Usage, "the dataset has no source; name a file, a folder, or - for standard input")
	}
	if err := opts.Validate(); err != nil {
		return nil, problem.Default(problem.Usage, err)
	}
	if opts.NoHeader && opts.HeaderRow != 0 {
		return nil, problem.New(problem.Usage, "`--no-header` says that there is no header, and `--header-row` says where it is; give one of them")
	}
	name := address.Printable(opts.Source)
	if name == "-" {
		name = "standard input"
	}
	staged, err := stage(ctx, name, opts, readSource)
	if err != nil {
		return nil, err
	}
	return derive(ctx, name, staged, opts)
}

// stage runs a reader, which hands its rows to a builder.
func stage(ctx context.Context, name string, opts Options, read func(*builder) error) (*Staged, error) {
	b := &builder{ctx: ctx, opts: opts}
	err := b.restart()
	if err == nil {
		err = read(b)
	}
	if err == nil || errors.Is(err, errEnough) {
		err = b.finish()
	}
	if err != nil {
		_ = b.staged.Close() // the first error is the one to report
		return nil, cmp.Or(ctx.Err(), locate(name, err))
	}
	return b.staged, nil
}
