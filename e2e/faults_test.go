//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestARowsOwnFaultFailsThatRowAlone(t *testing.T) {
	t.Parallel()
	for code, c := range map[string]struct {
		reply           reply
		attempts, calls int
	}{
		"invalid_json":     {reply{Text: "no"}, 3, 3},
		"schema_mismatch":  {reply{Text: "{}"}, 3, 3},
		"refused":          {reply{Refusal: "I cannot help."}, 3, 3},
		"truncated":        {reply{Text: `{"label":"t2"}`, Truncated: true}, 1, 1},
		"content_filtered": {reply{Filtered: true}, 1, 1},
		"too_large":        {rejection(400, "context_length_exceeded", "This model's maximum context length is 8 tokens."), 1, 2}, // Once more with a lower cap.
		"provider_error":   {rejection(403, "forbidden", "Request blocked."), 1, 3},
	} {
		t.Run(code, func(t *testing.T) {
			u := begin(t)
			u.table(3)
			u.provider.spoil(c.reply, "t2")
			ended := u.run(1, label("-c", "1", "--json")...).says("1 " + code).json()
			ended.has(fields{"state": "completed", "counts.succeeded": 2, "counts.failed": 1})
			u.booksAgree(ended)
			u.items().has(fields{"1.error.code": code, "1.output": nil, "1.attempts": c.attempts})
			equal(u, "its requests", len(slices.DeleteFunc(u.provider.prompts(), func(prompt string) bool { return prompt != "t2" })), c.calls)
		})
	}
}

func TestASlowReplyTimesOutAndStaysCharged(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.provider.hold(func(r *request) bool { return r.Prompt == "t1" })
	// Two probes show that the provider is answering.
	u.json(1, label("--timeout", "1", "--max-retries", "1")...).has(fields{"usage.model_calls": 2, "unconfirmed_usage.model_calls": 2})
	u.items().has(fields{"0.error.code": "timeout", "0.attempts": 2})
}

func TestAProviderThatFallsSilentPausesTheBatch(t *testing.T) {
	u := begin(t)
	u.table(100)
	u.run(3, label("--budget", "1calls")...)
	release := u.provider.hold(func(r *request) bool { return r.Prompt != "hello" })
	u.json(3, label("--budget", "9999calls", "--timeout", "1", "-c", "40")...).has(fields{"pause_reason.code": "unreachable", "counts.failed": 0})
	release()
	u.run(0, label("--timeout", "600")...)
	u.allLabelled(u.items(), 100)
}

func TestPassingTroubleUsesNoAttempt(t *testing.T) {
	u := begin(t)
	u.table(20)
	throttled := rejection(429, "rate_limit_exceeded", "Slow down.")
	throttled.Header = http.Header{"Retry-After-Ms": {"20"}}
	troubles := map[string]reply{
		"t1": rejection(500, "server_error", "Oops."), "t2": {Status: 502, Body: "<html>Bad gateway</html>"},
		"t3": {HangUp: true}, "t4": {Status: 200, Body: `{"choices": [{"mess`}, "t5": throttled,
	}
	u.provider.answer(func(r *request) reply {
		if trouble, ok := troubles[r.Prompt]; ok && r.nth <= 2 {
			return trouble
		}
		return echo(r)
	})
	ended := u.json(0, label("--max-retries", "0")...)
	u.booksAgree(ended)
	ended.has(fields{"unconfirmed_usage.model_calls": 4}) // Those that broke off may have been billed.
	items := u.items()
	u.allLabelled(items, 20)
	items.has(fields{"#(attempts!=1)#": list{}})
}

func TestRetryAfterHoldsEveryCall(t *testing.T) {
	u := begin(t)
	u.table(4)
	u.provider.answer(func(r *request) reply {
		if r.number > 1 {
			return echo(r)
		}
		throttled := rejection(429, "rate_limit_exceeded", "Slow down.")
		throttled.Header = http.Header{"Retry-After": {"2"}}
		return throttled
	})
	u.run(0, label("-c", "1", "--timeout", "1.9", "--max-retries", "0")...)
	if sent := u.provider.requests(); sent[1].at.Sub(sent[0].at) < 2*time.Second {
		u.Errorf("the next call came after %v", sent[1].at.Sub(sent[0].at))
	}
}

