package openaibatch

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/chat"
	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/service"
	"github.com/tranche/tranche/internal/text"
)

const (
	completionWindow = "24h"
	mostOrderBytes   = 1 << 20
	// These are OpenAI's limits.
	usualBatches, mostBatches               = 20, 100
	mostPairs, mostKeyRunes, mostValueRunes = 16, 64, 512
)

type order struct {
	InputFileID        string            `json:"input_file_id"`
	Endpoint           string            `json:"endpoint"`
	CompletionWindow   string            `json:"completion_window"`
	Metadata           map[string]string `json:"metadata"`
	OutputExpiresAfter *expiry           `json:"output_expires_after"`
}

func readOrder(r *http.Request) (job.Order, error) {
	var o order
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, mostOrderBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&o)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field != "" {
		return job.Order{}, invalid(mistyped.Field, "%s cannot hold a JSON %s", mistyped.Field, mistyped.Value)
	}
	if err != nil {
		return job.Order{}, invalid("", "the body must be a JSON object with input_file_id, endpoint and completion_window: %s", text.Clip(err.Error(), 200))
	}
	read := job.Order{InputFileID: o.InputFileID, Metadata: o.Metadata}
	if o.OutputExpiresAfter != nil {
		read.OutputSeconds = o.OutputExpiresAfter.Seconds
	}
	return read, o.check()
}

func (o *order) check() error {
	switch {
	case o.InputFileID == "":
		return invalid("input_file_id", "input_file_id is missing")
	case o.Endpoint != chat.Endpoint:
		return invalid("endpoint", "endpoint must be %s, the only one that tranche serves", chat.Endpoint)
	case o.CompletionWindow != completionWindow:
		return invalid("completion_window", "completion_window must be %q", completionWindow)
	}
	for key, value := range o.Metadata {
		if len(o.Metadata) > mostPairs || utf8.RuneCountInString(key) > mostKeyRunes || utf8.RuneCountInString(value) > mostValueRunes {
			return invalid("metadata", "metadata holds up to %d pairs, with keys of up to %d characters and values of up to %d", mostPairs, mostKeyRunes, mostValueRunes)
		}
	}
	if o.OutputExpiresAfter != nil {
		return o.OutputExpiresAfter.check("output_expires_after")
	}
	return nil
}

func (a *api) createBatch(r *http.Request) (any, error) {
	order, err := readOrder(r)
	if err != nil {
		return nil, err
	}
	return described(a.service.OrderRequests(r.Context(), order))
}

func (a *api) showBatch(r *http.Request) (any, error) {
	return described(a.service.RequestBatch(r.Context(), r.PathValue("id")))
}

func (a *api) listBatches(r *http.Request) (any, error) {
	w, err := windowOf(r, usualBatches, mostBatches)
	if err != nil {
		return nil, err
	}
	ids, err := a.service.RequestBatchIDs(r.Context())
	if err != nil {
		return nil, err
	}
	return pageOf(w, ids, func(id string) (*batchObject, error) { return described(a.service.RequestBatch(r.Context(), id)) })
}

func (a *api) cancelBatch(r *http.Request) (any, error) {
	ctx, id := r.Context(), r.PathValue("id")
	b, err := a.service.RequestBatch(ctx, id)
	if err == nil && b.Batch != nil {
		_, err = a.service.Apply(ctx, id, service.Change{Action: job.Cancel, Reason: "through OpenAI's Batch API"})
	}
	if err != nil && problem.CodeOf(err) != problem.IllegalTransition {
		return nil, err
	}
	// Cancelling twice is no error, since clients send a request again when its reply is lost.
	now, err := described(a.service.RequestBatch(ctx, id))
	if err == nil && now.CancellingAt == 0 {
		err = problem.New(problem.IllegalTransition, "cannot cancel a batch whose status is %s", now.Status)
	}
	return now, err
}

