package wire

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// statusOriginTimeout is Cloudflare's own 504.
const statusOriginTimeout = 524

// errorBody is an error body of any provider, in lower case.
type errorBody struct {
	status int
	// tags are its machine-readable codes and types.
	tags           []string
	param, message string
	moderated      bool
}

// Refusal classes the error that root holds, whatever the status of the reply.
func (r *Reply) Refusal(root gjson.Result) *model.Error {
	body := root.Get("error")
	message := body.Str
	if !body.IsObject() {
		body = root
	}
	message = cmp.Or(body.Get("message").String(), message, body.Get("Message").Str, body.Get("detail").String())
	if upstream := body.Get("metadata.raw").Str; upstream != "" {
		message += ": " + upstream
	}
	if message == "" && !root.Exists() && !strings.Contains(r.Header.Get("Content-Type"), "html") {
		message = strings.TrimSpace(string(r.Body))
	}
	c := errorBody{
		status:  r.Status,
		tags:    tagsOf(body, r.Header),
		param:   strings.ToLower(body.Get("param").Str),
		message: strings.ToLower(text.Clip(message, 600)),
		// OpenRouter gives the reasons of its moderation, under a plain 403.
		moderated: body.Get("metadata.reasons").Exists(),
	}
	if r.OK() {
		c.status = c.impliedStatus(int(body.Get("code").Int()))
	}
	fault := r.fault(c.class(), text.Line(r.secrets.scrub(cmp.Or(message, http.StatusText(c.status), "no reason given")), 500))
	if fault.Limits.RetryAfter == 0 {
		delay, _ := time.ParseDuration(body.Get("details.#.retryDelay|0").Str)
		fault.Limits.RetryAfter = wait(delay.Seconds())
	}
	// A fault inside a success may have come after the model had begun, and a model works on when a gateway stops waiting.
	fault.MaybeBilled = r.begun || fault.Fault == model.Transient && (r.OK() || r.Status == http.StatusGatewayTimeout || r.Status == statusOriginTimeout)
	return fault
}

func tagsOf(body gjson.Result, header http.Header) []string {
	tags := []string{header.Get("X-Amzn-Errortype")}
	for _, path := range []string{
		"code", "type", "status", "__type", "details.error_code", "innererror.code", "metadata.error_type", "metadata.reason",
		"details.#.reason", "details.#.violations.#.quotaId|@flatten",
	} {
		for _, value := range body.Get(path).Array() {
			tags = append(tags, value.Str)
		}
	}
	for i := range tags {
		tags[i] = strings.ToLower(tags[i])
	}
	return tags
}

func (c *errorBody) tagged(parts ...string) bool {
	return slices.ContainsFunc(c.tags, func(tag string) bool { return containsAny(tag, parts...) })
}

