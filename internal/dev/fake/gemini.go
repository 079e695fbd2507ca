package fake

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

func (s *Server) serveGemini() {
	s.mux.HandleFunc("POST /v1beta/models/{call}", func(w http.ResponseWriter, r *http.Request) {
		switch _, method, _ := strings.Cut(r.PathValue("call"), ":"); method {
		case "generateContent":
			s.serve(w, r, Live, func(_ *http.Request, body []byte) reply { return s.live(body, content) })
		case "batchGenerateContent":
			s.serve(w, r, Create, s.createGemini)
		default:
			http.NotFound(w, r)
		}
	})
	s.handle("POST /upload/v1beta/files", Upload, s.uploadGemini)
	s.handle("DELETE /v1beta/files/{id}", File, s.onFile(s.delete))
	s.handle("GET /download/v1beta/files/{id}", Results, s.onFile(s.download))
	s.handle("GET /v1beta/batches", List, func(r *http.Request, _ []byte) reply {
		entries, next := s.page(r.URL.Query().Get("pageToken"), s.describeGemini)
		// Google leaves out what is empty.
		page := object{}
		if len(entries) > 0 {
			page["operations"] = entries
		}
		if next != "" {
			page["nextPageToken"] = next
		}
		return ok(page)
	})
	s.serveSubmissions("/v1beta/batches", "", s.describeGemini)
}

// uploadGemini serves both calls of a resumable upload. The first names the second's address and size.
func (s *Server) uploadGemini(r *http.Request, body []byte) reply {
	switch query := r.URL.Query(); r.Header.Get("X-Goog-Upload-Command") {
	case "start":
		to := s.URL + r.URL.Path + "?upload_id=" + s.newID("file-") + "&size=" + r.Header.Get("X-Goog-Upload-Header-Content-Length")
		return reply{http.StatusOK, []byte{}, http.Header{"X-Goog-Upload-Url": {to}, "X-Goog-Upload-Status": {"active"}}}
	case "upload, finalize":
		if id := query.Get("upload_id"); id != "" && query.Get("size") == strconv.Itoa(len(body)) {
			s.files[id] = &file{data: body, uploaded: true}
			return reply{http.StatusOK, object{"file": object{"name": "files/" + id, "state": "ACTIVE"}}, http.Header{"X-Goog-Upload-Status": {"final"}}}
		}
	}
	return s.invalid("The upload does not follow the protocol.")
}

func (s *Server) createGemini(_ *http.Request, body []byte) reply {
	request := gjson.GetBytes(body, "batch")
	b := &submission{label: request.Get("displayName").Str, input: strings.TrimPrefix(request.Get("inputConfig.fileName").Str, "files/")}
	if s.files[b.input] == nil || b.label == "" {
		return s.invalid("A file and a display name are needed.")
	}
	var fault string
	if b.lines, fault = readLines(s.files[b.input].entries(), "key", "request"); fault != "" {
		return s.invalid(fault)
	}
	if !s.take(b) {
		return s.refusal(http.StatusTooManyRequests, "", "You exceeded your current quota.")
	}
	return ok(s.describeGemini(b))
}

func (s *Server) describeGemini(b *submission) object {
	details := object{
		"name": "batches/" + b.id, "displayName": b.label, "createTime": b.created, "inputConfig": object{"fileName": "files/" + b.input},
		"state": "BATCH_STATE_" + [...]string{"RUNNING", "SUCCEEDED", "EXPIRED", "CANCELLED", "FAILED"}[b.state],
		"batchStats": object{
			"requestCount": strconv.Itoa(len(b.lines)), "successfulRequestCount": strconv.Itoa(b.answered), "failedRequestCount": strconv.Itoa(b.failed),
		},
	}
	operation := object{"name": "batches/" + b.id, "metadata": details, "done": b.state != running}
	if s.files[b.id] != nil {
		details["output"] = object{"responsesFile": "files/" + b.id}
	}
	if b.state == overQueue {
		operation["error"] = rpcError(http.StatusTooManyRequests, "Resource has been exhausted.")
	}
	return operation
}

// writeGeminiResults says nothing of requests that were not run.
func (s *Server) writeGeminiResults(b *submission) {
	for _, l := range b.lines {
		if l.answer != nil && l.answer.Status == 0 {
			s.addResult(b.id, object{"key": l.id, "response": content(*l.answer)})
		} else if l.answer != nil {
			s.addResult(b.id, object{"key": l.id, "error": rpcError(l.answer.Status, l.answer.Text)})
		}
	}
}

func rpcCode(status int) (int, string) {
	switch status {
	case http.StatusBadRequest:
		return 3, "INVALID_ARGUMENT"
	case http.StatusUnauthorized:
		return 16, "UNAUTHENTICATED"
	case http.StatusForbidden:
		return 7, "PERMISSION_DENIED"
	case http.StatusNotFound:
		return 5, "NOT_FOUND"
	case http.StatusTooManyRequests:
		return 8, "RESOURCE_EXHAUSTED"
	}
	return 13, "INTERNAL"
}

func rpcError(status int, message string) object {
	code, _ := rpcCode(status)
	return object{"code": code, "message": message}
}

func content(a Answer) object {
	part := object{"text": a.Text}
	if a.Calls != nil {
		part = object{"functionCall": object{"name": a.Calls[0].Name, "args": gjson.Parse(a.Calls[0].Arguments).Value()}, "thoughtSignature": Signature}
	}
	return object{
		"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": a.ending("STOP", "STOP", "MAX_TOKENS")}},
		"usageMetadata": object{
			"promptTokenCount": a.Usage.InputTokens, "cachedContentTokenCount": a.Usage.CacheReadTokens,
			"candidatesTokenCount": a.Usage.OutputTokens - a.Reasoning, "thoughtsTokenCount": a.Reasoning,
		},
	}
}
