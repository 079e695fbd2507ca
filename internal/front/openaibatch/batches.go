package openaibatch

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/chat"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const (
	completionWindow = "24h"
	maxOrderBytes    = 1 << 20
	// These are OpenAI's limits.
	usualBatches, maxBatches             = 20, 100
	maxPairs, maxKeyRunes, maxValueRunes = 16, 64, 512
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
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxOrderBytes))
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
		if len(o.Metadata) > maxPairs || utf8.RuneCountInString(key) > maxKeyRunes || utf8.RuneCountInString(value) > maxValueRunes {
			return invalid("metadata", "metadata holds up to %d pairs, with keys of up to %d characters and values of up to %d", maxPairs, maxKeyRunes, maxValueRunes)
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
	b, err := a.orders.OrderRequests(r.Context(), order)
	if err != nil {
		return nil, err
	}
	return describeBatch(b, 0), nil
}

func (a *api) showBatch(r *http.Request) (any, error) {
	return a.batch(r.Context(), r.PathValue("id"))
}

func (a *api) batch(ctx context.Context, id string) (*batchObject, error) {
	b, err := a.orders.RequestBatch(ctx, id)
	if err != nil {
		return nil, err
	}
	reasoning, err := a.orders.ReasoningTokens(ctx, b)
	return describeBatch(b, reasoning), err
}

func (a *api) listBatches(r *http.Request) (any, error) {
	w, err := windowOf(r, usualBatches, maxBatches)
	if err != nil {
		return nil, err
	}
	ids, err := a.orders.RequestBatchIDs(r.Context())
	if err != nil {
		return nil, err
	}
	return pageOf(w, ids, func(id string) (*batchObject, error) { return a.batch(r.Context(), id) })
}

func (a *api) cancelBatch(r *http.Request) (any, error) {
	ctx, id := r.Context(), r.PathValue("id")
	b, err := a.orders.RequestBatch(ctx, id)
	if err == nil && b.Batch != nil {
		_, err = a.orders.Lifecycle.Apply(ctx, id, lifecycle.Change{Action: job.Cancel, Reason: "through OpenAI's Batch API"})
	}
	if err != nil && problem.CodeOf(err) != problem.IllegalTransition {
		return nil, err
	}
	// Cancelling twice is no error, since clients send a request again when its reply is lost.
	now, err := a.batch(ctx, id)
	if err == nil && now.CancellingAt == 0 {
		err = problem.New(problem.IllegalTransition, "cannot cancel a batch whose status is %s", now.Status)
	}
	return now, err
}
