package anthropic

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/batch"
	"github.com/tranche/tranche/model/internal/wire"
)

const (
	batchesPath = "/v1/messages/batches"
	// maxClockSkew widens the time in which a submission may have been created.
	maxClockSkew = 10 * time.Minute
)

// batches is the Message Batches API. The SDK writes each request, but would
// hold a whole submission in memory, so these calls are made without it.
type batches struct {
	adapter *adapter
	service batch.Service
	shape   batch.Shape
}

// BatchAPI is found by batchapi.Of.
func (a *adapter) BatchAPI() batchapi.API {
	return &batches{a, a.service, batch.Shape{
		// A submission holds 256 MB, and each line grows by its token.
		Limits:  batchapi.Limits{Requests: 100_000, Bytes: 250_000_000, Window: 24 * time.Hour, KeepsPartial: true},
		IDField: "custom_id", BodyPrefix: `"params":`,
	}}
}

func (b *batches) Limits() batchapi.Limits { return b.shape.Limits }

func (b *batches) Encode(id string, request *model.Request) ([]byte, error) {
	return b.shape.SDKLine(id, b.adapter.server.ForBatch(request), b.adapter.prepare)
}

func (b *batches) Submit(ctx context.Context, token string, lines iter.Seq2[[]byte, error]) (batchapi.Status, error) {
	call := batch.Call{Method: http.MethodPost, Path: batchesPath}
	// The version is the whole submission's, so one line that samples sets it.
	watched := func(yield func([]byte, error) bool) {
		for line, err := range lines {
			if call.Header == nil && samples(gjson.GetBytes(line, "params")) {
				call.Header = samplingHeader()
			}
			if !yield(line, err) {
				return
			}
		}
	}
	body, err := b.shape.Spool(token, watched, batch.Frame{Before: `{"requests":[`, Between: ",", After: "]}"})
	if err != nil {
		return batchapi.Status{}, err
	}
	defer body.Close()
	call.Body, call.Size = body, body.Size
	return b.service.Create(ctx, call, readBatch)
}

func samples(params gjson.Result) bool {
	for name := range params.ForEach {
		if isSampling(name.Str) {
			return true
		}
	}
	return false
}

func readBatch(_ *wire.Reply, submission gjson.Result) batchapi.Status {
	return batchapi.Status{
		ID: submission.Get("id").Str, Ended: submission.Get("processing_status").Str == "ended",
		Answered: int(submission.Get("request_counts.succeeded").Int()), Failed: int(submission.Get("request_counts.errored").Int()),
	}
}

// Find has no label to go by. The time and the number of requests only narrow
// the search: the proof is the token in the ids of results, which come at the end.
func (b *batches) Find(ctx context.Context, intent batchapi.Intent) (batchapi.Status, batchapi.Finding, error) {
	finding := b.service.Unlisted(intent)
	candidates, err := b.candidates(ctx, intent)
	if err != nil {
		return batchapi.Status{}, batchapi.Unsure, err
	}
	for _, candidate := range candidates {
		if !candidate.Ended {
			finding = batchapi.Unsure
			continue
		}
		token, readErr := b.service.Token(ctx, b.shape, resultsOf(candidate.ID))
		if token == intent.Token {
			return candidate, batchapi.Found, nil
		}
		// Results that have been deleted are of no use, whosever they were.
		if readErr != nil && !batch.IsGone(readErr) {
			finding, err = batchapi.Unsure, readErr
		}
	}
	return batchapi.Status{}, finding, err
}

// candidates returns the submissions of the right size and time. The list has the newest first.
func (b *batches) candidates(ctx context.Context, intent batchapi.Intent) (found []batchapi.Status, err error) {
	list := batch.Get(batchesPath)
	list.Query = url.Values{"limit": {"100"}}
	for page, err := range b.service.Pages(ctx, list, "data", "after_id", batch.AfterLast) {
		if err != nil {
			return nil, err
		}
		var ahead time.Duration
		if now, err := http.ParseTime(page.Header.Get("Date")); err == nil {
			ahead = time.Until(now)
		}
		// Our clock may have been put right since the intent, so both readings count.
		earliest, latest := intent.Began.Add(min(ahead, 0)-maxClockSkew), intent.Stopped.Add(max(ahead, 0)+maxClockSkew)
		for _, submission := range page.Entries {
			created, status, requests := submission.Get("created_at").Time(), readBatch(nil, submission), 0
			for _, count := range submission.Get("request_counts").ForEach {
				requests += int(count.Int())
			}
			if !created.IsZero() && created.Before(earliest) {
				return found, nil
			}
			if requests == intent.Requests && !created.After(latest) && !slices.Contains(intent.Others, status.ID) {
				found = append(found, status)
			}
		}
	}
	return found, nil
}

func (b *batches) Poll(ctx context.Context, id string) (batchapi.Status, error) {
	status, _, err := b.service.Fetch(ctx, batchesPath+"/"+id, readBatch)
	return status, err
}

func (b *batches) Cancel(ctx context.Context, id string) error {
	return b.service.Cancel(ctx, b, id, batchesPath+"/"+id+"/cancel")
}

// Tidy has nothing to do, since the requests were not uploaded as a file.
func (*batches) Tidy(context.Context, string) error { return nil }

// resultsOf ignores a submission's results_url, which could lead the key elsewhere.
func resultsOf(id string) batch.Call { return batch.Get(batchesPath + "/" + id + "/results") }

func (b *batches) Results(ctx context.Context, id string) iter.Seq2[batchapi.Result, error] {
	return b.service.Results(ctx, b.shape, func() (batchapi.Status, []batch.Call, error) {
		status, err := b.Poll(ctx, id)
		return status, []batch.Call{resultsOf(id)}, err
	}, b.decode)
}

func (b *batches) decode(request *model.Request, file *wire.Reply, line gjson.Result) batchapi.Result {
	switch result := line.Get("result"); result.Get("type").Str {
	case "expired":
		return batchapi.Result{NotRun: batchapi.Expired}
	case "canceled":
		return batchapi.Result{NotRun: batchapi.Cancelled}
	case "errored":
		status := map[string]int{
			"invalid_request_error": 400, "authentication_error": 401, "billing_error": 402, "permission_error": 403,
			"not_found_error": 404, "request_too_large": 413, "rate_limit_error": 429,
		}[result.Get("error.error.type").Str]
		return batch.Outcome(b.adapter.read(request, file.Inner(cmp.Or(status, http.StatusInternalServerError), result.Get("error").Raw)))
	default:
		return batch.Outcome(b.adapter.read(request, file.Inner(http.StatusOK, result.Get("message").Raw)))
	}
}
