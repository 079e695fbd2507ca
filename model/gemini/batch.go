package gemini

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/batch"
	"github.com/tranche/tranche/model/internal/wire"
)

// batches is the Batch API of the Gemini API. The SDK writes each request, but
// would resend uploads and hold results in memory, so these calls are made without it.
type batches struct {
	adapter *adapter
	service batch.Service
	shape   batch.Shape
	// version starts most paths, as in "/v1beta/".
	version string
}

// BatchAPI is found by batchapi.Of. Vertex AI has another batch service, which needs Cloud Storage.
func (a *adapter) BatchAPI() batchapi.API {
	if a.vertex {
		return nil
	}
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"tranche"}}
	if a.signIn.key != "" {
		header.Set("X-Goog-Api-Key", a.signIn.key)
	}
	return &batches{a, batch.Service{Client: a.client, Base: a.base, Header: header}, batch.Shape{
		// A file holds 2 GB and any number of lines. Less is lost if a smaller one expires.
		Limits:  batchapi.Limits{Requests: 100_000, Bytes: 1_000_000_000, Window: 48 * time.Hour},
		IDField: "key", BodyPrefix: `"request":`,
	}, "/" + a.version + "/"}
}

func (b *batches) Limits() batchapi.Limits { return b.shape.Limits }

func (b *batches) Encode(id string, request *model.Request) ([]byte, error) {
	return b.shape.SDKLine(id, b.adapter.server.ForBatch(request), b.adapter.prepare)
}

func displayName(token string) string { return "tranche-" + token }

func (b *batches) Submit(ctx context.Context, token string, lines iter.Seq2[[]byte, error]) (batchapi.Status, error) {
	file, err := b.upload(ctx, token, lines)
	if err != nil {
		return batchapi.Status{}, err
	}
	name := b.adapter.model
	if !strings.Contains(name, "/") {
		name = "models/" + name
	}
	status, err := b.service.Create(ctx, batch.Post(b.version+name+":batchGenerateContent",
		fmt.Sprintf(`{"batch":{"displayName":%q,"inputConfig":{"fileName":%q}}}`, displayName(token), file)), readBatch)
	b.service.Abandon(ctx, b.version+file, err)
	return status, err
}

// upload returns the name of a new file that holds the lines.
func (b *batches) upload(ctx context.Context, token string, lines iter.Seq2[[]byte, error]) (string, error) {
	body, err := b.shape.Spool(token, lines, batch.Frame{Between: "\n", After: "\n"})
	if err != nil {
		return "", err
	}
	defer body.Close()
	start := batch.Post("/upload"+b.version+"files", fmt.Sprintf(`{"file":{"displayName":%q}}`, displayName(token)))
	start.Header = http.Header{
		"X-Goog-Upload-Protocol": {"resumable"}, "X-Goog-Upload-Command": {"start"},
		"X-Goog-Upload-Header-Content-Type": {"application/jsonl"}, "X-Goog-Upload-Header-Content-Length": {strconv.FormatInt(body.Size, 10)},
	}
	reply, err := b.service.Send(ctx, start)
	if err != nil {
		return "", err
	}
	to, err := url.Parse(reply.Header.Get("X-Goog-Upload-Url"))
	if err != nil || to.Path == "" {
		return "", &model.Error{Fault: model.Transient, Status: reply.Status, Message: "the server gave no address for the upload"}
	}
	// Whatever host the server names, the key and the rows go to the one that was configured.
	file, reply, err := b.service.JSON(ctx, batch.Call{
		Method: http.MethodPost, Path: strings.TrimPrefix(to.Path, b.service.Base.Path), Query: to.Query(), Body: body, Size: body.Size,
		Header: http.Header{"X-Goog-Upload-Command": {"upload, finalize"}, "X-Goog-Upload-Offset": {"0"}},
	})
	name := file.Get("file.name").Str
	if err == nil && name == "" {
		err = &model.Error{Fault: model.Transient, Status: reply.Status, Message: "the server gave the upload no name", Raw: reply.Body}
	}
	return name, err
}

