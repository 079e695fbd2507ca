package openai

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/wait"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/batch"
	"github.com/tranche/tranche/model/internal/wire"
)

// tokenLabel is the key of a submission's token in its metadata.
const tokenLabel = "tranche_token"

// batches is the Batch API of OpenAI or Azure: a file goes in, and two come out.
type batches struct {
	adapter *adapter
	service batch.Service
	shape   batch.Shape
	// endpoint is the API that a submission is said to call.
	endpoint string
}

// BatchAPI is found by batchapi.Of.
func (a *adapter) BatchAPI() batchapi.API {
	b := &batches{adapter: a, service: batch.Service{Client: a.client, Base: a.root(a.apiVersion), Header: a.header}, endpoint: "/v1" + a.api.operation()}
	if a.signIn != nil {
		b.service.Bearer = a.signIn.token
	}
	b.shape = batch.Shape{
		// A file holds 200 MB, and each line grows by its token.
		Limits:  batchapi.Limits{Requests: 50_000, Bytes: 195_000_000, Window: 24 * time.Hour, KeepsPartial: true},
		IDField: "custom_id", BodyPrefix: bodyPrefix(a.api),
	}
	switch a.provider.Name {
	case "openai":
	case "azure":
		// Azure goes by the lines, and takes this name for either API.
		b.shape.Requests, b.shape.NoLiveCalls, b.endpoint = 100_000, true, "/chat/completions"
	default:
		return nil
	}
	return b
}

func bodyPrefix(api api) string { return `"method":"POST","url":"/v1` + api.operation() + `","body":` }

func (b *batches) Limits() batchapi.Limits { return b.shape.Limits }

func (b *batches) Encode(id string, request *model.Request) ([]byte, error) {
	a, shape := b.adapter, b.shape
	request = a.learned.ForBatch(request)
	how := a.optionsFor(request)
	// Elsewhere, a submission names one API for all of its lines.
	if a.provider.Name != "azure" {
		how.api = a.api
	}
	shape.BodyPrefix = bodyPrefix(how.api)
	body, _, err := a.encode(request, how)
	if err != nil {
		return nil, err
	}
	return shape.Line(id, request, body)
}

func (b *batches) Submit(ctx context.Context, token string, lines iter.Seq2[[]byte, error]) (batchapi.Status, error) {
	file, err := b.upload(ctx, token, lines)
	if err != nil {
		return batchapi.Status{}, err
	}
	status, err := b.service.Create(ctx, batch.Post("/batches", fmt.Sprintf(
		`{"input_file_id":%q,"endpoint":%q,"completion_window":"24h","metadata":{%q:%q}}`, file, b.endpoint, tokenLabel, token)), readBatch)
	b.service.Abandon(ctx, "/files/"+file, err)
	return status, err
}

func fileName(token string) string { return "tranche-" + token + ".jsonl" }

// upload returns the id of a file that is ready for use.
func (b *batches) upload(ctx context.Context, token string, lines iter.Seq2[[]byte, error]) (string, error) {
	// Every line starts with a brace, so none can be taken for the boundary.
	const part = "--tranche\r\nContent-Disposition: form-data; name="
	form, err := b.shape.Spool(token, lines, batch.Frame{
		Before:  part + "\"purpose\"\r\n\r\nbatch\r\n" + part + `"file"; filename="` + fileName(token) + "\"\r\nContent-Type: application/octet-stream\r\n\r\n",
		Between: "\n", After: "\n\r\n--tranche--\r\n",
	})
	if err != nil {
		return "", err
	}
	defer form.Close()
	file, reply, err := b.service.JSON(ctx, batch.Call{
		Method: http.MethodPost, Path: "/files", Body: form, Size: form.Size,
		Header: http.Header{"Content-Type": {"multipart/form-data; boundary=tranche"}},
	})
	// Azure checks a file before it can be used.
	for pause := 50 * time.Millisecond; err == nil; pause = min(2*pause, 5*time.Second) {
		switch id, state := file.Get("id").Str, file.Get("status").Str; {
		case id == "" || state == "error":
			return "", &model.Error{Fault: model.Misconfigured, Status: reply.Status, Raw: reply.Body,
				Message: "the file was not taken: " + cmp.Or(file.Get("status_details").Str, "no reason given")}
		case state != "pending" && state != "running":
			return id, nil
		}
		wait.For(ctx, pause) // If ctx has ended, the next call says so.
		file, reply, err = b.service.JSON(ctx, batch.Get("/files/"+file.Get("id").Str))
	}
	return "", err
}

