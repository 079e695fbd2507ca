// Package batch is what the adapters' batch services share.
//
// A request's id travels as TOKEN_TURNS_ID. The token proves whose a submission
// is where the provider keeps no label. TURNS is the length of a conversation
// that has tools, or else 0, which is all that reading a reply needs to know.
package batch

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

// With two underscores, these add up to Anthropic's 64 characters.
const maxTokenLength, maxTurns, maxIDLength = 26, 9999, 32

// Shape is how a provider wants its lines.
type Shape struct {
	batchapi.Limits
	// IDField names a line's id. BodyPrefix is the JSON between it and the request.
	IDField, BodyPrefix string
}

func (s Shape) start() string { return `{"` + s.IDField + `":"` }

// Line wraps the body of a request. Its id lacks the token until it is submitted.
func (s Shape) Line(id string, request *model.Request, body []byte) ([]byte, error) {
	if id == "" || len(id) > maxIDLength || wire.PlainID(id) != id {
		return nil, fmt.Errorf("the id %q is not 1 to %d letters, digits, hyphens or underscores", id, maxIDLength)
	}
	turns := 0
	if len(request.Tools) > 0 {
		turns = min(len(request.Messages), maxTurns)
	}
	line := jsontext.Value(fmt.Appendf(nil, `%s%d_%s",%s%s}`, s.start(), turns, id, s.BodyPrefix, body))
	// A tool's schema or an extra parameter may hold line breaks.
	if err := line.Compact(); err != nil {
		return nil, wire.Misconfigured("the request cannot be written: %v", err)
	}
	if int64(len(line)) > s.Bytes {
		return nil, s.tooLarge()
	}
	return line, nil
}

// SDKLine is Line for a body that an SDK writes, in the call that prepare returns.
func (s Shape) SDKLine(id string, request *model.Request, prepare func(*model.Request) (subset.Format, wire.Edits, func(context.Context) error, error)) ([]byte, error) {
	_, edits, call, err := prepare(request)
	if err != nil {
		return nil, err
	}
	body, err := wire.Written(edits, call)
	if err != nil {
		return nil, err
	}
	return s.Line(id, request, body)
}

func (s Shape) tooLarge() *model.Error {
	return &model.Error{Fault: model.TooLarge, Message: fmt.Sprintf("a submission holds at most %s and %s",
		text.Count(s.Requests, "request"), text.Count(s.Bytes, "byte"))}
}

// parseID splits an id that came back. placeholder is as much of its request as reading the reply needs.
func parseID(sent string) (token, id string, placeholder *model.Request, ok bool) {
	token, rest, _ := strings.Cut(sent, "_")
	digits, id, _ := strings.Cut(rest, "_")
	turns, err := strconv.Atoi(digits)
	if err != nil || turns < 0 || turns > maxTurns || id == "" {
		return "", "", nil, false
	}
	return token, id, &model.Request{Messages: make([]model.Message, turns), Tools: make([]model.Tool, min(turns, 1))}, true
}

// Frame is the text around and between the lines of a submission.
type Frame struct{ Before, Between, After string }

// Spooled is the body of a submission, ready to be read. It has to be closed.
type Spooled struct {
	*os.File
	Size int64
}

// Spool writes a submission to a temporary file. So its size is known, it is
// not held in memory, and a fault of its lines comes before anything is sent.
func (s Shape) Spool(token string, lines iter.Seq2[[]byte, error], frame Frame) (Spooled, error) {
	if token == "" || len(token) > maxTokenLength || wire.PlainID(token) != token || strings.Contains(token, "_") {
		return Spooled{}, fmt.Errorf("the token %q is not 1 to %d letters, digits or hyphens", token, maxTokenLength)
	}
	file, err := extsort.TempFile("")
	if err != nil {
		return Spooled{}, err
	}
	err = s.write(bufio.NewWriterSize(file, 64<<10), token, lines, frame)
	size, sizeErr := file.Seek(0, io.SeekCurrent)
	_, rewindErr := file.Seek(0, io.SeekStart)
	if err = cmp.Or(err, sizeErr, rewindErr); err != nil {
		file.Close()
		return Spooled{}, err
	}
	return Spooled{file, size}, nil
}

func (s Shape) write(out *bufio.Writer, token string, lines iter.Seq2[[]byte, error], frame Frame) error {
	var count int
	var size int64
	start, joint := []byte(s.start()), frame.Before
	for line, err := range lines {
		if err != nil {
			return err
		}
		rest, ours := bytes.CutPrefix(line, start)
		if count, size = count+1, size+int64(len(line)); !ours {
			return fmt.Errorf("line %d was not encoded for this provider", count)
		}
		if count > s.Requests || size > s.Bytes {
			return s.tooLarge()
		}
		fmt.Fprintf(out, "%s%s%s_%s", joint, start, token, rest)
		joint = frame.Between
	}
	if count == 0 {
		return errors.New("a submission needs at least one line")
	}
	fmt.Fprint(out, frame.After)
	return out.Flush()
}