func TestAFaultOfTheAccountPausesAndFailsNoRow(t *testing.T) {
	t.Parallel()
	for name, refusal := range map[string]reply{
		"auth key":           rejection(401, "invalid_api_key", "Incorrect API key provided: "+profileKey),
		"auth access":        rejection(403, "forbidden", "Your project has no access."),
		"quota":              rejection(429, "insufficient_quota", "You exceeded your current quota."),
		"bad_request model":  rejection(404, "model_not_found", "The model does not exist."),
		"bad_request option": rejection(400, "unsupported_parameter", "Unsupported parameter: 'temperature' is not supported with this model."),
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.table(40)
			u.provider.answer(func(r *request) reply {
				if r.number > 5 {
					return refusal
				}
				return echo(r)
			})
			paused := u.run(3, label("-c", "2", "--json")...)
			paused.json().has(fields{"state": "paused", "pause_reason.code": strings.Fields(name)[0], "counts.pending": 35, "counts.failed": 0, "unconfirmed_usage.model_calls": 0})
			u.booksAgree(paused.json())
			u.items().has(fields{`#(state=="pending")#|#(attempts>0)#`: list{}})
			atMost(u, "requests", len(u.provider.requests()), 5+2+1) // Two in flight, and a probe.
			lacks(u, paused.stderr.String()+paused.stdout.String()+u.storeBytes(), profileKey)

			u.provider.answer(echo)
			paused.follow("run", 0)
			u.allLabelled(u.items(), 40)
		})
	}
}

func TestAServerThatIsNotThereIsUnreachable(t *testing.T) {
	u := begin(t)
	// A port that is bound but not listening refuses connections, and no one else can take it.
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	u.must(err)
	defer syscall.Close(socket)
	u.must(syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	u.must(err)
	address := fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port)

	u.table(3)
	u.setenv("OPENAI_BASE_URL=http://" + address + "/v1")
	u.run(3, label("-m", "openai/m", "--json")...).says(address).json().has(fields{"pause_reason.code": "unreachable", "counts.pending": 3, "unconfirmed_usage.model_calls": 0})
	u.setenv("OPENAI_BASE_URL=" + u.provider.url)
	u.allLabelled(u.lines(u.run(0, label("-m", "openai/m")...).stdout.String()), 3)
}

func TestAnOutageFailsNoRowAndSaysWhyItWaits(t *testing.T) {
	u := begin(t)
	u.table(10)
	u.provider.spoil(rejection(503, "server_is_overloaded", "Come back later."))
	run := u.start(label("--max-retries", "0")...)
	run.untilSays("Come back later")
	u.provider.answer(echo)
	u.allLabelled(u.lines(run.wait(0).stdout.String()), 10)
}

func TestTwentyLikeFailuresPauseOnce(t *testing.T) {
	u := begin(t)
	u.table(60)
	u.provider.spoil(reply{Text: "no"})
	line := label("-c", "1", "--max-retries", "0")
	u.json(3, line...).has(fields{"pause_reason.code": "failure_rate", "counts.failed": 20, "counts.pending": 40})
	u.sent(20)
	u.json(1, line...).has(fields{"state": "completed", "counts.failed": 60})
	u.sent(60)
}

func TestAJobMayStopAtItsFirstFailure(t *testing.T) {
	u := begin(t)
	u.create(5, "continue_on_error: false\nconcurrency: 1\nmax_retries: 0\n")
	u.provider.spoil(reply{Text: "no"}, "t2")
	u.json(3, "start", "b", "--wait").has(fields{"pause_reason.code": "item_failed", "counts.succeeded": 1, "counts.pending": 3})
	u.json(1, "resume", "b", "--wait").has(fields{"state": "completed", "counts.succeeded": 4})
	u.sent(5)
}

func TestCutOffRowsAreRedoneByTheAdvisedCommand(t *testing.T) {
	u := begin(t)
	u.table(4)
	u.provider.answer(func(r *request) reply {
		if r.Prompt == "t3" && r.outputCap() <= 50 {
			return reply{Text: `{"lab`, Truncated: true}
		}
		return echo(r)
	})
	redone := u.run(1, label("--max-output-tokens", "50")...).follow("--retry-failed", 0)
	u.allLabelled(u.lines(redone.stdout.String()), 4)
	u.sent(5)
}
