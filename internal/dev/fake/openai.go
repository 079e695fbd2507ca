package fake

import (
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

const queueMessage = "Enqueued token limit reached. Please try again once some batches have been completed."

func (s *Server) serveOpenAI(root string) {
	chat := func(_ *http.Request, body []byte) reply { return s.liveOpenAI(body, chatCompletion) }
	s.handle("POST "+root+"/chat/completions", Live, chat)
	s.handle("POST "+root+"/deployments/{name}/chat/completions", Live, chat)
	s.handle("POST "+root+"/responses", Live, func(_ *http.Request, body []byte) reply { return s.liveOpenAI(body, response) })
	s.handle("POST "+root+"/files", Upload, s.uploadOpenAI)
	s.handle("GET "+root+"/files/{id}", File, s.onFile(func(id string, f *file) reply {
		f.checked = true
		return ok(f.describe(id))
	}))
	s.handle("DELETE "+root+"/files/{id}", File, s.onFile(s.delete))
	s.handle("GET "+root+"/files/{id}/content", Results, s.onFile(s.download))
	s.handle("POST "+root+"/batches", Create, s.createOpenAI)
	s.serveList(root+"/batches", "after", s.describeOpenAI)
	s.serveSubmissions(root+"/batches", "/cancel", s.describeOpenAI)
}

// liveOpenAI takes an Azure deployment whose name ends in "-batch" to be one for batches alone.
func (s *Server) liveOpenAI(body []byte, write func(Answer) object) reply {
	if s.provider == "azure" && strings.HasSuffix(gjson.GetBytes(body, "model").Str, "-batch") {
		return s.refusal(http.StatusBadRequest, "OperationNotSupported", "This operation does not work with a batch deployment.")
	}
	return s.live(body, write)
}

func (f *file) describe(id string) object {
	status := "pending"
	if f.checked {
		status = "processed"
	}
	return object{"id": id, "object": "file", "purpose": "batch", "filename": f.name, "bytes": len(f.data), "status": status}
}

func (s *Server) uploadOpenAI(r *http.Request, _ []byte) reply {
	part, header, err := r.FormFile("file")
	if err != nil || r.FormValue("purpose") != "batch" || !strings.HasSuffix(header.Filename, ".jsonl") {
		return s.invalid("A .jsonl file with the purpose batch is needed.")
	}
	defer part.Close()
	data, err := io.ReadAll(part)
	if err != nil {
		return s.invalid(err.Error())
	}
	id := s.newID("file-")
	s.files[id] = &file{name: header.Filename, data: data, uploaded: true, checked: s.provider != "azure"}
	return ok(s.files[id].describe(id))
}

func (s *Server) createOpenAI(_ *http.Request, body []byte) reply {
	request := gjson.ParseBytes(body)
	b := &submission{input: request.Get("input_file_id").Str, label: request.Get("metadata").Raw}
	input := s.files[b.input]
	if input == nil || !input.checked || request.Get("completion_window").Str != "24h" {
		return s.invalid("A processed file and a window of 24h are needed.")
	}
	entries := input.entries()
	var fault string
	if b.lines, fault = readLines(entries, "custom_id", "body"); fault != "" {
		return s.invalid(fault)
	}
	b.endpoint = request.Get("endpoint").Str
	if s.provider == "azure" {
		b.endpoint = entries[0].Get("url").Str
	}
	for _, entry := range entries {
		if entry.Get("method").Str != http.MethodPost || entry.Get("url").Str != b.endpoint {
			return s.invalid("A line does not post to the batch's endpoint.")
		}
	}
	if !s.take(b) {
		return s.refusal(http.StatusBadRequest, "token_limit_exceeded", queueMessage)
	}
	return ok(s.describeOpenAI(b))
}

func (s *Server) describeOpenAI(b *submission) object {
	described := object{
		"id": b.id, "object": "batch", "endpoint": b.endpoint, "input_file_id": b.input, "completion_window": "24h", "created_at": b.created.Unix(),
		"status":         [...]string{"in_progress", "completed", "expired", "cancelled", "failed"}[b.state],
		"request_counts": object{"total": len(b.lines), "completed": b.answered, "failed": b.failed},
		"output_file_id": nil, "error_file_id": nil, "metadata": nil,
	}
	if b.label != "" && !s.settings.NoLabels {
		described["metadata"] = gjson.Parse(b.label).Value()
	}
	for _, kind := range []string{"output", "error"} {
		if id := kind + "-" + b.id; s.files[id] != nil {
			described[kind+"_file_id"] = id
		}
	}
	if b.state == overQueue {
		described["errors"] = object{"object": "list", "data": []object{{"code": "token_limit_exceeded", "message": queueMessage}}}
	}
	return described
}

func (s *Server) writeOpenAIResults(b *submission) {
	write := chatCompletion
	if strings.HasSuffix(b.endpoint, "/responses") {
		write = response
	}
	if s.provider == "azure" {
		s.files["error-"+b.id] = &file{} // Azure gives one even when it is empty.
	}
	for _, l := range b.lines {
		kind, result := "error-", object{"id": s.newID("batch_req_"), "custom_id": l.id, "response": nil, "error": nil}
		switch {
		case l.answer != nil:
			out := s.written(*l.answer, write)
			result["response"] = object{"status_code": out.status, "body": out.body}
			if out.status == http.StatusOK {
				kind = "output-"
			}
		case b.state == expired:
			result["error"] = object{"code": "batch_expired", "message": "The window ended first."}
		default:
			result["error"] = object{"code": "batch_cancelled", "message": "The batch was cancelled first."}
		}
		s.addResult(kind+b.id, result)
	}
}

func openAIUsage(a Answer, input, output string) object {
	u := a.Usage
	return object{
		input: u.InputTokens, output: u.OutputTokens, "total_tokens": u.InputTokens + u.OutputTokens,
		input + "_details":  object{"cached_tokens": u.CacheReadTokens, "cache_write_tokens": u.CacheWriteTokens},
		output + "_details": object{"reasoning_tokens": a.Reasoning},
	}
}

func chatCompletion(a Answer) object {
	message := object{"role": "assistant", "content": a.Text, "refusal": nil}
	var calls []object
	for _, call := range a.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
		message["tool_calls"], message["reasoning_content"] = calls, Signature
	}
	if a.Refusal != "" {
		message["content"], message["refusal"] = nil, a.Refusal
	}
	choice := object{"index": 0, "message": message, "finish_reason": a.ending("stop", "tool_calls", "length")}
	if a.Filtered {
		choice["finish_reason"] = "content_filter"
	}
	written := object{"id": "chatcmpl-1", "object": "chat.completion", "choices": []object{choice}}
	if !a.NoUsage {
		written["usage"] = openAIUsage(a, "prompt_tokens", "completion_tokens")
	}
	return written
}

func response(a Answer) object {
	output := []object{{"type": "message", "id": "msg_1", "role": "assistant", "content": []object{{"type": "output_text", "text": a.Text}}}}
	if a.Calls != nil {
		output = []object{
			{"type": "reasoning", "id": "rs_1", "summary": []object{}, "encrypted_content": Signature},
			{"type": "function_call", "call_id": a.Calls[0].ID, "name": a.Calls[0].Name, "arguments": a.Calls[0].Arguments},
		}
	}
	written := object{
		"id": "resp_1", "object": "response", "status": a.ending("completed", "completed", "incomplete"), "error": nil,
		"output": output, "usage": openAIUsage(a, "input_tokens", "output_tokens"),
	}
	if a.Truncated {
		written["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	return written
}
