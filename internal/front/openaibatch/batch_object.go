package openaibatch

import (
	"fmt"

	"github.com/tranche/tranche/internal/spec/chat"
	"github.com/tranche/tranche/internal/spec/job"
)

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

func describeBatch(b *RequestBatch, reasoningTokens int64) *batchObject {
	o := &batchObject{
		ID: b.ID, Object: "batch", Endpoint: chat.Endpoint, InputFileID: b.Order.InputFileID, CompletionWindow: completionWindow,
		OutputFileID: resultID(b, outputs), ErrorFileID: resultID(b, failures), CreatedAt: b.CreatedAt.Unix(), Metadata: b.Order.Metadata,
	}
	if b.Batch == nil {
		o.Status, o.FailedAt = "failed", o.CreatedAt
		for _, e := range b.Errors {
			o.addError(batchError{"invalid_request", e.Message, e.Line})
		}
		return o
	}
	counts, used := b.Batch.Counts, b.Batch.Books.Used
	o.RequestCounts = requestCounts{counts.Total, counts.Succeeded, counts.Failed}
	o.Usage = map[string]any{
		"input_tokens": used.Input, "output_tokens": used.Output, "total_tokens": used.Tokens(),
		"input_tokens_details": map[string]int64{"cached_tokens": used.CacheRead}, "output_tokens_details": map[string]int64{"reasoning_tokens": reasoningTokens},
	}
	if models := b.Batch.Models; len(models) == 1 {
		o.Model = models[0]
	}
	o.setStatus(b)
	return o
}

// setStatus keeps a paused batch in progress, as it can go on, with an error that says how.
func (o *batchObject) setStatus(b *RequestBatch) {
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
