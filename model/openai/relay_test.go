package openai

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/model"
)

// inProcess answers requests without a connection.
type inProcess http.HandlerFunc

func (h inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	h(recorder, request)
	return recorder.Result(), nil
}

func TestARelaySpeaksChatCompletionsWithACap(t *testing.T) {
	const rest = `,"messages":[{"role":"user","name":"ann","content":"hi"}],"seed":1}`
	request := &model.Request{MaxOutputTokens: 5, Params: model.Params{Extra: map[string]json.RawMessage{
		"messages": json.RawMessage(`[{"role":"user","name":"ann","content":"hi"}]`), "seed": json.RawMessage("1"),
	}}}
	newer, older := `/v1/chat/completions {"model":"m","max_completion_tokens":5`+rest, `/v1/chat/completions {"model":"m","max_tokens":5`+rest
	// OpenAI itself is otherwise called through Responses. Another server has to say which name the cap has.
	for address, want := range map[string][]string{"https://api.openai.com/v1": {newer}, "http://127.0.0.1/v1": {older, newer}} {
		var got []string
		server := inProcess(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if got = append(got, r.URL.Path+" "+string(body)); strings.Contains(string(body), `"max_tokens"`) {
				http.Error(w, `{"error":{"message":"max_tokens is not supported; use max_completion_tokens"}}`, http.StatusBadRequest)
			} else {
				_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"hello"},"finish_reason":"stop"}]}`)
			}
		})
		opened, err := New(t.Context(), Config{Model: "m", BaseURL: address, APIKey: "key", HTTPClient: &http.Client{Transport: server}})
		if err != nil {
			t.Fatal(err)
		}
		relayed := opened.(*adapter).Relay()
		response, err := relayed.Generate(t.Context(), request)
		if fault, ok := errors.AsType[*model.Error](err); ok && fault.Fault == model.Transient {
			response, err = relayed.Generate(t.Context(), request)
		}
		if err != nil || response.Message.Text != "hello" || !slices.Equal(got, want) {
			t.Errorf("%s was sent %q, want %q: %v", address, got, want, err)
		}
	}
}
