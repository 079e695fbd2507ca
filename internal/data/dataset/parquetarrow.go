package dataset

import (
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/parquet-go/parquet-go"
	"github.com/tidwall/gjson"
)

// Parquet stores periods and durations as bare counts. Their units are only in
// the Arrow schema that pandas, Polars and pyarrow put in the footer.

// These are the places of members in the tables of Arrow's Message.fbs and Schema.fbs.
const (
	messageHeader = 2
	schemaFields  = 1
	fieldName     = 0
	fieldKind     = 2
	fieldType     = 3
	fieldChildren = 5
	fieldMetadata = 6
	pairKey       = 0
	pairValue     = 1
	durationUnit  = 0
)

const durationKind = 18

// arrowSpans has, for each leaf column, what writes its counts as ISO text, or
// nil. It panics on a damaged schema, as the Parquet library does.
func arrowSpans(file *parquet.File) (spans []func(int64) string, err error) {
	encoded, _ := file.Lookup("ARROW:schema")
	message, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(message) == 0 {
		return nil, nil
	}
	if flatbuffers.GetInt32(message) == -1 { // the mark that newer writers put before the length
		message = message[4:]
	}
	message = message[4:]
	root := arrowTable{flatbuffers.Table{Bytes: message, Pos: flatbuffers.GetUOffsetT(message)}}
	pending := root.table(messageHeader).tables(schemaFields)
	for visited := 0; len(pending) > 0; visited++ {
		field := pending[0]
		children := field.tables(fieldChildren)
		if visited+len(children) > len(message) {
			return nil, damagedParquet(errors.New("its Arrow schema has a loop"))
		}
		if pending = pending[1:]; len(children) > 0 {
			pending = append(children, pending...)
			continue
		}
		span, err := field.span()
		if err != nil {
			return nil, err
		}
		spans = append(spans, span)
	}
	// A program may have changed the columns and kept the footer.
	if len(spans) != len(file.Schema().Columns()) {
		return nil, nil
	}
	return spans, nil
}

type arrowTable struct{ flatbuffers.Table }

func (t arrowTable) span() (func(int64) string, error) {
	if t.GetByteSlot(slot(fieldKind), 0) == durationKind {
		unit := t.table(fieldType)
		tick := [...]time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}[unit.GetInt16Slot(slot(durationUnit), 1)]
		return func(count int64) string { return isoDuration(count, tick) }, nil
	}
	metadata := map[string]string{}
	for _, pair := range t.tables(fieldMetadata) {
		metadata[pair.text(pairKey)] = pair.text(pairValue)
	}
	if metadata["ARROW:extension:name"] != "pandas.period" {
		return nil, nil
	}
	frequency := gjson.Get(metadata["ARROW:extension:metadata"], "freq").Str
	if write := periodText(frequency); write != nil {
		return write, nil
	}
	return nil, fmt.Errorf("column %s holds periods of the unknown frequency %s; save it as text", quote(t.text(fieldName)), quote(frequency))
}

func slot(member int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*member) }

// offset is 0 for a member that is absent.
func (t arrowTable) offset(member int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(slot(member)))
}

func (t arrowTable) at(place flatbuffers.UOffsetT) arrowTable {
	return arrowTable{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(place)}}
}

func (t arrowTable) table(member int) arrowTable { return t.at(t.Pos + t.offset(member)) }

func (t arrowTable) tables(member int) (all []arrowTable) {
	if offset := t.offset(member); offset != 0 {
		for i := range t.VectorLen(offset) {
			all = append(all, t.at(t.Vector(offset)+flatbuffers.UOffsetT(i*flatbuffers.SizeUOffsetT)))
		}
	}
	return all
}

func (t arrowTable) text(member int) string {
	if offset := t.offset(member); offset != 0 {
		return string(t.ByteVector(t.Pos + offset))
	}
	return ""
}
