package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tidwall/gjson"
)

const (
	// maxStream allows for the framing of each token, which the reply does not keep.
	maxStream = 8 * maxReply
	// drainTimeout is how long a server may take to close a stream that is over, so that its connection is used again.
	drainTimeout = time.Second
)

var errUnfinished = errors.New("the stream ended before the reply did")

// Event is one piece of a streamed reply.
type Event struct {
	Name string
	Data gjson.Result
}

// Done is the name of the event by which OpenAI's streams end.
const Done = "[DONE]"

// Stream is how a wire format sends a reply in pieces.
type Stream struct {
	// Plain reports whether a body that starts with this byte is a whole reply after all.
	Plain func(first byte) bool
	// Read gives each event to visit, until that returns false.
	Read func(body *bufio.Reader, visit func(Event) bool) error
	// Fold adds an event to the reply.
	Fold func(*Draft, Event)
}

// ServerSent is a stream of server-sent events. Servers label those in many ways, so it goes by the body.
func ServerSent(fold func(*Draft, Event)) *Stream {
	return &Stream{Read: readServerSent, Fold: fold, Plain: func(first byte) bool { return first == '{' || first == '[' || first == '<' }}
}

// JSONLines is a stream of JSON objects, of which a plain reply is the shortest.
func JSONLines(fold func(*Draft, Event)) *Stream {
	return &Stream{Read: readServerSent, Fold: fold, Plain: func(first byte) bool { return first != '{' }}
}

// readServerSent also takes JSON outside any field, which is how Gemini reports a fault
// midway and how Ollama streams. A reader that keeps to the standard would drop both.
func readServerSent(body *bufio.Reader, visit func(Event) bool) error {
	var name string
	var data []byte
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxReply)
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		switch field, value, _ := bytes.Cut(line, []byte(":")); string(field) {
		case "event":
			name = string(bytes.TrimSpace(value))
			continue
		case "", "id", "retry":
			continue
		case "data":
			line = bytes.TrimSpace(value)
		}
		switch {
		case string(line) == Done && len(data) == 0:
			visit(Event{Name: Done})
			return nil
		case len(data) == 0 && !bytes.HasPrefix(line, []byte("{")):
			continue
		case len(data) > maxReply:
			return errTooLong
		}
		// An event that is damaged never becomes valid, so nothing after it is taken.
		if data = append(data, line...); data[len(data)-1] == '}' && Valid(data) {
			if !visit(Event{name, gjson.ParseBytes(data)}) {
				return nil
			}
			name, data = "", data[:0]
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLong
	}
	return lines.Err()
}

// assemble returns the body of the plain reply that a successful response stands for.
func (s *Stream) assemble(response *http.Response, reply *Reply) ([]byte, error) {
	limited := &io.LimitedReader{R: response.Body, N: maxStream}
	body := bufio.NewReader(limited)
	// Gateways keep a plain call open with blank space.
	first, err := body.Peek(1)
	for ; err == nil && len(bytes.TrimSpace(first)) == 0; first, err = body.Peek(1) {
		_, _ = body.Discard(1) // The byte is in the buffer.
	}
	if err == nil && s.Plain(first[0]) {
		return readAll(body, -1)
	}
	var draft Draft
	if err == nil {
		err = s.Read(body, func(event Event) bool {
			s.Fold(&draft, event)
			return !draft.Over
		})
	}
	switch {
	case limited.N == 0, errors.Is(err, errTooLong):
		return nil, errTooLong
	case !draft.Complete && err != nil && !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("the reply was cut off: %w", err)
	case !draft.Complete:
		return nil, errUnfinished
	}
	defer time.AfterFunc(drainTimeout, func() { response.Body.Close() }).Stop()
	_, _ = io.Copy(io.Discard, body) // The reply is whole without it.
	reply.streamed, reply.begun = true, draft.Begun
	whole := draft.AppendJSON(nil)
	if len(whole) > maxReply {
		return nil, errTooLong
	}
	return whole, nil
}
