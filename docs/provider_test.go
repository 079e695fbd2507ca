package docs

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

type object = map[string]any

// newProvider starts all that the pages send to: Chat Completions, Ollama's chat, Anthropic's
// Messages and their batches, and a collector of traces. It returns the address.
func newProvider(t *testing.T) string {
	routes := http.NewServeMux()
	handle := func(pattern string, reply func(id string, body gjson.Result) []object) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Content-Type", "application/json")
			for _, line := range reply(r.PathValue("id"), gjson.ParseBytes(body)) {
				_ = json.NewEncoder(w).Encode(line)
			}
		})
	}
	handle("POST /v1/chat/completions", func(_ string, body gjson.Result) []object {
		reply := object{"role": "assistant", "content": answer(body.Get("response_format.json_schema.schema"))}
		return []object{{"choices": []object{{"message": reply, "finish_reason": "stop"}}, "usage": object{"prompt_tokens": 100, "completion_tokens": 10}}}
	})
	handle("POST /api/chat", func(_ string, body gjson.Result) []object {
		return []object{{"message": object{"content": answer(body.Get("format"))}, "done": true, "prompt_eval_count": 100, "eval_count": 10}}
	})
	handle("POST /v1/messages", func(_ string, body gjson.Result) []object { return []object{message(body)} })

	var submissions sync.Map
	ended := func(id string, _ gjson.Result) []object { return []object{{"id": id, "processing_status": "ended"}} }
	handle("POST /v1/messages/batches", func(_ string, body gjson.Result) []object {
		id := fmt.Sprint("batch-", body.Get("requests.0.custom_id"))
		submissions.Store(id, body.Get("requests").Array())
		return ended(id, body)
	})
	handle("GET /v1/messages/batches/{id}", ended)
	handle("GET /v1/messages/batches/{id}/results", func(id string, _ gjson.Result) (lines []object) {
		requests, _ := submissions.Load(id)
		for _, request := range requests.([]gjson.Result) {
			lines = append(lines, object{"custom_id": request.Get("custom_id").Str, "result": object{"type": "succeeded", "message": message(request.Get("params"))}})
		}
		return lines
	})
	routes.HandleFunc("POST /v1/traces", func(http.ResponseWriter, *http.Request) {})

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := routes.Handler(r); pattern == "" || r.URL.Host != "" {
			t.Errorf("the page led to %s %s", r.Method, r.RequestURI)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func message(request gjson.Result) object {
	return object{
		"type": "message", "role": "assistant", "stop_reason": "end_turn", "usage": object{"input_tokens": 100, "output_tokens": 10},
		"content": []object{{"type": "text", "text": answer(request.Get("output_config.format.schema"))}},
	}
}

// answer fits a schema whose fields are strings, each with its first choice if it has any.
func answer(schema gjson.Result) string {
	fields := object{}
	for name, property := range schema.Get("properties").Map() {
		fields[name] = property.Get("enum.0").Str
	}
	encoded, _ := json.Marshal(fields)
	return string(encoded)
}
