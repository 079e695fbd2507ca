package cli

import (
	"cmp"
	"errors"
	"reflect"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// dataFlags say how to read a table.
type dataFlags struct {
	dataset     job.Dataset
	skipInvalid bool
}

func (f *dataFlags) register(flags *pflag.FlagSet) {
	d := &f.dataset
	flags.StringVar(&d.IdentityField, "id-field", "", "the `COLUMN` that identifies each row")
	flags.StringVar(&d.Query, "query", "", "read a database's rows with this `SQL`; @FILE reads a file")
	flags.StringVar(&d.Table, "table", "", "read all of a database's `TABLE`")
	flags.StringVar(&d.Where, "where", "", "take only the rows for which `EXPR` holds, as in 'lang == \"en\" and stars < 3'")
	flags.Var((*rowLimit)(&d.Limit), "limit", "take only the first `N` rows")
	flags.StringVar(&d.Format, "input-format", "", "read the data as `FORMAT`: csv, tsv, jsonl, json, xlsx or parquet (default: detected)")
	flags.StringVar(&d.Delimiter, "delimiter", "", "the `CHARACTER` between cells (default: detected)")
	flags.StringVar(&d.Encoding, "encoding", "", "the text's `ENCODING`, such as windows-1252 (default: UTF-8)")
	flags.StringVar(&d.Sheet, "sheet", "", "the workbook's sheet, by `NAME` or number")
	flags.IntVar(&d.HeaderRow, "header-row", 0, "the header is on row `N` (default: detected)")
	flags.BoolVar(&d.NoHeader, "no-header", false, "the first row is data; name the columns column_1, column_2 and so on")
	flags.BoolVar(&d.AllRows, "all-rows", false, "every row under the header is data, also totals, units and repeated headers")
	flags.BoolVar(&d.TakeHidden, "hidden", false, "also read a folder's hidden and git-ignored files, though never keys")
	flags.StringArrayVar(&d.Include, "include", nil, "read only a folder's files that match `GLOB`, such as '*.pdf'; repeatable")
	flags.StringVar(&d.Markup, "markup", "", "read HTML and e-mail files as `KIND`: text or source (default: text, unless the job can change files)")
	flags.StringVar(&d.GroupBy, "group-by", "", "make a row for each value of `COLUMN`, with {count} and {rows}")
	flags.IntVar(&d.Split, "split", 0, "cut long texts or groups into pieces of at most about `TOKENS`")
	flags.IntVar(&d.SplitOverlap, "split-overlap", 0, "start each piece with `TOKENS` of the one before")
	flags.StringVar(&d.SplitColumn, "split-column", "", "the `COLUMN` to cut (default: the longest that the prompt names)")
	f.registerSkip(flags)
}

// rowLimit refuses 0, which would pass for no limit and run every row.
type rowLimit int64

func (l *rowLimit) Type() string   { return "int" }
func (l *rowLimit) String() string { return strconv.FormatInt(int64(*l), 10) }

func (l *rowLimit) Set(typed string) error {
	n, err := strconv.ParseInt(typed, 10, 64)
	if *l = rowLimit(n); err != nil || n < 1 {
		return errors.New("give a number of rows, 1 or more")
	}
	return nil
}

func (f *dataFlags) registerSkip(flags *pflag.FlagSet) {
	flags.BoolVar(&f.skipInvalid, "skip-invalid", false, "make bad rows failed items instead of refusing the data")
}

func (f *dataFlags) given() bool {
	return !reflect.ValueOf(f.dataset).IsZero()
}

// over lays the flags over a dataset. A path, unless it is "", names the data or a file that describes it.
func (f *dataFlags) over(base *job.Dataset, path string) (_ *job.Dataset, err error) {
	if f.dataset.HeaderRow < 0 {
		return nil, problem.New(problem.Usage, "--header-row counts rows from 1")
	}
	if job.IsJobFile(path) {
		return nil, problem.New(problem.Usage, "%s is a job and not data; run it with: tranche run -f %[1]s", text.ShellWord(path))
	}
	d := *cmp.Or(base, &job.Dataset{})
	if path != "" && path != "-" && job.IsDatasetFile(path) {
		described, err := job.LoadDataset(path)
		if err != nil {
			return nil, err
		}
		d = *described
	} else if path != "" {
		// The job's own format and names were those of another file.
		if d.Source, d.Format, d.DatasetID, d.Name = path, "", "", ""; !address.IsDatabase(path) {
			d.Query, d.Table = "", ""
		}
	}
	given := f.dataset
	d.IdentityField, d.Format, d.Delimiter = cmp.Or(given.IdentityField, d.IdentityField), cmp.Or(given.Format, d.Format), cmp.Or(given.Delimiter, d.Delimiter)
	d.Encoding, d.Sheet, d.HeaderRow = cmp.Or(given.Encoding, d.Encoding), cmp.Or(given.Sheet, d.Sheet), cmp.Or(given.HeaderRow, d.HeaderRow)
	d.NoHeader, d.AllRows, d.TakeHidden = d.NoHeader || given.NoHeader, d.AllRows || given.AllRows, d.TakeHidden || given.TakeHidden
	d.Markup, d.GroupBy, d.SplitColumn = cmp.Or(given.Markup, d.Markup), cmp.Or(given.GroupBy, d.GroupBy), cmp.Or(given.SplitColumn, d.SplitColumn)
	if d.Split, d.SplitOverlap = cmp.Or(given.Split, d.Split), cmp.Or(given.SplitOverlap, d.SplitOverlap); given.Include != nil {
		d.Include = given.Include
	}
	d.Where, d.Limit = cmp.Or(given.Where, d.Where), cmp.Or(given.Limit, d.Limit)
	if given.Query != "" && given.Table != "" {
		return nil, problem.New(problem.Usage, "--query and --table both say what to read; give one of them")
	}
	if given.Query+given.Table != "" {
		d.Table = given.Table
		if d.Query, err = job.ReadPrompt(given.Query, "."); err != nil {
			return nil, problem.New(problem.Usage, "--query: %w", err)
		}
	}
	return &d, nil
}
