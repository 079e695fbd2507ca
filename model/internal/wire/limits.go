package wire

import (
	"net/http"
	"strconv"
	"time"

	"github.com/tranche/tranche/model"
)

// maxRetryAfter bounds what a server can ask for. Asking again sooner costs nothing.
const maxRetryAfter = 10 * time.Minute

// Limits reads the rate-limit headers of OpenAI and Anthropic, which others copy.
func (r *Reply) Limits() model.RateLimits {
	h := r.Header
	limits := model.RateLimits{
		Requests: tighter(limit(h, "X-Ratelimit-Limit-Requests", "X-Ratelimit-Remaining-Requests"),
			limit(h, "Anthropic-Ratelimit-Requests-Limit", "Anthropic-Ratelimit-Requests-Remaining")),
		Tokens: tighter(limit(h, "X-Ratelimit-Limit-Tokens", "X-Ratelimit-Remaining-Tokens"),
			tighter(limit(h, "X-Ratelimit-Limit-Project-Tokens", "X-Ratelimit-Remaining-Project-Tokens"),
				limit(h, "Anthropic-Ratelimit-Tokens-Limit", "Anthropic-Ratelimit-Tokens-Remaining"))),
		InputTokens:  limit(h, "Anthropic-Ratelimit-Input-Tokens-Limit", "Anthropic-Ratelimit-Input-Tokens-Remaining"),
		OutputTokens: limit(h, "Anthropic-Ratelimit-Output-Tokens-Limit", "Anthropic-Ratelimit-Output-Tokens-Remaining"),
	}
	// Anthropic repeats the tighter of its two token limits under the general name.
	if same := limits.Tokens.PerMinute; same == limits.InputTokens.PerMinute || same == limits.OutputTokens.PerMinute {
		limits.Tokens = model.RateLimit{}
	}
	limits.RetryAfter = retryAfter(h)
	return limits
}

func limit(header http.Header, limitName, remainingName string) model.RateLimit {
	value := first(header, limitName)
	if value == "" {
		return model.RateLimit{}
	}
	perMinute, err := strconv.ParseInt(value, 10, 64)
	if err != nil || perMinute <= 0 {
		return model.RateLimit{}
	}
	remaining, err := strconv.ParseInt(first(header, remainingName), 10, 64)
	if err != nil || remaining < 0 {
		remaining = perMinute
	}
	return model.RateLimit{PerMinute: perMinute, Remaining: min(remaining, perMinute)}
}

func tighter(a, b model.RateLimit) model.RateLimit {
	if a.PerMinute == 0 || b.PerMinute != 0 && b.PerMinute < a.PerMinute {
		return b
	}
	return a
}

func retryAfter(header http.Header) time.Duration {
	if value := first(header, "Retry-After-Ms"); value != "" {
		if ms, err := strconv.ParseFloat(value, 64); err == nil && ms > 0 {
			return wait(ms / 1000)
		}
	}
	value := first(header, "Retry-After")
	if value == "" {
		return 0
	}
	if seconds, err := strconv.ParseFloat(value, 64); err == nil {
		return wait(seconds)
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The server's own clock, since ours may differ from it.
	now, err := http.ParseTime(first(header, "Date"))
	if err != nil {
		now = time.Now()
	}
	return wait(until.Sub(now).Seconds())
}

func wait(seconds float64) time.Duration {
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}
