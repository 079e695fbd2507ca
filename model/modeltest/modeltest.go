// Package modeltest is a fake model for tests that run offline.
package modeltest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

// Model is a model.Model that answers as a test says, and keeps what it was asked.
type Model struct {
	answer func(ctx context.Context, request *model.Request, index int) (*model.Response, error)

	mutex    sync.Mutex
	requests []*model.Request
}

// New returns a model that answers with a function, which may be called concurrently.
func New(answer func(context.Context, *model.Request) (*model.Response, error)) *Model {
	return &Model{answer: func(ctx context.Context, request *model.Request, _ int) (*model.Response, error) {
		return answer(ctx, request)
	}}
}

// Script returns a model that gives these responses in turn. A call after the
// last of them meets a model.Misconfigured fault.
func Script(responses ...*model.Response) *Model {
	return &Model{answer: func(_ context.Context, _ *model.Request, index int) (*model.Response, error) {
		if index >= len(responses) {
			return nil, wire.Misconfigured("modeltest: the script has no response for call %d", index+1)
		}
		response := *responses[index]
		return &response, nil
	}}
}

// Traits names the model "test/model". It takes images and PDFs.
func (*Model) Traits() model.Traits {
	return model.Traits{Name: "test/model", Media: wire.Media(32<<20, 32<<20), ImageTokens: 1000, PageTokens: 1000}
}

// Generate records the request and answers it.
func (m *Model) Generate(ctx context.Context, request *model.Request) (*model.Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, wire.Interrupted(err, false)
	}
	// Callers go on to change their request for the next turn.
	kept := *request
	kept.Messages = slices.Clone(request.Messages)
	m.mutex.Lock()
	index := len(m.requests)
	m.requests = append(m.requests, &kept)
	m.mutex.Unlock()
	return m.answer(ctx, request, index)
}

// Requests returns the requests so far, in the order they came.
func (m *Model) Requests() []*model.Request {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.Clone(m.requests)
}

// Text returns a finished answer. Like those of JSON and Call, its usage is 10
// input tokens, and one output token with another for each 4 bytes.
func Text(text string) *model.Response {
	return &model.Response{
		Message: model.Message{Role: model.Assistant, Text: text},
		Stop:    model.Done,
		Usage:   &model.Usage{InputTokens: 10, OutputTokens: int64(len(text)/4 + 1)},
	}
}

// JSON returns a finished answer that holds value. It panics if value cannot be marshalled.
func JSON(value any) *model.Response {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("modeltest: %w", err))
	}
	return Text(string(data))
}

// Call returns a turn that calls one tool, with arguments marshalled as by JSON.
func Call(name string, arguments any) *model.Response {
	response := JSON(arguments)
	call := model.ToolCall{ID: "call_" + name, Name: name, Arguments: response.Message.Text}
	response.Message.Text, response.Message.ToolCalls, response.Stop = "", []model.ToolCall{call}, model.ToolUse
	return response
}
