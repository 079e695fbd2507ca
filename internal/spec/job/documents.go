package job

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