func readBatch(reply *wire.Reply, submission gjson.Result) batchapi.Status {
	status := batchapi.Status{
		ID:       submission.Get("id").Str,
		Answered: int(submission.Get("request_counts.completed").Int()), Failed: int(submission.Get("request_counts.failed").Int()),
	}
	switch submission.Get("status").Str {
	case "completed", "expired", "cancelled":
		status.Ended = true
	case "failed":
		reason := submission.Get("errors.data.0")
		status.Ended, status.Fault = true, batch.Ended(reply.Inner(http.StatusBadRequest, reason.Raw).Refusal(reason))
	}
	return status
}

// Find reads the whole list, since its order is not promised.
func (b *batches) Find(ctx context.Context, intent batchapi.Intent) (batchapi.Status, batchapi.Finding, error) {
	finding, list := b.service.Unlisted(intent), batch.Get("/batches")
	list.Query = url.Values{"limit": {"100"}}
	for page, err := range b.service.Pages(ctx, list, "data", "after", batch.AfterLast) {
		if err != nil {
			return batchapi.Status{}, batchapi.Unsure, err
		}
		for _, submission := range page.Entries {
			ours, err := b.owns(ctx, intent, submission)
			if err != nil {
				return batchapi.Status{}, batchapi.Unsure, err
			}
			if ours {
				return readBatch(&page.Reply, submission), batchapi.Found, nil
			}
		}
	}
	return batchapi.Status{}, finding, nil
}

// owns goes by the label, or by the name of the file where a server kept no label.
func (b *batches) owns(ctx context.Context, intent batchapi.Intent, submission gjson.Result) (bool, error) {
	if label := submission.Get("metadata." + tokenLabel); label.Exists() {
		return label.Str == intent.Token, nil
	}
	if time.Unix(submission.Get("created_at").Int(), 0).Before(intent.Began.Add(-24 * time.Hour)) {
		return false, nil
	}
	file, _, err := b.service.JSON(ctx, batch.Get("/files/"+submission.Get("input_file_id").Str))
	if batch.IsGone(err) {
		return false, nil
	}
	return file.Get("filename").Str == fileName(intent.Token), err
}

func (b *batches) Poll(ctx context.Context, id string) (batchapi.Status, error) {
	status, _, err := b.service.Fetch(ctx, "/batches/"+id, readBatch)
	return status, err
}

func (b *batches) Cancel(ctx context.Context, id string) error {
	return b.service.Cancel(ctx, b, id, "/batches/"+id+"/cancel")
}

func (b *batches) Tidy(ctx context.Context, id string) error {
	_, submission, err := b.service.Fetch(ctx, "/batches/"+id, readBatch)
	if file := submission.Get("input_file_id").Str; err == nil && file != "" {
		return b.service.Delete(ctx, "/files/"+file)
	}
	return err
}

func (b *batches) Results(ctx context.Context, id string) iter.Seq2[batchapi.Result, error] {
	return b.service.Results(ctx, b.shape, func() (status batchapi.Status, files []batch.Call, err error) {
		status, submission, err := b.service.Fetch(ctx, "/batches/"+id, readBatch)
		for _, field := range []string{"output_file_id", "error_file_id"} {
			if file := submission.Get(field).Str; file != "" {
				files = append(files, batch.Get("/files/"+file+"/content"))
			}
		}
		return status, files, err
	}, b.decode)
}

func (b *batches) decode(request *model.Request, file *wire.Reply, line gjson.Result) batchapi.Result {
	switch line.Get("error.code").Str {
	case "batch_expired":
		return batchapi.Result{NotRun: batchapi.Expired}
	case "batch_cancelled":
		return batchapi.Result{NotRun: batchapi.Cancelled}
	}
	status, body := int(line.Get("response.status_code").Int()), line.Get("response.body")
	if !body.IsObject() {
		// Azure puts the reply's own error inside the line's.
		if body = line.Get("error.message"); !body.IsObject() {
			body = line
		}
		if status < http.StatusBadRequest {
			fault := file.Inner(http.StatusOK, body.Raw).Refusal(body)
			fault.Status = 0
			return batchapi.Result{Err: fault}
		}
	}
	api := b.adapter.api
	if body.Get("object").Str == "response" {
		api = responsesAPI
	}
	return batch.Outcome(b.adapter.decode(request, file.Inner(cmp.Or(status, http.StatusOK), body.Raw), api))
}
