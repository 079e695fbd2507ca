// Package datasets imports data as versions, and describes them.
package datasets

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/data/dataset"
	"github.com/tranche/tranche/internal/data/extract"
	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
)

// Ledger is the part of the store that this package uses.
type Ledger interface {
	Batches(ctx context.Context) ([]*ledger.Batch, error)
	Dataset(ctx context.Context, versionID string) (*ledger.Dataset, error)
	Datasets(ctx context.Context) (all []*ledger.Dataset, err error)
	Folder() string
	Import(ctx context.Context, d ledger.Dataset, rows iter.Seq2[job.Row, error], keys iter.Seq2[extsort.Pair, error]) (*ledger.Dataset, error)
	Rows(ctx context.Context, d *ledger.Dataset, after int64) iter.Seq2[job.Row, error]
}

// Service keeps the dataset versions of a store.
type Service struct {
	Store  Ledger
	Config *config.Config
	// Results reads a batch that is given as data.
	Results dataset.Results
}

const sampleRows = 5

// Source is data to import.
type Source struct {
	job.Dataset
	SkipInvalid bool
	// Stdin is read when the source is "-".
	Stdin io.Reader
	// PromptNames help to find the header, and Hidden are paths that a folder leaves out.
	PromptNames, Hidden []string
	// Uploaded data has a Name, and no path on this machine that is worth recording.
	Uploaded bool
	// MayEdit says that the job can write files.
	MayEdit bool
}

// Version is a dataset version as lists show it.
type Version = ledger.Dataset

// Dataset is a version with its first rows.
type Dataset struct {
	*ledger.Dataset
	Sample   []json.RawMessage `json:"sample"`
	Warnings []problem.Message `json:"warnings"`
	// Filled names the columns that are blank in no valid row. It is known only just after an import.
	Filled []string `json:"-"`
}

func (s *Service) stage(ctx context.Context, source *Source) (*dataset.Staged, error) {
	var parent *dataset.Version
	if source.IsVersion() {
		d, err := s.Store.Dataset(ctx, source.Source)
		if err != nil {
			return nil, err
		}
		parent = &dataset.Version{Format: d.Format, Detected: d.Detected, Columns: d.Columns, Rows: s.Store.Rows(ctx, d, 0)}
		source.Name, source.IdentityField, source.SkipInvalid = cmp.Or(source.Name, d.Name), cmp.Or(source.IdentityField, d.IdentityField), true
	}
	exports, err := s.exportsIn(ctx, source.Source)
	if err != nil {
		return nil, err
	}
	return dataset.Stage(ctx, dataset.Options{
		Dataset: source.Dataset, SkipInvalid: source.SkipInvalid, PromptNames: source.PromptNames, Stdin: source.Stdin,
		TempDir: s.Store.Folder(), Hidden: append(s.hidden(source), source.Hidden...), Exports: exports,
		MayEdit: source.MayEdit, TextCache: extract.CacheDir(s.Store.Folder()), Results: s.Results, Version: parent,
	})
}

// exportsIn returns nil unless the source is a folder.
func (s *Service) exportsIn(ctx context.Context, source string) (map[string]bool, error) {
	if info, err := os.Stat(source); err != nil || !info.IsDir() {
		return nil, nil
	}
	all, err := s.Store.Batches(ctx)
	paths := map[string]bool{}
	for _, b := range all {
		for path := range b.Exports {
			paths[path] = true
		}
	}
	return paths, err
}

// hidden leaves nothing out of an upload, which waits in the store's own folder.
func (s *Service) hidden(source *Source) []string {
	if source.Uploaded {
		return nil
	}
	return s.Config.Hidden(s.Store.Folder())
}

// Preview reads the first rows of a source, bad ones passed over, and stores nothing.
func (s *Service) Preview(ctx context.Context, source Source) (*Dataset, error) {
	source.SkipInvalid, source.Limit = true, 4*sampleRows
	staged, err := s.stage(ctx, &source)
	if err != nil {
		return nil, err
	}
	defer staged.Close()
	d, err := describe(&ledger.Dataset{Detected: staged.Detected, Columns: staged.Columns}, staged.Rows())
	if err == nil {
		d.Warnings = append(d.Warnings, staged.Warnings...)
	}
	return d, err
}

