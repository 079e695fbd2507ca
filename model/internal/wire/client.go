// Package wire is what the adapters share: an HTTP client that sends once, and
// the reading of faults, rate limits and usage.
package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

const (
	maxReply = 32 << 20
	// large is the size from which copies of a request's parts are avoided.
	large = 64 << 10
)

var (
	errUnsent  = errors.New("the server closed the connection before it took the request")
	errTooLong = errors.New("the reply is larger than 32 MiB")
)

// Client sends each request once and follows no redirect.
type Client struct {
	transport http.RoundTripper
	timeout   time.Duration
	// keepsStreamsOpen is set once the server is known not to be llama.cpp. That closes a
	// connection after a stream without saying so, and the next call on it would be lost.
	keepsStreamsOpen atomic.Bool
}

// NewClient returns a client for calls to base. Of own, which may be nil, it
// uses the transport and the timeout.
func NewClient(own *http.Client, base *url.URL) *Client {
	switch {
	case own != nil && own.Transport != nil:
		return &Client{transport: own.Transport, timeout: own.Timeout}
	case own != nil:
		return &Client{transport: newTransport(base), timeout: own.Timeout}
	}
	return &Client{transport: newTransport(base)}
}

func newTransport(base *url.URL) *http.Transport {
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 20 * time.Second,
		MaxIdleConnsPerHost: 1 << 14,
		IdleConnTimeout:     50 * time.Second,
		ReadBufferSize:      2 << 10,
		ForceAttemptHTTP2:   true,
		// One dead HTTP/2 connection would otherwise hold many calls until they time out.
		HTTP2:              &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		DisableCompression: true,
	}
	if !preset.Loopback(base) {
		transport.Proxy = http.ProxyFromEnvironment
	}
	return transport
}

// Reply is an answer of any status but a redirect, read whole.
type Reply struct {
	Status int
	Header http.Header
	// Body is free of any key that is long enough to be a secret.
	Body    []byte
	secrets secrets
	// streamed is set when Body was put together from a stream, and begun when the model wrote in that.
	streamed, begun bool
}

// Post sends a JSON body. The URL and the header are shared and left unchanged.
// stream is nil unless the body asks for one.
func (c *Client) Post(ctx context.Context, to *url.URL, header http.Header, body []byte, stream *Stream) (Reply, error) {
	request := http.Request{
		Method: http.MethodPost, URL: to, Host: to.Host, Header: header,
		Body: newBody(body), ContentLength: int64(len(body)),
	}
	if _, careful := c.transport.(*http.Transport); !careful {
		address := *to
		request.URL, request.Header = &address, header.Clone()
	}
	return c.send(ctx, &request, stream)
}

// newBody returns a request's body. A large one is let go once it is sent, not held while the model works.
func newBody(data []byte) io.ReadCloser {
	if len(data) < large {
		// net/http knows this type, and sends it in one packet with the header.
		return io.NopCloser(bytes.NewReader(data))
	}
	// Buffers drops each slice that has been read.
	return io.NopCloser(&net.Buffers{data})
}

// connection records how far a request got. Only TLS needs it: a handshake that
// breaks looks like a connection dropped after the request was written.
type connection struct{ sought, made atomic.Bool }

func (c *connection) watch(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { c.sought.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { c.made.Store(true) },
	})
}

func (c *connection) neverMade() bool { return c != nil && c.sought.Load() && !c.made.Load() }

// refuseResend is a Request.GetBody. net/http asks for the body again only when
// the server did not take the request, so the refusal also shows it was not billed.
func refuseResend() (io.ReadCloser, error) { return nil, errUnsent }

// Send sends any request, and reads its reply whole.
func (c *Client) Send(ctx context.Context, request *http.Request) (Reply, error) {
	return c.send(ctx, request, nil)
}

func (c *Client) send(ctx context.Context, request *http.Request, stream *Stream) (Reply, error) {
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	request.Close = stream != nil && !c.keepsStreamsOpen.Load()
	reply, response, err := c.open(ctx, request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	var body []byte
	if stream != nil && reply.OK() {
		c.keepsStreamsOpen.Store(first(reply.Header, "Server") != "llama.cpp")
		body, err = stream.assemble(response, &reply)
	} else {
		body, err = readAll(response.Body, response.ContentLength)
	}
	if err != nil && reply.OK() {
		if ctx.Err() != nil {
			return Reply{}, Interrupted(ctx.Err(), true)
		}
		fault := reply.Broken(err.Error())
		if errors.Is(err, errTooLong) {
			fault.Fault = model.TooLarge // Asking again would be billed again.
		}
		return Reply{}, fault
	}
	// The status alone classes a refusal whose body is lost.
	reply.Body = reply.secrets.scrubLong(body)
	return reply, nil
}

// open returns a reply whose body is still to be read from the response.
func (c *Client) open(ctx context.Context, request *http.Request) (Reply, *http.Response, error) {
	if err := ctx.Err(); err != nil {
		return Reply{}, nil, Interrupted(err, false)
	}
	var watched *connection
	if request.URL.Scheme == "https" {
		watched = new(connection)
		ctx = watched.watch(ctx)
	}
	request = request.WithContext(ctx)
	request.GetBody = refuseResend
	reply := Reply{secrets: secretsOf(request.Header)}

	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return Reply{}, nil, reply.secrets.clean(sendFault(ctx, err, request.URL.Host, watched.neverMade()))
	}
	reply.Status, reply.Header = response.StatusCode, response.Header
	if reply.Status/100 == 3 {
		response.Body.Close()
		location := text.Line(reply.secrets.scrub(reply.Header.Get("Location")), 300)
		return Reply{}, nil, reply.fault(model.Misconfigured,
			fmt.Sprintf("the server redirects to %q, and redirects are not followed: correct the base URL", location))
	}
	return reply, response, nil
}

