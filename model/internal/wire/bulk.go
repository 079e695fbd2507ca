package wire

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"

	"github.com/tranche/tranche/internal/data/record"
)

// bulk is a long text or a file. An SDK and each edit would copy it, so a placeholder holds its place until the end.
type bulk struct {
	placeholder, text string
	data              []byte
}

// Text returns what to give an SDK for a text.
func (e *Edits) Text(text string) string {
	if len(text) < large {
		return text
	}
	e.bulk = append(e.bulk, bulk{placeholder: rand.Text(), text: text})
	return e.bulk[len(e.bulk)-1].placeholder
}

// Bytes returns what to give an SDK for data that it writes in base64.
func (e *Edits) Bytes(data []byte) []byte {
	if len(data) < large {
		return data
	}
	placeholder := []byte(rand.Text())
	e.bulk = append(e.bulk, bulk{placeholder: base64.StdEncoding.EncodeToString(placeholder), data: data})
	return placeholder
}

// fill replaces the placeholders, which an SDK writes in the order that they were made.
func (e *Edits) fill(body []byte) []byte {
	if len(e.bulk) == 0 {
		return body
	}
	size := len(body)
	for _, b := range e.bulk {
		size += len(b.text) + len(b.text)/16 + base64.StdEncoding.EncodedLen(len(b.data))
	}
	filled := make([]byte, 0, size)
	for _, b := range e.bulk {
		var before []byte
		before, body, _ = bytes.Cut(body, []byte(`"`+b.placeholder+`"`))
		if filled = append(filled, before...); b.data == nil {
			filled = record.AppendString(filled, b.text)
		} else {
			filled = append(base64.StdEncoding.AppendEncode(append(filled, '"'), b.data), '"')
		}
	}
	return append(filled, body...)
}
