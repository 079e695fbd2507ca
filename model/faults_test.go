package model_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/model"
)

func openAIError(status int, code, param, message string) reply {
	return reply{status: status, body: fmt.Sprintf(`{"error":{"type":"error","code":%q,"param":%q,"message":%q}}`, code, param, message)}
}

func anthropicError(status int, kind, code, message string) reply {
	return reply{status: status, body: fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%q,"details":{"error_code":%q}}}`, kind, message, code)}
}

func bedrockError(status int, kind, message string) reply {
	return reply{status: status, header: map[string]string{"X-Amzn-Errortype": kind + "Exception"}, body: fmt.Sprintf(`{"message":%q}`, message)}
}

func geminiError(status int, name, message, detail string) reply {
	return reply{status: status, body: fmt.Sprintf(`{"error":{"code":%d,"status":%q,"message":%q,"details":[%s]}}`, status, name, message, detail)}
}

func routerError(status int, message, metadata string) reply {
	return reply{status: status, body: fmt.Sprintf(`{"error":{"code":%d,"message":%q,"metadata":{%s}}}`, status, message, metadata)}
}

type faults = map[model.Fault][]reply

func openAIFaults() faults {
	table := faults{
		model.Throttled: {
			openAIError(429, "rate_limit_exceeded", "", "Rate limit reached. Add a payment method to raise it."), openAIError(429, "slow_down", "", "Slow down."),
			openAIError(0, "rate_limit_exceeded", "", "Inside a 200."),
		},
		model.Transient: {openAIError(500, "", "", "Sorry."), openAIError(503, "server_is_overloaded", "", "Busy."), {status: 408}, {status: 409}, openAIError(0, "server_error", "", "Inside a 200.")},
		model.TooLarge: {
			openAIError(0, "context_length_exceeded", "", "Inside a 200."),
			openAIError(400, "context_length_exceeded", "messages", "Too much."),
			openAIError(429, "rate_limit_exceeded", "", "Request too large for the model on tokens per min."),
			{status: 400, body: `{"object":"error","message":"This model's maximum context length is 4096 tokens.","code":400}`},
			openAIError(400, "invalid_parameter_error", "", "InvalidParameter: Range of input length should be [1, 30720]"),
			openAIError(400, "", "max_tokens", "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8193. Given: 9000 `inputs` tokens"),
			openAIError(400, "", "", "This model's maximum prompt length is 131072 but the request contains 150000 tokens."),
		},
		model.Blocked:  {openAIError(400, "content_filter", "prompt", "The response was filtered."), openAIError(400, "invalid_prompt", "", "Flagged.")},
		model.Rejected: {openAIError(400, "invalid_image_format", "", "That is no image."), openAIError(400, "", "", "Something is odd.")},
		model.Unauthorized: {
			openAIError(401, "invalid_api_key", "", "Wrong key."), openAIError(403, "unsupported_country_region_territory", "", "Not here."),
			openAIError(400, "organization_restricted", "", "Organization has been restricted."),
		},
		model.Misconfigured: {
			openAIError(404, "model_not_found", "", "No such model."), openAIError(404, "DeploymentNotFound", "", "No such deployment."),
			openAIError(400, "", "response_format", "Invalid schema."), openAIError(400, "unsupported_value", "temperature", "Only 1."),
			openAIError(400, "", "", "System role not supported"),
		},
		model.NoQuota: {
			{status: 429, body: `{"error":{"type":"insufficient_quota","code":null,"message":"Pay."}}`}, openAIError(402, "", "", "Insufficient Balance"),
			{status: 400, body: `{"error":{"type":"budget_exceeded","code":"400","message":"Budget has been exceeded!"}}`},
		},
	}
	for code := range strings.FieldsSeq(`insufficient_quota credit_balance_exhausted organization_spend_limit_exceeded
		project_spend_limit_exceeded organization_usage_limit_exceeded billing_hard_limit_reached`) {
		table[model.NoQuota] = append(table[model.NoQuota], openAIError(429, code, "", "Stopped."))
	}
	return table
}

func routerFaults() faults {
	table := faults{
		model.Throttled:    {routerError(429, "Busy.", ""), routerError(402, "This request would exceed your available credits.", `"reason":"in_flight_budget_exhausted"`)},
		model.Transient:    {routerError(408, "Slow.", ""), routerError(502, "Down.", ""), routerError(503, "No provider.", "")},
		model.TooLarge:     {routerError(413, "Big.", ""), routerError(400, "Provider returned error", `"error_type":"context_length_exceeded"`)},
		model.Rejected:     {routerError(400, "Odd.", ""), routerError(422, "Odd.", "")},
		model.Blocked:      {routerError(403, "Not allowed.", `"reasons":["violence"]`)},
		model.Unauthorized: {routerError(401, "No key.", "")},
		model.NoQuota:      {routerError(402, "Add credits.", ""), routerError(429, "Rate limit exceeded: free-models-per-day.", "")},
	}
	// Each can also come inside a 200.
	for class, replies := range table {
		for _, out := range replies {
			table[class] = append(table[class], reply{body: out.body})
		}
	}
	return table
}

func anthropicFaults() faults {
	const invalid, limited = "invalid_request_error", "rate_limit_error"
	return faults{
		model.Throttled: {anthropicError(429, limited, "", "Too fast."), anthropicError(429, limited, "ramp_limit_exceeded", "Too sudden.")},
		model.Transient: {
			anthropicError(529, "overloaded_error", "", "Overloaded"), anthropicError(500, "api_error", "", "Sorry."),
			anthropicError(504, "timeout_error", "", "Slow."), anthropicError(500, "timeout_error", "", "Slow."), {status: 408}, {status: 409}, {status: 503},
		},
		model.TooLarge: {
			anthropicError(400, invalid, "", "prompt is too long: 250000 tokens > 200000 maximum"),
			anthropicError(400, invalid, "image_dimensions_too_large", "Wide."), anthropicError(413, "request_too_large", "", "Big."),
		},
		model.Rejected: {anthropicError(400, invalid, "", "messages.0.content.0.pdf: the PDF is not valid")},
		model.Unauthorized: {
			anthropicError(401, "authentication_error", "", "invalid x-api-key"), anthropicError(403, "permission_error", "", "No."),
			anthropicError(400, invalid, "organization_on_hold", "Held."),
		},
		model.NoQuota: {
			anthropicError(402, "billing_error", "", "Pay."), anthropicError(429, limited, "enforced_spend_limit_reached", "Stopped."),
			anthropicError(429, limited, "contract_spend_limit_reached", "Stopped."),
			anthropicError(400, invalid, "", "You have reached your specified API usage limits."), anthropicError(400, invalid, "", "Your credit balance is too low."),
		},
		model.Misconfigured: {anthropicError(404, "not_found_error", "", "model: nope"), anthropicError(400, invalid, "", "output_config.format.schema: too complex")},
	}
}

func bedrockFaults() faults {
	return faults{
		model.Throttled: {bedrockError(429, "Throttling", "Too many tokens, please wait before trying again.")},
		model.Transient: {
			bedrockError(429, "ModelNotReady", "Wait."), bedrockError(408, "ModelTimeout", "Slow."),
			bedrockError(500, "InternalServer", "Sorry."), bedrockError(503, "ServiceUnavailable", "Down."),
		},
		model.TooLarge: {
			bedrockError(400, "Validation", "Input is too long for requested model."),
			bedrockError(400, "Validation", "input length and `max_tokens` exceed context limit: 196395 + 64000 > 204698"),
		},
		model.Rejected:     {bedrockError(400, "Validation", "Could not process the document."), bedrockError(424, "ModelError", "Failed.")},
		model.Unauthorized: {bedrockError(403, "AccessDenied", "No."), bedrockError(403, "ExpiredToken", "Old.")},
		model.NoQuota:      {bedrockError(400, "ServiceQuotaExceeded", "Over."), bedrockError(429, "Throttling", "Too many tokens per day, please wait before trying again.")},
		model.Misconfigured: {
			bedrockError(404, "ResourceNotFound", "Gone."), bedrockError(400, "Validation", "The provided model identifier is invalid."),
			bedrockError(400, "Validation", "The maximum tokens you requested exceeds the model limit of 4096."),
		},
	}
}

func geminiFaults() faults {
	const exhausted, invalid, quota = "RESOURCE_EXHAUSTED", "INVALID_ARGUMENT", "You exceeded your current quota, please check your plan and billing details."
	return faults{
		model.Throttled: {geminiError(429, exhausted, quota, `{"violations":[{"quotaId":"GenerateRequestsPerMinutePerProjectPerModel"}]}`)},
		model.Transient: {{status: 408}, geminiError(500, "INTERNAL", "Sorry.", ""), geminiError(503, "UNAVAILABLE", "Busy.", ""), geminiError(504, "DEADLINE_EXCEEDED", "Slow.", "")},
		model.TooLarge:  {geminiError(400, invalid, "The input token count exceeds the maximum number of tokens allowed (1048576).", "")},
		model.Rejected:  {geminiError(400, invalid, "The document has no pages.", "")},
		model.Blocked:   {{body: `{"promptFeedback":{"blockReason":"PROHIBITED_CONTENT"}}`}},
		model.NoQuota: {
			{status: 402}, geminiError(429, exhausted, quota, `{"violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel"}]}`),
			geminiError(429, exhausted, "Your prepayment credits are depleted.", ""),
		},
		model.Unauthorized: {geminiError(403, "PERMISSION_DENIED", "No.", ""), geminiError(400, invalid, "Bad.", `{"reason":"API_KEY_INVALID"}`)},
		model.Misconfigured: {
			geminiError(404, "NOT_FOUND", "No such model.", ""), geminiError(400, "FAILED_PRECONDITION", "User location is not supported.", ""),
			geminiError(400, invalid, "Budget 0 is invalid. This model only works in thinking mode.", ""),
			geminiError(400, invalid, "The thinking budget 1 is invalid.", ""), geminiError(400, invalid, "JSON mode is not enabled for models/gemma-3-27b-it", ""),
		},
	}
}

func TestFaultClasses(t *testing.T) {
	tables := map[*format][]faults{
		chatFormat: {openAIFaults(), routerFaults()}, responsesFormat: {openAIFaults(), routerFaults()},
		ollamaFormat: {{
			model.Transient:     {{status: 503, body: `{"error":"server busy, please try again.  maximum pending requests exceeded"}`}},
			model.Misconfigured: {{status: 404, body: `{"error":"model 'x' not found"}`}, {status: 400, body: `{"error":"tiny does not support tools"}`}},
		}},
		messagesFormat: {anthropicFaults()}, geminiFormat: {geminiFaults()}, converseFormat: {bedrockFaults()},
	}
	everyAdapter(t, func(r rig) {
		for _, table := range tables[r.format] {
			for want, replies := range table {
				for _, out := range replies {
					fault := r.refused(out)
					if fault.Fault != want || fault.Message == "" || fault.MaybeBilled != (out.status == 0 && want == model.Transient || out.status == 504) {
						r.Errorf("%d %v %s gave %s (%v), want %s", out.status, out.header, out.body, fault.Fault, fault.MaybeBilled, want)
					}
				}
			}
		}
	})
}

// verdict is what becomes of a row that meets a reply.
func verdict(response *model.Response, err error, wanted *schema.Schema) (string, []byte) {
	if fault, ok := errors.AsType[*model.Error](err); ok {
		switch fault.Fault {
		case model.Throttled, model.Transient, model.Unreachable:
			return "retry", nil
		case model.TooLarge, model.Blocked, model.Rejected:
			return "fail_row", nil
		}
		return "halt", nil
	}
	if answer, mismatch := wanted.Check(response.Message.Text); response.Stop == model.Done && mismatch == nil {
		return "accept", answer
	}
	return "fail_row", nil
}

func TestRecordedReplies(t *testing.T) {
	var cases []struct {
		Name, Body, Expect string
		Status             int
		Headers            map[string]string
		Output             map[string]string
	}
	if err := json.Unmarshal(must(os.ReadFile(testenv.Data(t, "cases/replies.json")))(t), &cases); err != nil || len(cases) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	waits := map[string]time.Duration{
		"retry_after_seconds": time.Second, "retry_after_http_date": 2 * time.Second, "retry_after_ms": 250 * time.Millisecond,
		"per_minute_quota_worded_like_billing": time.Second,
	}
	wanted := must(schema.Compile(must(schema.Expand("label"))(t)))(t)
	everyAdapter(t, func(r rig) {
		for _, c := range cases {
			// The successes are Chat Completions. Any adapter can meet the refusals, from a gateway,
			// though Ollama's first tries a longer context or its other API.
			if c.Status == 200 && r.format != chatFormat || r.format == ollamaFormat && (c.Status == 404 || c.Expect == "fail_row") {
				continue
			}
			response, _, err := r.call(ask("hi"), reply{status: c.Status, header: c.Headers, body: c.Body})
			got, answer := verdict(response, err, wanted)
			if got != c.Expect || got == "accept" && !slices.Equal(answer, must(json.Marshal(c.Output))(r.T)) {
				r.Errorf("%s: %s %s, want %s: %v", c.Name, got, answer, c.Expect, err)
			}
			if err != nil && faultOf(r.T, err).Limits.RetryAfter != waits[c.Name] {
				r.Errorf("%s: the wait is %s", c.Name, faultOf(r.T, err).Limits.RetryAfter)
			}
			if err == nil && (response.Usage == nil) != (c.Name == "usage_missing") {
				r.Errorf("%s: the usage is %+v", c.Name, response.Usage)
			}
		}
	})
}
