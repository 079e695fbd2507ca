package batch

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

// Service is the HTTP side of a provider's batches.
type Service struct {
	Client *wire.Client
	// Base is what paths are added to. Its query goes with every request.
	Base   *url.URL
	Header http.Header
	// Bearer, if set, gives the token for each request.
	Bearer func(context.Context) (string, error)
}

// Call is one request to a Service.
type Call struct {
	Method, Path string
	Query        url.Values
	// Header adds to the service's own.
	Header http.Header
	Body   io.Reader
	Size   int64
}

// Get is a call that reads a path.
func Get(path string) Call { return Call{Method: http.MethodGet, Path: path} }

// Post is a call that sends JSON.
func Post(path, json string) Call {
	return Call{Method: http.MethodPost, Path: path, Body: strings.NewReader(json), Size: int64(len(json))}
}

func (s Service) request(ctx context.Context, call Call) (*http.Request, error) {
	to, query := *s.Base, s.Base.Query()
	for name, values := range call.Query {
		query[name] = values
	}
	to.Path, to.RawPath, to.RawQuery = to.Path+call.Path, "", query.Encode()
	request := &http.Request{Method: call.Method, URL: &to, Host: to.Host, Header: s.Header.Clone(), ContentLength: call.Size}
	for name, values := range call.Header {
		request.Header[name] = values
	}
	if call.Size > 0 {
		request.Body = io.NopCloser(call.Body)
	}
	if s.Bearer != nil {
		token, err := s.Bearer(ctx)
		if err != nil {
			return nil, wire.SignInFault(ctx, err)
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return request, nil
}

func (s Service) send(ctx context.Context, call Call) (wire.Reply, error) {
	request, err := s.request(ctx, call)
	if err != nil {
		return wire.Reply{}, err
	}
	return s.Client.Send(ctx, request)
}

func (s Service) lines(ctx context.Context, call Call, visit func(*wire.Reply, gjson.Result) (bool, error)) error {
	request, err := s.request(ctx, call)
	if err != nil {
		return err
	}
	return s.Client.Lines(ctx, request, visit)
}

// Send makes a call that costs nothing, and returns its reply if that is a success.
func (s Service) Send(ctx context.Context, call Call) (wire.Reply, error) {
	reply, err := s.send(ctx, call)
	if err == nil && !reply.OK() {
		_, err = reply.JSON()
	}
	return reply, unbilled(err)
}

// JSON is Send for a reply that holds an object.
func (s Service) JSON(ctx context.Context, call Call) (gjson.Result, wire.Reply, error) {
	reply, err := s.Send(ctx, call)
	if err != nil {
		return gjson.Result{}, reply, err
	}
	root, fault := reply.JSON()
	if fault != nil {
		return root, reply, unbilled(fault)
	}
	return root, reply, nil
}

func unbilled(err error) error {
	if fault, ok := errors.AsType[*model.Error](err); ok {
		fault.MaybeBilled = false
	}
	return err
}

// Reader takes a Status from the provider's account of a submission.
type Reader func(reply *wire.Reply, submission gjson.Result) batchapi.Status

// Create makes the one call that starts a submission.
func (s Service) Create(ctx context.Context, call Call, read Reader) (batchapi.Status, error) {
	reply, err := s.send(ctx, call)
	if err != nil {
		return batchapi.Status{}, err
	}
	root, fault := reply.JSON()
	if fault == nil {
		if status := read(&reply, root); status.ID != "" {
			return status, nil
		}
		fault = reply.Broken("the reply names no submission")
	}
	// A server or a gateway can fail after the submission was stored.
	fault.MaybeBilled = fault.Fault == model.Transient
	return batchapi.Status{}, queue(fault)
}

// Ended classes the fault for which a provider ended a whole submission. None
// is a row's own: one bad line fails them all, and would again.
func Ended(fault *model.Error) *model.Error {
	switch queue(fault).Fault {
	case model.TooLarge, model.Blocked, model.Rejected:
		fault.Fault = model.Misconfigured
	}
	return fault
}

// queue tells a full queue from other refusals of a submission. Anthropic and
// Gemini report one as a plain rate limit, though with no time to wait.
func queue(fault *model.Error) *model.Error {
	said := strings.ToLower(fault.Message + string(fault.Raw))
	named := strings.Contains(said, "token_limit_exceeded") || strings.Contains(said, "enqueued")
	limited := fault.Fault == model.Throttled && (fault.Limits.RetryAfter == 0 || strings.Contains(said, "queue"))
	if !fault.MaybeBilled && (named || limited) {
		fault.Fault = batchapi.QueueFull
	}
	return fault
}

// Fetch returns a submission's status, and the object that it was read from.
func (s Service) Fetch(ctx context.Context, path string, read Reader) (batchapi.Status, gjson.Result, error) {
	root, reply, err := s.JSON(ctx, Get(path))
	if err != nil {
		return batchapi.Status{}, root, gone(err)
	}
	status := read(&reply, root)
	if status.ID == "" {
		return status, root, unbilled(reply.Broken("the reply names no submission"))
	}
	return status, root, nil
}

func gone(err error) error {
	if fault, ok := errors.AsType[*model.Error](err); ok && (fault.Status == http.StatusNotFound || fault.Status == http.StatusGone) {
		fault.Fault = batchapi.Gone
	}
	return err
}

// IsGone reports whether err says that the provider does not have what was asked for.
func IsGone(err error) bool {
	fault, ok := errors.AsType[*model.Error](gone(err))
	return ok && fault.Fault == batchapi.Gone
}

// Cancel posts to path. Providers refuse to cancel what has ended, which is no fault.
func (s Service) Cancel(ctx context.Context, api batchapi.API, id, path string) error {
	_, err := s.Send(ctx, Call{Method: http.MethodPost, Path: path})
	if err != nil {
		if status, pollErr := api.Poll(ctx, id); pollErr == nil && status.Ended {
			return nil
		}
	}
	return gone(err)
}

// Delete removes a file, unless it is gone already.
func (s Service) Delete(ctx context.Context, path string) error {
	if _, err := s.Send(ctx, Call{Method: http.MethodDelete, Path: path}); !IsGone(err) {
		return err
	}
	return nil
}

// Abandon deletes the upload of a submission that surely failed, so that tries do not pile up.
func (s Service) Abandon(ctx context.Context, path string, cause error) {
	if fault, ok := errors.AsType[*model.Error](cause); ok && !fault.MaybeBilled {
		_ = s.Delete(ctx, path) // The provider removes it in time.
	}
}

// Page is part of a list of submissions.
type Page struct {
	wire.Reply
	Entries []gjson.Result
}

// Pages walks a list. Its entries are under field, and next returns the value
// of the query parameter cursor for the page after this one, or "".
func (s Service) Pages(ctx context.Context, call Call, field, cursor string, next func(gjson.Result) string) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		for seen := map[string]bool{}; ; {
			root, reply, err := s.JSON(ctx, call)
			after := next(root)
			// Reading either as the end of the list would have a submission paid for twice.
			if err == nil && (root.Get("error").IsObject() || seen[after]) {
				err = unbilled(reply.Broken("the list of submissions cannot be read to its end"))
			}
			if !yield(Page{reply, root.Get(field).Array()}, err) || err != nil || after == "" {
				return
			}
			seen[after] = true
			call.Query.Set(cursor, after)
		}
	}
}

// AfterLast is the next function of OpenAI's and Anthropic's lists.
func AfterLast(page gjson.Result) string {
	if entries := page.Get("data").Array(); page.Get("has_more").Bool() && len(entries) > 0 {
		return entries[len(entries)-1].Get("id").Str
	}
	return ""
}

// Unlisted is the finding for an intent that a search which begins now does not
// find. A provider may still be storing a submission that it has just been sent.
func (s Service) Unlisted(intent batchapi.Intent) batchapi.Finding {
	lag := 2 * time.Minute
	if preset.Loopback(s.Base) {
		lag = time.Second
	}
	if time.Since(intent.Stopped) < lag {
		return batchapi.Unsure
	}
	return batchapi.Absent
}
