package job

import (
	"cmp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tranche/tranche/internal/spec/document"
)

// The columns that documents, pieces and groups add to a row.
const (
	// FormatColumn is set in the row of a document, whose text was extracted.
	FormatColumn = "format"
	// UnreadableColumn says why a document has no text.
	UnreadableColumn = "unreadable"

	// PieceColumn counts a row's pieces from 1.
	PieceColumn = "piece"
	// PieceStartColumn and PieceEndColumn place a piece, from 0: in characters of the whole text, or in rows of the whole group.
	PieceStartColumn = "piece_start"
	PieceEndColumn   = "piece_end"
	// PiecePageColumn is the page on which a piece starts, in a text that has pages.
	PiecePageColumn = "piece_page"

	CountColumn = "count"
	RowsColumn  = "rows"
)

// Scanned starts the UnreadableColumn of a PDF that a model could read from its pictures.
const Scanned = "scanned: "

// PageEnd ends each page of a document's text.
const PageEnd = "\f"

// How a folder's HTML and e-mail files are read.
const (
	MarkupText   = "text"
	MarkupSource = "source"
)

const (
	batchPrefix = "batch:"
	// Pieces are at least so many tokens, and at most as many as fit in a row.
	minSplit, maxSplit = 10, 2_000_000
)

// BatchID is that of the batch whose results are the source, or "".
func (d *Dataset) BatchID() string {
	if id, found := strings.CutPrefix(d.Source, batchPrefix); found {
		return id
	}
	return ""
}

func (d *Dataset) validateDocuments() error {
	for i, pattern := range d.Include {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return document.Faultf(document.Index("include", i), "%q is not a pattern; write one such as *.pdf or invoices/**/*.docx", pattern)
		}
	}
	grouped := d.GroupBy != ""
	return cmp.Or(
		oneOf("markup", cmp.Or(d.Markup, MarkupText), MarkupText, MarkupSource),
		refuse(d.Split != 0 && (d.Split < minSplit || d.Split > maxSplit), "split", "must be from 10 to 2,000,000 tokens, not %d", d.Split),
		refuse(d.Split == 0 && d.SplitOverlap != 0, "split_overlap", "needs split, which is the size of a piece"),
		refuse(d.Split == 0 && d.SplitColumn != "", "split_column", "needs split, which is the size of a piece"),
		refuse(d.SplitOverlap < 0 || 2*d.SplitOverlap > d.Split, "split_overlap", "must be from 0 to half of split, which is %d, not %d", d.Split/2, d.SplitOverlap),
		refuse(grouped && d.SplitOverlap != 0, "split_overlap", "does not go with group_by, since rows would be counted twice"),
		refuse(grouped && d.SplitColumn != "" && d.SplitColumn != RowsColumn, "split_column", "does not go with group_by, whose groups are cut between their rows"),
	)
}
