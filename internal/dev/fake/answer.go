package fake

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/model"
)

// Request is a call as the provider read it.
type Request struct {
	// Result is the body, in the provider's own format.
	gjson.Result
	// Prompt is the text of the first message from the user, and Results are those of tools in Chat Completions.
	Prompt  string
	Results []string
	// Turns counts the messages, without the system's: 1 for a first call.
	Turns   int
	Batched bool
	// Key and HTTP are set by Chat.
	Key  string
	HTTP *http.Request
}

// Answer is what the model does with a Request.
type Answer struct {
	Text string
	// Calls come with signed reasoning. Only Chat Completions gives more than the first.
	Calls     []model.ToolCall
	Truncated bool
	// Usage defaults to a token for each 4 bytes of the request, and of the text, and one more.
	// Gemini has no cache writes.
	Usage model.Usage
	// Reasoning is how many of the output tokens were thought. Gemini counts them apart.
	Reasoning int64
	// Status, if set, refuses the request with this HTTP status and Text as the message.
	Status int
	// Body, if set, is sent as it is.
	Body   string
	Header http.Header
	// These are only for Chat.
	Refusal                   string
	Filtered, NoUsage, HangUp bool
}

// Signature is on the reasoning that comes with a tool call.
const Signature = "c2lnbmVkIHRob3VnaHQ="

// Charge is a request that was answered.
type Charge struct {
	Prompt  string
	Batched bool
	Usage   model.Usage
}

// Bill is the provider's own account. It leaves out what AddForeign added.
type Bill struct {
	Charges []Charge
	// Submissions counts those that were taken, and Waiting the requests in those that have not ended.
	Submissions, Waiting int
	// Uploads counts the uploaded files that are still stored.
	Uploads int
}

// Bill returns the account so far.
func (s *Server) Bill() Bill {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	bill := s.bill
	bill.Charges, bill.Waiting = slices.Clone(bill.Charges), s.waiting(false)
	for _, f := range s.files {
		if f.uploaded {
			bill.Uploads++
		}
	}
	return bill
}

// Cost prices the charges at live rates, and at half of them where they were batched.
func (b Bill) Cost(live *price.Rates) (total price.USD) {
	for _, charge := range b.Charges {
		if charge.Batched {
			total += live.Batch().Cost(charge.Usage)
		} else {
			total += live.Cost(charge.Usage)
		}
	}
	return total
}

// run answers a request and bills it.
func (s *Server) run(body gjson.Result, batched bool) Answer {
	request := readRequest(body)
	request.Batched = batched
	answer := s.answer(request).withUsage(request)
	if answer.Status == 0 {
		s.bill.Charges = append(s.bill.Charges, Charge{request.Prompt, batched, answer.Usage})
	}
	return answer
}

func readRequest(body gjson.Result) Request {
	request := Request{Result: body}
	for _, message := range body.Get("[messages,input,contents].0").Array() {
		role := message.Get("role").Str
		if role == "system" || message.Get("type").Str == "reasoning" {
			continue
		}
		if request.Turns++; request.Turns == 1 {
			request.Prompt = textOf(message.Get("[content,parts].0"))
		} else if role == "tool" {
			request.Results = append(request.Results, message.Get("content").Str)
		}
	}
	return request
}

func (a Answer) withUsage(request Request) Answer {
	a.Usage = cmp.Or(a.Usage, model.Usage{InputTokens: int64(len(request.Raw)/4 + 1), OutputTokens: int64(len(a.Text)/4 + 1)})
	return a
}

func textOf(content gjson.Result) string {
	var text strings.Builder
	for _, part := range content.Array() {
		text.WriteString(cmp.Or(part.Str, part.Get("text").Str))
	}
	return text.String()
}

// live answers one request at once.
func (s *Server) live(body []byte, write func(Answer) object) reply {
	if !gjson.ValidBytes(body) {
		return s.invalid("The body is not JSON.")
	}
	return s.written(s.run(gjson.ParseBytes(body), false), write)
}

func (s *Server) written(answer Answer, write func(Answer) object) (out reply) {
	switch {
	case answer.Body != "":
		out = reply{status: cmp.Or(answer.Status, http.StatusOK), body: []byte(answer.Body)}
	case answer.Status != 0:
		out = s.refusal(answer.Status, "", answer.Text)
	default:
		out = ok(write(answer))
	}
	out.header = answer.Header
	return out
}

// ending picks the provider's word for how an answer ended.
func (a Answer) ending(done, called, truncated string) string {
	switch {
	case a.Truncated:
		return truncated
	case a.Calls != nil:
		return called
	}
	return done
}
