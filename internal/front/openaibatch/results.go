package openaibatch

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/chat"
	"github.com/tranche/tranche/internal/spec/job"
)

// resultKind is one of a batch's two files. Each line of its input is in exactly one.
type resultKind string

const (
	outputs  resultKind = "output"
	failures resultKind = "error"
)

// resultID is "" unless the batch has ended with such lines. The id sorts by when
// it ended, and a retry changes it, so that a file's content never changes.
func resultID(b *RequestBatch, kind resultKind) string {
	if !b.Ended() {
		return ""
	}
	if counts := b.Batch.Counts; kind == outputs && counts.Succeeded == 0 || kind == failures && counts.Succeeded == counts.Total {
		return ""
	}
	return fmt.Sprintf("file-%s-%s-%s", ledger.OrderOf(b.Batch.UpdatedAt), b.ID, kind)
}

func batchOfResult(fileID string) (batchID string, isResult bool) {
	if parts := strings.Split(fileID, "-"); len(parts) == 4 {
		return parts[2], true
	}
	return "", false
}

func (a *api) openResult(ctx context.Context, batchID, id string) (*openFile, error) {
	b, err := a.orders.RequestBatch(ctx, batchID)
	kind := outputs
	if strings.HasSuffix(id, string(failures)) {
		kind = failures
	}
	if problem.CodeOf(err) == problem.NotFound || err == nil && resultID(b, kind) != id {
		return nil, NoRequestFile(id)
	}
	if err != nil {
		return nil, err
	}
	file := &RequestFile{ID: id, Name: fmt.Sprintf("%s_%s.jsonl", b.ID, kind), CreatedAt: b.Batch.UpdatedAt}
	if seconds := b.Order.OutputSeconds; seconds > 0 {
		file.ExpiresAt = file.CreatedAt.Add(time.Duration(seconds) * time.Second)
	}
	note, err := a.orders.ResultNote(ctx, b, id)
	if err != nil {
		return nil, err
	}
	if note.Deleted || file.Expired() {
		return nil, NoRequestFile(id)
	}
	copyTo := func(w io.Writer) error { return a.writeResults(ctx, b, kind, w) }
	if file.Bytes = note.Bytes; file.Bytes == 0 {
		if err = copyTo((*byteCounter)(&file.Bytes)); err == nil {
			err = a.orders.NoteResultSize(ctx, b, id, file.Bytes)
		}
	}
	return &openFile{describeFile(file, resultPurpose), copyTo, func() error { return a.orders.DeleteResult(ctx, b, id) }}, err
}

type byteCounter int64

func (c *byteCounter) Write(data []byte) (int, error) {
	*c += byteCounter(len(data))
	return len(data), nil
}

func (a *api) writeResults(ctx context.Context, b *RequestBatch, kind resultKind, w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	lines := json.NewEncoder(buffered)
	lines.SetEscapeHTML(false)
	for item, err := range a.orders.RequestItems(ctx, b) {
		if err == nil && (item.State == job.ItemSucceeded) == (kind == outputs) {
			err = lines.Encode(resultOf(b.Batch, item))
		}
		if err != nil {
			return err
		}
	}
	return buffered.Flush()
}

type resultLine struct {
	ID       string          `json:"id"`
	CustomID json.RawMessage `json:"custom_id"`
	Response *lineResponse   `json:"response"`
	Error    *lineError      `json:"error"`
}

type lineResponse struct {
	StatusCode int    `json:"status_code"`
	RequestID  string `json:"request_id"`
	Body       any    `json:"body"`
}

type lineError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func resultOf(b *ledger.Batch, item *ledger.Item) resultLine {
	trace := b.TraceID(item.Number)
	line := resultLine{ID: "batch_req_" + trace, CustomID: item.ID}
	switch {
	case item.State == job.ItemSucceeded:
		line.Response = &lineResponse{http.StatusOK, trace, chat.Completion("chatcmpl-"+trace, item.Model, item.Result())}
	case item.State == job.ItemFailed && item.Fault != nil:
		// Some programs look for a failure in the response and some in the error, so both tell it.
		f := chat.FailureOf(item.Output, *item.Fault)
		line.Response = &lineResponse{f.Status, trace, (&refusal{f.Status, f.Code, f.Param, f.Message}).body()}
		line.Error = &lineError{f.Code, f.Message}
	default:
		line.Error = &lineError{"batch_cancelled", "the batch was cancelled before this request was answered"}
	}
	return line
}