// batchObject leaves out what has no value, since OpenAI's document allows no null there.
type batchObject struct {
	ID               string            `json:"id"`
	Object           string            `json:"object"`
	Endpoint         string            `json:"endpoint"`
	Model            string            `json:"model,omitempty"`
	InputFileID      string            `json:"input_file_id"`
	CompletionWindow string            `json:"completion_window"`
	Status           string            `json:"status"`
	Errors           *batchErrors      `json:"errors,omitempty"`
	OutputFileID     string            `json:"output_file_id,omitempty"`
	ErrorFileID      string            `json:"error_file_id,omitempty"`
	CreatedAt        int64             `json:"created_at"`
	InProgressAt     int64             `json:"in_progress_at,omitempty"`
	FinalizingAt     int64             `json:"finalizing_at,omitempty"`
	CompletedAt      int64             `json:"completed_at,omitempty"`
	FailedAt         int64             `json:"failed_at,omitempty"`
	CancellingAt     int64             `json:"cancelling_at,omitempty"`
	CancelledAt      int64             `json:"cancelled_at,omitempty"`
	RequestCounts    requestCounts     `json:"request_counts"`
	Usage            map[string]any    `json:"usage,omitempty"`
	Metadata         map[string]string `json:"metadata"`
}

type requestCounts struct {
	Total     int64 `json:"total"`
	Completed int64 `json:"completed"`
	Failed    int64 `json:"failed"`
}

type batchErrors struct {
	Object string       `json:"object"`
	Data   []batchError `json:"data"`
}

type batchError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Line    int64  `json:"line,omitempty"`
}

func (o *batchObject) addError(e batchError) {
	if o.Errors == nil {
		o.Errors = &batchErrors{Object: "list"}
	}
	o.Errors.Data = append(o.Errors.Data, e)
}

func described(b *service.RequestBatch, err error) (*batchObject, error) {
	if err != nil {
		return nil, err
	}
	o := &batchObject{
		ID: b.ID, Object: "batch", Endpoint: chat.Endpoint, InputFileID: b.Order.InputFileID, CompletionWindow: completionWindow,
		OutputFileID: resultID(b, outputs), ErrorFileID: resultID(b, failures), CreatedAt: b.CreatedAt.Unix(), Metadata: b.Order.Metadata,
	}
	if b.Batch == nil {
		o.Status, o.FailedAt = "failed", o.CreatedAt
		for _, e := range b.Errors {
			o.addError(batchError{"invalid_request", e.Message, e.Line})
		}
		return o, nil
	}
	counts, used := b.Batch.Counts, b.Batch.Books.Used
	o.RequestCounts = requestCounts{counts.Total, counts.Succeeded, counts.Failed}
	o.Usage = map[string]any{
		"input_tokens": used.Input, "output_tokens": used.Output, "total_tokens": used.Tokens(),
		// The ledger counts reasoning as output, and not apart.
		"input_tokens_details": map[string]int64{"cached_tokens": used.CacheRead}, "output_tokens_details": map[string]int64{"reasoning_tokens": 0},
	}
	if models := b.Batch.Models; len(models) == 1 {
		o.Model = models[0]
	}
	o.setStatus(b)
	return o, nil
}

// setStatus keeps a paused batch in progress, as it can go on, with an error that says how.
func (o *batchObject) setStatus(b *service.RequestBatch) {
	changedAt := b.Batch.UpdatedAt.Unix()
	o.Status, o.InProgressAt = "in_progress", o.CreatedAt
	switch state := b.Batch.State; {
	case state == job.Ready:
		o.Status, o.InProgressAt = "validating", 0
		o.addError(batchError{Code: "not_started", Message: "the server stopped while creating this batch; cancel it, or type on the server: tranche start " + b.ID})
	case state == job.Paused:
		o.addError(batchError{Code: "paused_" + b.Batch.Pause.Code, Message: fmt.Sprintf(
			"the batch is paused: %s. Cancel it to get the results so far, or type on the server: tranche resume %s", b.Batch.Pause.Message, b.ID)})
	case state == job.Running && b.Batch.Declined != "":
		o.addError(batchError{Code: "no_host", Message: "the batch waits for a host that can run it: " + b.Batch.Declined})
	case state == job.Completed:
		o.Status, o.FinalizingAt, o.CompletedAt = "completed", changedAt, changedAt
	case state == job.Cancelled && b.Ended():
		o.Status, o.CancellingAt, o.CancelledAt = "cancelled", changedAt, changedAt
	case state == job.Cancelled:
		o.Status, o.CancellingAt = "cancelling", changedAt
	}
}