// Import stores a version of the source, unless it is stored already.
func (s *Service) Import(ctx context.Context, source Source) (*Dataset, error) {
	staged, err := s.stage(ctx, &source)
	if err != nil {
		return nil, err
	}
	d := ledger.Dataset{DatasetID: source.DatasetID, Name: source.Name}
	switch {
	case source.Uploaded, source.IsVersion():
	case source.BatchID() != "":
		d.Name, d.Source = cmp.Or(d.Name, source.Source), source.Source
	case source.Source == "-":
		d.Name, d.Source = cmp.Or(d.Name, "standard input"), "-"
	case address.Is(source.Source):
		d.Source, d.Name = describeAddress(source.Dataset)
	default:
		if d.Source, err = filepath.Abs(source.Source); err != nil {
			d.Source = source.Source
		}
		d.Name = cmp.Or(d.Name, filepath.Base(d.Source))
	}
	if d.DatasetID == "" {
		d.DatasetID, _, _ = strings.Cut(d.Name, ".")
	}
	return s.keep(ctx, staged, d)
}

// ImportPrompts stores a list of prompts as a version.
func (s *Service) ImportPrompts(ctx context.Context, prompts []string) (*Dataset, error) {
	staged, err := dataset.StagePrompts(ctx, prompts)
	if err != nil {
		return nil, err
	}
	return s.keep(ctx, staged, ledger.Dataset{DatasetID: "prompts", Name: "prompt list"})
}

func (s *Service) keep(ctx context.Context, staged *dataset.Staged, d ledger.Dataset) (*Dataset, error) {
	defer staged.Close()
	d.VersionID, d.Format, d.Detected, d.IdentityField = staged.VersionID, staged.Format, staged.Detected, staged.IdentityField
	d.Rows, d.InvalidRows, d.Columns, d.Errors = staged.Count, staged.Invalid, staged.Columns, append([]job.RowError{}, staged.Errors...)
	stored, err := s.Store.Import(ctx, d, staged.Rows(), staged.Keys())
	if err != nil {
		return nil, err
	}
	// The same rows may have been stored from another file. It is this one that the user is asking about.
	d.Number, d.CreatedAt = stored.Number, stored.CreatedAt
	described, err := describe(&d, s.Store.Rows(ctx, &d, 0))
	if err == nil {
		described.Warnings, described.Filled = append(described.Warnings, staged.Warnings...), staged.Filled
	}
	return described, err
}

func describe(d *ledger.Dataset, rows iter.Seq2[job.Row, error]) (*Dataset, error) {
	described := &Dataset{Dataset: d, Sample: []json.RawMessage{}, Warnings: []problem.Message{}}
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		if row.Invalid == "" {
			described.Sample = append(described.Sample, bytes.Clone(row.Data))
		}
		if len(described.Sample) == sampleRows {
			break
		}
	}
	return described, nil
}

// Get finds a version.
func (s *Service) Get(ctx context.Context, versionID string) (*Dataset, error) {
	d, err := s.Store.Dataset(ctx, versionID)
	if err != nil {
		return nil, err
	}
	return describe(d, s.Store.Rows(ctx, d, 0))
}

// List lists the versions, newest first.
func (s *Service) List(ctx context.Context) ([]*Version, error) {
	all, err := s.Store.Datasets(ctx)
	return append([]*Version{}, all...), err
}

// ReadPrompts reads lists of prompts, one file after another.
func ReadPrompts(paths []string) (prompts []string, _ error) {
	for _, path := range paths {
		read, err := dataset.ReadPrompts(path)
		if err != nil {
			return nil, err
		}
		prompts = append(prompts, read...)
	}
	return prompts, nil
}

// IsID says whether an id names a dataset version rather than a batch.
func IsID(id string) bool { return strings.HasPrefix(id, job.VersionPrefix) }