func readBatch(reply *wire.Reply, operation gjson.Result) batchapi.Status {
	details := operation.Get("metadata")
	status := batchapi.Status{
		ID: operation.Get("name").Str, Ended: operation.Get("done").Bool(),
		Answered: int(details.Get("batchStats.successfulRequestCount").Int()), Failed: int(details.Get("batchStats.failedRequestCount").Int()),
	}
	switch _, state, _ := strings.Cut(details.Get("state").Str, "_STATE_"); state {
	case "SUCCEEDED", "CANCELLED", "EXPIRED":
		status.Ended = true
	case "FAILED":
		reason := operation.Get("error")
		status.Ended, status.Fault = true, batch.Ended(reply.Inner(httpStatus(reason), reason.Raw).Refusal(reason))
	}
	return status
}

// httpStatus returns the status that a live call gives for an error, whose code is gRPC's in a batch.
func httpStatus(reason gjson.Result) int {
	code := int(reason.Get("code").Int())
	if code >= http.StatusBadRequest {
		return code
	}
	return cmp.Or(map[int]int{3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 11: 400, 16: 401}[code], http.StatusInternalServerError)
}

// Find reads the whole list, since its order is not promised.
func (b *batches) Find(ctx context.Context, intent batchapi.Intent) (batchapi.Status, batchapi.Finding, error) {
	finding, list := b.service.Unlisted(intent), batch.Get(b.version+"batches")
	list.Query = url.Values{"pageSize": {"100"}}
	next := func(page gjson.Result) string { return page.Get("nextPageToken").Str }
	for page, err := range b.service.Pages(ctx, list, "operations", "pageToken", next) {
		if err != nil {
			return batchapi.Status{}, batchapi.Unsure, err
		}
		for _, operation := range page.Entries {
			if operation.Get("metadata.displayName").Str == displayName(intent.Token) {
				return readBatch(&page.Reply, operation), batchapi.Found, nil
			}
		}
	}
	return batchapi.Status{}, finding, nil
}

func (b *batches) Poll(ctx context.Context, id string) (batchapi.Status, error) {
	status, _, err := b.service.Fetch(ctx, b.version+id, readBatch)
	return status, err
}

func (b *batches) Cancel(ctx context.Context, id string) error {
	return b.service.Cancel(ctx, b, id, b.version+id+":cancel")
}

// Tidy leaves a file that the submission does not name, which Google deletes after two days.
func (b *batches) Tidy(ctx context.Context, id string) error {
	_, operation, err := b.service.Fetch(ctx, b.version+id, readBatch)
	if file := operation.Get("metadata.inputConfig.fileName").Str; err == nil && file != "" {
		return b.service.Delete(ctx, b.version+file)
	}
	return err
}

func (b *batches) Results(ctx context.Context, id string) iter.Seq2[batchapi.Result, error] {
	return b.service.Results(ctx, b.shape, func() (batchapi.Status, []batch.Call, error) {
		status, operation, err := b.service.Fetch(ctx, b.version+id, readBatch)
		file := cmp.Or(operation.Get("metadata.output.responsesFile").Str, operation.Get("response.responsesFile").Str)
		if file == "" {
			return status, nil, err
		}
		download := batch.Get("/download" + b.version + file + ":download")
		download.Query = url.Values{"alt": {"media"}}
		return status, []batch.Call{download}, err
	}, b.decode)
}

func (b *batches) decode(request *model.Request, file *wire.Reply, line gjson.Result) batchapi.Result {
	const cancelled = 1
	reason := line.Get("error")
	if !reason.IsObject() {
		reason = line.Get("status")
	}
	switch {
	case line.Get("response").IsObject() || !reason.IsObject():
		return batch.Outcome(b.adapter.read(request, file.Inner(http.StatusOK, line.Get("response").Raw)))
	case reason.Get("code").Int() == cancelled:
		return batchapi.Result{NotRun: batchapi.Cancelled}
	}
	return batchapi.Result{Err: file.Inner(httpStatus(reason), reason.Raw).Refusal(reason)}
}
