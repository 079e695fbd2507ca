package simulation

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/tranche/tranche/model"
)

// fate is what the provider does with a call.
type fate string

const (
	answered   fate = "answered"
	unreported fate = "answered with no usage"
	cutOff     fate = "cut off by a low cap"

	// Faults of the row's own.
	garbled   fate = "not JSON"
	misfit    fate = "off the schema"
	truncated fate = "truncated"
	refused   fate = "refused"
	filtered  fate = "filtered"
	tooLarge  fate = "too large"
	rejected  fate = "rejected"
	hang      fate = "never answered"
	overLimit fate = "over a minute's tokens"
	dropped   fate = "connection dropped"
	hiccup    fate = "500 once"

	// Faults that one row always meets.
	rowError     fate = "500 for this row alone"
	rowFirewall  fate = "403 for this row alone"
	rowRefused   fate = "400 for this row alone"
	rowThrottled fate = "429 for this row alone"

	// Faults that every row would meet.
	shed          fate = "529 for four calls in five"
	noFiles       fate = "too many open files"
	loginPage     fate = "outage, a login page"
	suspended     fate = "400 in unknown words"
	throttled     fate = "429"
	throttledFor  fate = "429 with retry-after"
	unreachable   fate = "outage, unreachable"
	overloaded    fate = "outage, 503"
	failing       fate = "outage, 500"
	dropping      fate = "outage, connections dropped"
	badKey        fate = "bad key"
	noQuota       fate = "empty account"
	misconfigured fate = "unknown model"
)

func (f fate) fault() *model.Error {
	fault := func(class model.Fault, status int) *model.Error {
		return &model.Error{Fault: class, Status: status, Message: string(f)}
	}
	switch f {
	case tooLarge:
		return fault(model.TooLarge, http.StatusRequestEntityTooLarge)
	case overLimit:
		refusal := fault(model.TooLarge, http.StatusTooManyRequests)
		refusal.Limits.Tokens = model.RateLimit{PerMinute: 10_000_000, Remaining: 10_000_000}
		return refusal
	case rowFirewall:
		return fault(model.Unauthorized, http.StatusForbidden)
	case rowRefused:
		return fault(model.Misconfigured, http.StatusBadRequest)
	case shed:
		return fault(model.Transient, 529)
	case loginPage:
		return &model.Error{Fault: model.Transient, Status: http.StatusOK, Message: string(f), MaybeBilled: true}
	case rejected, suspended:
		return fault(model.Rejected, http.StatusBadRequest)
	case rowError, hiccup, failing:
		return fault(model.Transient, http.StatusInternalServerError)
	case hang, dropped, dropping:
		return &model.Error{Fault: model.Transient, Message: string(f), MaybeBilled: true}
	case throttled:
		return fault(model.Throttled, http.StatusTooManyRequests)
	case throttledFor, rowThrottled:
		slow := fault(model.Throttled, http.StatusTooManyRequests)
		slow.Limits.RetryAfter = 300 * time.Millisecond
		return slow
	case unreachable, noFiles:
		return fault(model.Unreachable, 0)
	case overloaded:
		return fault(model.Transient, http.StatusServiceUnavailable)
	case badKey:
		return fault(model.Unauthorized, http.StatusUnauthorized)
	case noQuota:
		return fault(model.NoQuota, http.StatusPaymentRequired)
	case misconfigured:
		return fault(model.Misconfigured, http.StatusNotFound)
	}
	return nil
}

// reply settles the call's bill. Every text in it names its call, so that none can pass for another.
func (p *provider) reply(c *call, request *model.Request, d dice) (*model.Response, *model.Error) {
	switch {
	case p.job.settings.MaxOutputTokens == nil:
		c.bill.output = min(c.bill.output, p.replyLength(c))
	case !p.job.dear:
		c.bill.output = 1 + d.Int64N(c.bill.output)
	}
	if fault := c.fate.fault(); fault != nil {
		if !fault.MaybeBilled {
			c.bill = bill{}
		}
		return nil, fault
	}
	response := &model.Response{Stop: model.Done, Usage: &model.Usage{InputTokens: c.bill.input, OutputTokens: c.bill.output}}
	if c.fate == unreported {
		response.Usage = nil
	}
	if c.row == probeRow {
		response.Message.Text = "Hello."
		return response, nil
	}
	text := ""
	if c.parts != nil {
		response.Message.Text = p.answerPack(c, d)
	} else {
		text, response.Message.Text = p.answer(c, d)
	}
	switch c.fate {
	case garbled:
		response.Message.Text = "Certainly! " + text
	case truncated, cutOff:
		response.Stop = model.Truncated
	case refused:
		response.Stop = model.Refused
	case filtered:
		response.Stop = model.Filtered
	case answered, unreported:
		if tool := p.nextTool(c, request); tool != nil {
			response.Message, response.Stop = model.Message{ToolCalls: []model.ToolCall{*tool}}, model.ToolUse
		} else {
			c.answer = text
		}
	}
	return response, nil
}

// answer repeats the row's text, which then goes through later prompts and the export.
func (p *provider) answer(c *call, d dice) (text, encoded string) {
	text = fmt.Sprintf("%s call %d", p.job.texts[c.row-1], c.serial)
	if p.job.shape == agreeing {
		text = p.job.label(c.row)
	}
	fields := map[string]any{c.step: text}
	if c.step == "review" {
		c.approved = d.chance(75)
		fields["approved"] = c.approved
	}
	if c.fate == misfit {
		fields[c.step] = c.serial
	}
	data, _ := json.Marshal(fields)
	return text, string(data)
}

// nextTool has an agent remember its row under a key that all rows use, and recall it.
func (p *provider) nextTool(c *call, request *model.Request) *model.ToolCall {
	var results []model.ToolResult
	for _, m := range request.Messages {
		results = append(results, m.ToolResults...)
	}
	id, note := fmt.Sprint("call_", c.serial), fmt.Sprint("row ", c.row)
	switch {
	case len(request.Tools) == 0:
	case len(results) == 0:
		return &model.ToolCall{ID: id, Name: "remember", Arguments: fmt.Sprintf(`{"key":"mine","value":%q}`, note)}
	case len(results) == 1:
		return &model.ToolCall{ID: id, Name: "recall", Arguments: `{"key":"mine"}`}
	case results[1].Text != note && !results[1].IsError:
		p.broke(noRowLost, "row %d recalled %q", c.row, results[1].Text)
	}
	return nil
}
