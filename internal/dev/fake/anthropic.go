package fake

import (
	"cmp"
	"net/http"
	"regexp"
	"time"

	"github.com/tidwall/gjson"
)

func (s *Server) serveAnthropic() {
	const path = "/v1/messages/batches"
	s.handle("POST /v1/messages", Live, func(r *http.Request, body []byte) reply {
		if fault := anthropicFault(r, gjson.ParseBytes(body)); fault != "" {
			return s.invalid(fault)
		}
		return s.live(body, message)
	})
	s.handle("POST "+path, Create, s.createAnthropic)
	s.handle("GET "+path+"/{id}/results", Results, s.onFile(s.download))
	s.serveList(path, "after_id", describeAnthropic)
	s.serveSubmissions(path, "/cancel", describeAnthropic)
}

func anthropicFault(r *http.Request, params gjson.Result) string {
	switch version := r.Header.Get("Anthropic-Version"); {
	case version == "":
		return "anthropic-version: header is required"
	case version != "2023-06-01" && params.Get("temperature").Exists():
		return "temperature: Extra inputs are not permitted"
	}
	return ""
}

func (s *Server) createAnthropic(r *http.Request, body []byte) reply {
	lines, fault := readLines(gjson.GetBytes(body, "requests").Array(), "custom_id", "params")
	validID := regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	for _, l := range lines {
		if fault = cmp.Or(fault, anthropicFault(r, l.request)); !validID.MatchString(l.id) {
			fault = "custom_id: String should match pattern"
		}
	}
	if fault != "" || !gjson.ValidBytes(body) {
		return s.invalid(cmp.Or(fault, "The body is not JSON."))
	}
	b := &submission{lines: lines}
	if !s.take(b) {
		return s.refusal(http.StatusTooManyRequests, "", "This would exceed your limit of requests being processed.")
	}
	return ok(describeAnthropic(b))
}

func describeAnthropic(b *submission) object {
	counts := object{"processing": 0, "succeeded": b.answered, "errored": b.failed, "canceled": 0, "expired": 0}
	counts[[...]string{"processing", "processing", "expired", "canceled"}[b.state]] = len(b.lines) - b.answered - b.failed
	described := object{
		"id": b.id, "type": "message_batch", "processing_status": "in_progress", "request_counts": counts,
		"created_at": b.created, "expires_at": b.created.Add(24 * time.Hour),
		"ended_at": nil, "archived_at": nil, "cancel_initiated_at": nil, "results_url": nil,
	}
	if b.state != running {
		described["processing_status"], described["ended_at"] = "ended", b.created
	} else if b.cancelling {
		described["processing_status"] = "canceling"
	}
	return described
}

func (s *Server) writeAnthropicResults(b *submission) {
	for _, l := range b.lines {
		result := object{"type": "canceled"}
		switch {
		case l.answer != nil && l.answer.Status == 0:
			result = object{"type": "succeeded", "message": message(*l.answer)}
		case l.answer != nil:
			result = object{"type": "errored", "error": anthropicError(l.answer.Status, l.answer.Text)}
		case b.state == expired:
			result = object{"type": "expired"}
		}
		s.addResult(b.id, object{"custom_id": l.id, "result": result})
	}
}

func anthropicError(status int, message string) object {
	kind := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
		404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
	}[status]
	return object{"type": "error", "request_id": nil, "error": object{"type": cmp.Or(kind, "api_error"), "message": message}}
}

func message(a Answer) object {
	content, u := []object{{"type": "text", "text": a.Text}}, a.Usage
	if a.Calls != nil {
		content = []object{
			{"type": "thinking", "thinking": "", "signature": Signature},
			{"type": "tool_use", "id": a.Calls[0].ID, "name": a.Calls[0].Name, "input": gjson.Parse(a.Calls[0].Arguments).Value()},
		}
	}
	return object{
		"id": "msg_1", "type": "message", "role": "assistant", "content": content, "stop_reason": a.ending("end_turn", "tool_use", "max_tokens"),
		"usage": object{
			"input_tokens": u.InputTokens - u.CacheReadTokens - u.CacheWriteTokens, "output_tokens": u.OutputTokens,
			"cache_read_input_tokens": u.CacheReadTokens, "cache_creation_input_tokens": u.CacheWriteTokens,
		},
	}
}
