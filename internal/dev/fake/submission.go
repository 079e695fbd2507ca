package fake

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

type state int

const (
	running state = iota
	completed
	expired
	cancelled
	// overQueue was taken, and then failed.
	overQueue
)

type submission struct {
	id, label, input, endpoint string
	created                    time.Time
	lines                      []line
	state                      state
	looks, answered, failed    int
	cancelling, tooMany        bool
	foreign                    bool
}

type line struct {
	id      string
	request gjson.Result
	// answer is nil if the request was not run.
	answer *Answer
}

// readLines returns the requests of a submission, or what is wrong with them.
func readLines(entries []gjson.Result, idField, requestField string) (lines []line, fault string) {
	seen := map[string]bool{}
	for i, entry := range entries {
		next := line{id: entry.Get(idField).Str, request: entry.Get(requestField)}
		if !gjson.Valid(entry.Raw) || next.id == "" || seen[next.id] || !next.request.IsObject() {
			return nil, "Request " + strconv.Itoa(i+1) + " is not valid, or repeats an id."
		}
		seen[next.id], lines = true, append(lines, next)
	}
	if len(lines) == 0 {
		return nil, "There are no requests."
	}
	return lines, ""
}

func (f *file) entries() (entries []gjson.Result) {
	for text := range bytes.Lines(f.data) {
		entries = append(entries, gjson.ParseBytes(text))
	}
	return entries
}

// take stores a submission, and reports false if the queue refuses it at once.
func (s *Server) take(b *submission) bool {
	b.tooMany = s.settings.Queue > 0 && s.waiting(true)+len(b.lines) > s.settings.Queue
	if late := s.provider == "openai" || s.settings.LateQueueFull && s.provider != "anthropic"; b.tooMany && !late {
		return false
	}
	b.id, b.created = s.newID("batch_"), s.now()
	s.submissions = append(s.submissions, b)
	s.bill.Submissions++
	return true
}

// AddForeign adds a running submission of so many requests by another user of
// the account, and returns its id. It takes room in the queue and is not billed.
func (s *Server) AddForeign(requests int) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	b := &submission{id: s.newID("batch_"), input: s.newID("file-"), created: s.now(), foreign: true}
	s.files[b.input] = &file{name: "theirs.jsonl"}
	for i := range requests {
		b.lines = append(b.lines, line{id: "theirs_0_" + strconv.Itoa(i)})
	}
	s.submissions = append(s.submissions, b)
	return b.id
}

// Forget drops every submission and file, as a provider does after some weeks.
func (s *Server) Forget() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.submissions = nil
	clear(s.files)
}

func (s *Server) waiting(withForeign bool) (requests int) {
	for _, b := range s.submissions {
		if b.state == running && !b.tooMany && (withForeign || !b.foreign) {
			requests += len(b.lines)
		}
	}
	return requests
}

// look lets time pass for a submission.
func (s *Server) look(b *submission) *submission {
	switch b.looks++; {
	case b.state != running:
	case b.tooMany:
		b.state = overQueue
	case b.cancelling:
		s.end(b, cancelled, len(b.lines)/2)
	case s.settings.Hold || b.looks <= s.settings.Looks:
	case s.settings.Expire > 0 && !b.foreign && s.provider == "gemini":
		s.settings.Expire--
		s.end(b, expired, 0)
	case s.settings.Expire > 0 && !b.foreign:
		s.settings.Expire--
		s.end(b, expired, len(b.lines)/2)
	default:
		s.end(b, completed, len(b.lines))
	}
	return b
}

// end shuffles a submission's requests and runs the first of them.
func (s *Server) end(b *submission, how state, run int) {
	b.state = how
	s.random.Shuffle(len(b.lines), func(i, j int) { b.lines[i], b.lines[j] = b.lines[j], b.lines[i] })
	for i := range b.lines[:run] {
		answer := Answer{Text: "someone else's answer"}
		if !b.foreign {
			answer = s.run(b.lines[i].request, true)
		}
		if b.lines[i].answer = &answer; answer.Status == 0 {
			b.answered++
		} else {
			b.failed++
		}
	}
	switch s.provider {
	case "anthropic":
		s.writeAnthropicResults(b)
	case "gemini":
		s.writeGeminiResults(b)
	default:
		s.writeOpenAIResults(b)
	}
}

func (s *Server) addResult(fileID string, result object) {
	if s.files[fileID] == nil {
		s.files[fileID] = &file{name: fileID + ".jsonl"}
	}
	s.files[fileID].data = append(append(s.files[fileID].data, ok(result).bytes()...), '\n')
}

// onSubmission serves the submission that the path's {id} names, before any colon.
func (s *Server) onSubmission(serve func(*submission) reply) handler {
	return func(r *http.Request, _ []byte) reply {
		id, _, _ := strings.Cut(r.PathValue("id"), ":")
		if at := slices.IndexFunc(s.submissions, func(b *submission) bool { return b.id == id }); at >= 0 {
			return serve(s.submissions[at])
		}
		return s.notFound()
	}
}

// serveSubmissions serves polling and cancelling.
func (s *Server) serveSubmissions(path, cancelSuffix string, describe func(*submission) object) {
	s.handle("GET "+path+"/{id}", Poll, s.onSubmission(func(b *submission) reply { return ok(describe(s.look(b))) }))
	s.handle("POST "+path+"/{id}"+cancelSuffix, Cancel, s.onSubmission(func(b *submission) reply {
		if b.state != running {
			return s.invalid("The batch has ended.")
		}
		b.cancelling = true
		return ok(describe(b))
	}))
}

// page describes submissions, newest first, from the one after the id given. next is "" on the last page.
func (s *Server) page(after string, describe func(*submission) object) (entries []object, next string) {
	entries = []object{}
	at := len(s.submissions)
	if after != "" {
		at = slices.IndexFunc(s.submissions, func(b *submission) bool { return b.id == after })
	}
	for at--; at >= 0; at-- {
		if entries = append(entries, describe(s.look(s.submissions[at]))); len(entries) >= s.settings.PageSize && at > 0 {
			return entries, s.submissions[at].id
		}
	}
	return entries, ""
}

// serveList serves the list of OpenAI or Anthropic.
func (s *Server) serveList(path, cursor string, describe func(*submission) object) {
	s.handle("GET "+path, List, func(r *http.Request, _ []byte) reply {
		entries, next := s.page(r.URL.Query().Get(cursor), describe)
		page := object{"data": entries, "has_more": next != "", "first_id": nil, "last_id": nil}
		if len(entries) > 0 {
			page["first_id"], page["last_id"] = entries[0]["id"], entries[len(entries)-1]["id"]
		}
		return ok(page)
	})
}
