package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

func pieceColumns() []string {
	return []string{job.PieceColumn, job.PieceStartColumn, job.PieceEndColumn, job.PiecePageColumn}
}

func integer(n int) record.Value { return record.Value(strconv.Itoa(n)) }

// splitRows makes a row of each piece of a text column.
func splitRows(b *builder, parent *Staged, opts Options) error {
	column, err := columnToSplit(parent, opts)
	if err != nil {
		return err
	}
	// Pieces that are split again, as those of an earlier batch may be, get new numbers and places.
	if names := columnNames(parent.Columns); !slices.Contains(names, job.PieceEndColumn) {
		if at := slices.IndexFunc(names, func(name string) bool { return slices.Contains(pieceColumns(), name) }); at >= 0 {
			return fmt.Errorf("it has a column %q, which each piece needs for itself; rename it", names[at])
		}
	}
	if err := b.inherit(parent.Columns, pieceColumns()...); err != nil {
		return err
	}
	for row, err := range parent.Rows() {
		switch {
		case err != nil:
		case row.Invalid != "":
			err = b.carryInvalid(row)
		default:
			err = addPieces(b, row, column, opts)
		}
		if err != nil {
			return err
		}
	}
	b.staged.Detected += fmt.Sprintf(", pieces of %s in %s", column, text.Count(parent.Count, "row"))
	return nil
}

func addPieces(b *builder, row job.Row, column string, opts Options) error {
	fields, whole := record.Parse(row.Data), ""
	if value, _ := fields.Get(column); strings.HasPrefix(string(value), `"`) {
		whole = value.Text()
	}
	hasPages, at, start, page := strings.Contains(whole, job.PageEnd), 0, 0, 1
	for i, piece := range cut(whole, forecast.Bytes(opts.Split), forecast.Bytes(opts.SplitOverlap)) {
		passed, content := whole[at:piece.from], whole[piece.from:piece.to]
		at, start, page = piece.from, start+utf8.RuneCountInString(passed), page+strings.Count(passed, job.PageEnd)
		if whole != "" {
			fields.Set(column, record.String(content))
		}
		fields.Set(job.PieceColumn, integer(i+1))
		fields.Set(job.PieceStartColumn, integer(start))
		fields.Set(job.PieceEndColumn, integer(start+utf8.RuneCountInString(content)))
		if fields.Set(job.PiecePageColumn, record.Null); hasPages {
			fields.Set(job.PiecePageColumn, integer(page))
		}
		if err := b.addRecord(row.Line, fields); err != nil {
			return err
		}
	}
	return nil
}

// columnToSplit is the one named or else, of the text columns that the prompt names, the one with the longest value.
func columnToSplit(parent *Staged, opts Options) (string, error) {
	names := columnNames(parent.Columns)
	if opts.SplitColumn != "" {
		name, found := record.FindName(names, opts.SplitColumn)
		if !found {
			return "", fmt.Errorf("there is no column %q to split; %s", opts.SplitColumn, text.Printable(text.Suggest(opts.SplitColumn, names)))
		}
		if kind := parent.Columns[slices.Index(names, name)].Type; kind != "string" && kind != "json" {
			return "", fmt.Errorf("the column %q holds no text to split", name)
		}
		return name, nil
	}
	if parent.Format == "folder" {
		return "text", nil
	}
	texts := slices.DeleteFunc(slices.Clone(parent.Columns), func(c job.Column) bool { return c.Type != "string" })
	named := slices.DeleteFunc(slices.Clone(texts), func(c job.Column) bool {
		_, found := record.FindName(opts.PromptNames, c.Name)
		return !found
	})
	if len(named) > 0 {
		texts = named
	}
	if len(texts) == 0 {
		return "", problem.Errorf("no column holds only text; name the one to split with `--split-column`")
	}
	return slices.MaxFunc(texts, func(a, b job.Column) int { return cmp.Compare(a.MaxBytes, b.MaxBytes) }).Name, nil
}
