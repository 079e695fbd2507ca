package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math/bits"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// checkedChunk is a column chunk whose pages are checkedPages.
type checkedChunk struct {
	parquet.ColumnChunk
	leaf *parquet.Column
	// raw is the chunk's bytes.
	raw *io.SectionReader
}

func chunkBytes(file io.ReaderAt, about *format.ColumnMetaData) *io.SectionReader {
	start := about.DataPageOffset
	if about.DictionaryPageOffset != 0 {
		start = about.DictionaryPageOffset
	}
	return io.NewSectionReader(file, start, about.TotalCompressedSize)
}

func (c checkedChunk) Pages() parquet.Pages {
	return &checkedPages{Pages: c.ColumnChunk.Pages(), leaf: c.leaf, raw: bufio.NewReaderSize(c.raw, 512)}
}

// checkedPages makes up for two faults of the library. It reads version 2 pages
// that hold no values, which the library fails to decompress or panics on, and it
// has dictionaries read in turn, which is the only way that checks their checksums.
type checkedPages struct {
	parquet.Pages
	leaf *parquet.Column
	// raw keeps pace with the library's own reader.
	raw *bufio.Reader
}

// SeekToRow is only called to start at the first row, and would pass over the dictionary.
func (p *checkedPages) SeekToRow(int64) error { return nil }

func (p *checkedPages) ReadPage() (parquet.Page, error) {
	for {
		var header format.PageHeader
		if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(p.raw)).Decode(&header); err != nil {
			return p.Pages.ReadPage() // It meets the same end or fault.
		}
		v2 := header.DataPageHeaderV2.V
		if !header.DataPageHeaderV2.Valid || v2.NumValues != v2.NumNulls {
			if _, err := p.raw.Discard(int(header.CompressedPageSize)); err != nil || header.Type != format.DictionaryPage {
				return p.Pages.ReadPage()
			}
			continue
		}
		data, err := io.ReadAll(io.LimitReader(p.raw, int64(header.CompressedPageSize)))
		if err = errors.Join(err, p.passOver()); err != nil {
			return nil, err
		}
		if v2.NumValues > 0 {
			return newNullPage(p.leaf, v2, data)
		}
	}
}

// passOver moves the library past a page. By the time that it fails to decode one, it has read its bytes.
func (p *checkedPages) passOver() error {
	defer func() { _ = recover() }()
	page, err := p.Pages.ReadPage()
	if err == nil {
		parquet.Release(page)
	} else if errors.Is(err, parquet.ErrCorrupted) {
		return err
	}
	return nil
}

// nullPage has what a row reader needs of a page of nulls and empty lists.
type nullPage struct {
	parquet.Page
	column, next, count      int
	repetitions, definitions []byte
}

func newNullPage(leaf *parquet.Column, header format.DataPageHeaderV2, data []byte) (parquet.Page, error) {
	page := &nullPage{column: leaf.Index(), count: int(header.NumValues)}
	levels := func(encoded []byte, highest int) ([]byte, error) {
		decoded, err := (&rle.Encoding{BitWidth: bits.Len(uint(highest))}).DecodeLevels(nil, encoded)
		if err == nil && len(decoded) < page.count {
			err = io.ErrUnexpectedEOF
		}
		return decoded, err
	}
	split := header.RepetitionLevelsByteLength
	var err error
	page.definitions, err = levels(data[split:][:header.DefinitionLevelsByteLength], leaf.MaxDefinitionLevel())
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(page.definitions[:page.count], byte(leaf.MaxDefinitionLevel())) >= 0 {
		return nil, errors.New("a page of nulls has values")
	}
	if leaf.MaxRepetitionLevel() > 0 {
		page.repetitions, err = levels(data[:split], leaf.MaxRepetitionLevel())
	}
	return page, err
}

func (p *nullPage) Values() parquet.ValueReader { return p }

func (p *nullPage) ReadValues(values []parquet.Value) (n int, err error) {
	for ; n < len(values) && p.next < p.count; n, p.next = n+1, p.next+1 {
		repetition := 0
		if p.repetitions != nil {
			repetition = int(p.repetitions[p.next])
		}
		values[n] = parquet.NullValue().Level(repetition, int(p.definitions[p.next]), p.column)
	}
	if p.next == p.count {
		err = io.EOF
	}
	return n, err
}
