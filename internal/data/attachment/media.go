package attachment

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

const pdf = "application/pdf"

// Inline checks a file that came inside a request, and returns it with the most
// input tokens that it can add to a call.
func Inline(name string, data []byte, traits model.Traits) (model.Attachment, int64, error) {
	file, err := read(name, bytes.NewReader(data), int64(len(data)), traits)
	return file, maxTokens(file, traits), err
}

// read loads a file, unless the model does not take its type or its size.
func read(name string, file io.Reader, size int64, traits model.Traits) (model.Attachment, error) {
	var data bytes.Buffer
	if _, err := io.CopyN(&data, file, 1024); err != nil && !errors.Is(err, io.EOF) {
		return model.Attachment{}, err
	}
	if data.Len() == 0 {
		return model.Attachment{}, errors.New("it is empty")
	}
	kind := mediaType(data.Bytes())
	maxBytes, ok := traits.Media[kind]
	if !ok && len(traits.Media) == 0 {
		return model.Attachment{}, fmt.Errorf("%s takes no attachments", traits.Name)
	}
	if !ok {
		return model.Attachment{}, fmt.Errorf("its content is %s, and %s takes %s", kind, traits.Name, strings.Join(slices.Sorted(maps.Keys(traits.Media)), ", "))
	}
	if size <= maxBytes {
		data.Grow(int(size))
		// The file may have grown since it was opened.
		if _, err := data.ReadFrom(io.LimitReader(file, maxBytes+1-int64(data.Len()))); err != nil {
			return model.Attachment{}, err
		}
		size = int64(data.Len())
	}
	if size > maxBytes {
		return model.Attachment{}, fmt.Errorf("it has %s, and %s takes at most %s of %s: make it smaller",
			text.Count(size, "byte"), traits.Name, text.Number(maxBytes), kind)
	}
	return model.Attachment{Name: name, MediaType: kind, Data: data.Bytes()}, nil
}

func mediaType(start []byte) string {
	kind, _, _ := strings.Cut(http.DetectContentType(start), ";")
	// Readers accept a PDF after a byte-order mark or blank lines.
	if bytes.HasPrefix(bytes.TrimLeft(start, "\uFEFF \t\r\n"), []byte("%PDF-")) {
		return pdf
	}
	return kind
}
