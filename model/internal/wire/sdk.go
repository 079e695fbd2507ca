package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/tranche/tranche/model"
)

// errTaken ends an SDK's part in a call. An SDK writes and signs the request,
// but never sees the reply: it would drop the headers of errors and the exact
// bytes of turns, and refuse what compatible servers leave out.
var errTaken = errors.New("the reply was taken by the adapter")

// Edits are the last changes to a request that an SDK wrote.
type Edits struct {
	patches []patch
	// ExtraOf is the request whose extra parameters are merged in after the patches.
	ExtraOf *model.Request
	// Header is set on the request. A name with no values is removed.
	Header http.Header
	// Stream is set when the request asks for one.
	Stream *Stream
	bulk   []bulk
}

type patch struct{ path, json string }

// Set puts JSON at a path in the body. SDKs pass JSON through maps, which loses
// the order of a schema's keys, the digits of numbers and the bytes of signed turns.
func (e *Edits) Set(path, json string) { e.patches = append(e.patches, patch{path, json}) }

type exchangeKey struct{}

type exchange struct {
	edits Edits
	// dry is set when the request is only to be written, as the body of reply.
	dry   bool
	sent  bool
	reply Reply
	err   error
}

// HTTP returns the client to give an SDK, for use inside Exchange.
func (c *Client) HTTP() *http.Client { return &http.Client{Transport: sdkTransport{c}} }

// Exchange runs an SDK's call and returns the reply to the one request it sends.
func Exchange(ctx context.Context, edits Edits, call func(context.Context) error) (Reply, error) {
	return (&exchange{edits: edits}).run(ctx, call)
}

// Written returns the body that an SDK's call would send, and sends nothing.
func Written(edits Edits, call func(context.Context) error) ([]byte, error) {
	written, err := (&exchange{edits: edits, dry: true}).run(context.Background(), call)
	return written.Body, err
}

func (x *exchange) run(ctx context.Context, call func(context.Context) error) (Reply, error) {
	err := call(context.WithValue(ctx, exchangeKey{}, x))
	switch {
	case x.sent:
		return x.reply, x.err
	case ctx.Err() != nil:
		return Reply{}, Interrupted(ctx.Err(), false)
	}
	return Reply{}, Misconfigured("the request cannot be written: %v", err)
}

type sdkTransport struct{ client *Client }

func (t sdkTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	x, _ := request.Context().Value(exchangeKey{}).(*exchange)
	if request.Body == nil {
		return nil, errTaken
	}
	defer request.Body.Close()
	if x == nil || x.sent {
		return nil, errTaken
	}
	body, err := x.edits.Apply(request.Body, request.ContentLength)
	if err != nil {
		return nil, err
	}
	if x.sent = true; x.dry {
		x.reply.Body = body
		return nil, errTaken
	}
	edited := request.Clone(request.Context())
	edited.Body, edited.ContentLength = newBody(body), int64(len(body))
	maps.Copy(edited.Header, x.edits.Header)
	maps.DeleteFunc(edited.Header, func(_ string, values []string) bool { return len(values) == 0 })
	x.reply, x.err = t.client.send(request.Context(), edited, x.edits.Stream)
	return nil, errTaken
}

// Apply returns the edited body. An extra parameter adds to an object of the
// same name, and one that is null removes what the adapter would send.
func (e *Edits) Apply(original io.Reader, size int64) ([]byte, error) {
	written := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	_, err := written.ReadFrom(original)
	body := written.Bytes()
	var merge func(path string, value gjson.Result)
	merge = func(path string, value gjson.Result) {
		switch {
		case err != nil:
		case value.Type == gjson.Null:
			body, err = sjson.DeleteBytes(body, path)
		case value.IsObject() && gjson.GetBytes(body, path).IsObject():
			for name, inner := range value.ForEach {
				merge(path+"."+gjson.Escape(name.Str), inner)
			}
		default:
			body, err = sjson.SetRawBytes(body, path, []byte(value.Raw))
		}
	}
	for _, patch := range e.patches {
		if err == nil {
			body, err = sjson.SetRawBytes(body, patch.path, []byte(patch.json))
		}
	}
	if e.ExtraOf != nil {
		for _, name := range slices.Sorted(maps.Keys(e.ExtraOf.Params.Extra)) {
			if Applies(name, e.ExtraOf) {
				merge(gjson.Escape(name), gjson.ParseBytes(e.ExtraOf.Params.Extra[name]))
			}
		}
	}
	return e.fill(body), err
}