// readAll reads a body of this size, which is negative if it is unknown.
func readAll(from io.Reader, size int64) ([]byte, error) {
	var body []byte
	var err error
	switch {
	case size > maxReply:
		return nil, errTooLong
	case size > 0:
		body = make([]byte, size)
		_, err = io.ReadFull(from, body)
	default:
		body, err = io.ReadAll(io.LimitReader(from, maxReply+1))
	}
	if err != nil {
		return nil, fmt.Errorf("the reply was cut off: %w", err)
	}
	if len(body) > maxReply {
		return nil, errTooLong
	}
	return body, nil
}

// Interrupted is the fault of a call whose context ended with err.
func Interrupted(err error, maybeSent bool) *model.Error {
	return &model.Error{Fault: model.Transient, Message: "the call was given up: " + err.Error(), MaybeBilled: maybeSent, Err: err}
}

// sendFault classes the failure of a request that got no status line.
func sendFault(ctx context.Context, err error, host string, neverConnected bool) *model.Error {
	op, _ := errors.AsType[*net.OpError](err)
	neverConnected = neverConnected || op != nil && (op.Op == "dial" || op.Op == "proxyconnect")
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	fault := &model.Error{Err: withErrno(err)}
	switch {
	case ctx.Err() != nil:
		return Interrupted(ctx.Err(), !neverConnected)
	case badCertificate:
		fault.Fault, fault.Message = model.Misconfigured, fmt.Sprintf("the certificate of %s is not trusted: %v", host, err)
	case notTLS && neverConnected:
		fault.Fault, fault.Message = model.Misconfigured, host+" does not speak TLS: start the base URL with http://"
	case neverConnected:
		fault.Fault, fault.Message = model.Unreachable, fmt.Sprintf("cannot connect to %s: %v", host, err)
	case errors.Is(err, errUnsent):
		fault.Fault, fault.Message = model.Transient, err.Error()
	default:
		fault.Fault, fault.Message = model.Transient, fmt.Sprintf("the connection to %s was dropped: %v", host, err)
		fault.MaybeBilled = true
	}
	return fault
}

// withErrno brings back a lack of file descriptors, which the resolver and some SDKs keep only as words.
func withErrno(err error) error {
	for _, errno := range [...]syscall.Errno{syscall.ENFILE, syscall.EMFILE} {
		if strings.Contains(err.Error(), errno.Error()) {
			return &reworded{err.Error(), errors.Join(err, errno)}
		}
	}
	return err
}

// OK reports whether the status is one of success.
func (r *Reply) OK() bool { return r.Status/100 == 2 }

// JSON returns the object that a successful reply holds, or else the fault.
func (r *Reply) JSON() (gjson.Result, *model.Error) {
	if !r.OK() {
		return gjson.Result{}, r.Refusal(parse(r.Body))
	}
	root := parse(r.Body)
	if !root.IsObject() {
		start := text.Line(r.secrets.scrub(string(r.Body[:min(len(r.Body), 1000)])), 100)
		return gjson.Result{}, r.Broken(fmt.Sprintf("the reply is not a JSON object: %q", start))
	}
	return root, nil
}

// parse returns nothing for a body that is not JSON. Google wraps errors in an array.
func parse(body []byte) gjson.Result {
	// Unlike gjson's own check, this one bounds the depth.
	if !Valid(body) {
		return gjson.Result{}
	}
	root := gjson.Parse(strings.ToValidUTF8(string(body), "\uFFFD"))
	if root.IsArray() && root.Get("0.error").Exists() {
		return root.Get("0")
	}
	return root
}

// Broken is the fault of a success that cannot be read, and may have been billed.
func (r *Reply) Broken(message string) *model.Error {
	fault := r.fault(model.Transient, message)
	fault.MaybeBilled = true
	return fault
}

// Empty is the fault of a success with no answer in it.
func (r *Reply) Empty(usage *model.Usage) *model.Error {
	fault := r.fault(model.Transient, "the reply holds no answer")
	fault.Usage, fault.MaybeBilled = usage, usage == nil
	return fault
}

func (r *Reply) fault(class model.Fault, message string) *model.Error {
	return r.secrets.clean(&model.Error{Fault: class, Status: r.Status, Message: message, Limits: r.Limits(), Raw: r.Body})
}