func (c *errorBody) says(phrases ...string) bool { return containsAny(c.message, phrases...) }

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// impliedStatus is the status that an error inside a 200 should have had.
func (c *errorBody) impliedStatus(code int) int {
	switch {
	case code >= 400 && code <= 599:
		return code
	case c.tagged("rate_limit", "slow_down", "resource_exhausted"):
		return http.StatusTooManyRequests
	case c.tagged("not_found"):
		return http.StatusNotFound
	case c.tagged("invalid", "image", "context_length", "content_"):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

func (c *errorBody) class() model.Fault {
	switch {
	case c.tagged("in_flight_budget"), c.status == http.StatusPaymentRequired && c.says("in_flight_budget", "in-flight request"):
		// OpenRouter holds back credit for each call in flight, and frees it as calls end.
		return model.Throttled
	case c.outOfMoney():
		return model.NoQuota
	case c.status == http.StatusForbidden && (c.moderated || c.filtered() || c.says("moderation", "flagged")):
		return model.Blocked
	case c.tagged("api_key_invalid", "invalid_api_key", "authentication", "organization_on_hold", "organization_restricted", "expiredtoken", "unrecognizedclient"),
		c.status == http.StatusBadRequest && c.says("api key not valid", "api key expired", "organization has been disabled"):
		return model.Unauthorized
	case c.status >= 500, c.tagged("modelnotready"):
		return model.Transient
	}
	switch c.status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return model.Unauthorized
	case http.StatusTooManyRequests:
		// One request over the whole limit of a minute will never be admitted.
		if c.says("request too large") {
			return model.TooLarge
		}
		return model.Throttled
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly, 498, 499:
		return model.Transient
	case http.StatusRequestEntityTooLarge:
		return model.TooLarge
	case http.StatusFailedDependency:
		return model.Rejected
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return c.badRequest()
	}
	return model.Misconfigured
}

// outOfMoney trusts codes and few phrases, since limits of a minute also speak of quota and billing.
func (c *errorBody) outOfMoney() bool {
	return c.status == http.StatusPaymentRequired ||
		c.tagged("insufficient_quota", "credit_balance", "spend_limit", "usage_limit", "billing_", "budget_exceeded", "perday", "servicequotaexceeded") ||
		c.status < 500 && c.says("credit balance is too low", "api usage limits", "prepayment", "insufficient balance", "spending cap",
			"too many tokens per day", "free-models-per-day")
}

func (c *errorBody) filtered() bool {
	return c.tagged("content_filter", "content_policy", "responsibleaipolicy", "invalid_prompt", "moderation") ||
		c.says("content filter", "content management policy", "usage policy", "content exists risk")
}

// badRequest tells a fault of this request's content from one that every request would meet.
func (c *errorBody) badRequest() model.Fault {
	aboutContent := strings.HasPrefix(c.param, "messages") || strings.HasPrefix(c.param, "input") || strings.HasPrefix(c.param, "prompt")
	switch {
	case c.tagged("context_length", "context_size", "too_large", "above_max_length") && (c.param == "" || aboutContent),
		c.says("context length", "context window", "context size", "context limit", "prompt is too long", "input is too long",
			"too many input tokens", "input token count", "length of the messages", "maximum model length", "payload size",
			"maximum prompt length", "range of input length", "`inputs` tokens +"):
		return model.TooLarge
	case c.filtered():
		return model.Blocked
	case c.tagged("unsupported_parameter", "unsupported_value", "unknown_parameter", "invalid_json_schema", "model_not_",
		"model_decommissioned", "failed_precondition", "operationnotsupported"):
		return model.Misconfigured
	case aboutContent, strings.HasPrefix(c.message, "messages."), c.tagged("image", "file"):
		if c.says("exceed", "too large", "too long", "maximum of") {
			return model.TooLarge
		}
		return model.Rejected
	case c.param != "", c.aboutSettings():
		return model.Misconfigured
	}
	return model.Rejected
}

func (c *errorBody) aboutSettings() bool {
	return c.says("schema", "grammar", "response_format", "output_config", "outputconfig", "generation_config", "generationconfig",
		"temperature", "top_p", "top_k", "effort", "thinking level", "thinking.", "max_tokens", "max_completion_tokens",
		"max_output_tokens", "maxoutputtokens", "maxtokens", "maximum tokens you requested", "tool_choice", "tool choice", "tools.", "tools[",
		"parameter", "unrecognized request", "unknown name", "unknown field", "extra inputs", "extraneous key", "api version", "api-version",
		"thinking mode", "thinking budget", "is not enabled for", "role not supported",
		"anthropic-version", "on-demand throughput", "http request to an https server", "plain http request") ||
		strings.HasPrefix(c.message, "model:") ||
		c.says("invalid model", "unknown model", "valid model", "model identifier", "model name", "model not", "model is required") ||
		c.says("model") && c.says("not found", "not exist", "not supported") || c.says("does not support", "doesn't support")
}

// Failure is the Refusal of a success that holds an error, with the usage it reported.
func (r *Reply) Failure(root gjson.Result, usage *model.Usage) *model.Error {
	fault := r.Refusal(root)
	fault.Usage, fault.MaybeBilled = usage, fault.MaybeBilled && usage == nil
	return fault
}
