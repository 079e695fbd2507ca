package dataset

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
)

// countedChunk is a column chunk whose pages are countedPages.
type countedChunk struct{ parquet.ColumnChunk }

func (c countedChunk) Pages() parquet.Pages {
	return &countedPages{Pages: c.ColumnChunk.Pages(), left: c.NumValues()}
}

// countedPages passes over a version 2 page with no values, which Arrow writes
// among those of lists and on which the library panics. Any other page that
// makes it panic leaves the chunk short of values, and so is refused at the end.
type countedPages struct {
	parquet.Pages
	left    int64
	skipped any
}

func (p *countedPages) ReadPage() (parquet.Page, error) {
	for {
		switch page, err := p.next(); {
		case page != nil:
			p.left -= page.NumValues()
			return page, err
		case errors.Is(err, io.EOF) && p.skipped != nil && p.left != 0:
			return nil, fmt.Errorf("a page cannot be read: %v", p.skipped)
		case err != nil:
			return nil, err
		}
	}
}

// next returns neither a page nor an error after a panic, by which time the page's bytes have been read.
func (p *countedPages) next() (parquet.Page, error) {
	defer func() {
		if cause := recover(); cause != nil {
			p.skipped = cause
		}
	}()
	return p.Pages.ReadPage()
}
