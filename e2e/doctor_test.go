//go:build linux

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/model"
)

// capable answers each of the doctor's trials as a good model would.
func capable(r *request) reply {
	switch {
	case r.Results != nil:
		return reply{Text: "There are 4,217."}
	case r.Get("tools").Exists():
		return calling(call{"stock", `{"item":"bolts"}`})
	case r.Get("response_format").Exists():
		return object(fields{"colour": "red", "warm": true})
	case strings.Contains(r.Raw, "image_url"):
		return reply{Text: "Red"}
	case strings.HasPrefix(r.Prompt, "Count"):
		return reply{Text: "1, 2, 3", Truncated: true, Usage: tokens(0, int64(r.outputCap()))}
	case strings.HasSuffix(r.Prompt, "done"):
		return reply{Text: "done", Usage: model.Usage{InputTokens: 5000, CacheReadTokens: 4800}}
	}
	return reply{Text: "Ready."}
}

func statusOf(check string) string { return `checks.#(name=="` + check + `").status` }

func TestTheDoctorStatesItsCostAndPassesAGoodModel(t *testing.T) {
	u := begin(t)
	u.provider.answer(capable)
	run := u.run(0, "doctor", "--json").says("Trying openai/small with 9 small calls, for about $0.0")
	report := run.json()
	equal(u, "checks that passed", report.Get(`checks.#(status=="ok")#|#`).Int(), 10)
	u.sent(9)
	bill := u.provider.bill()
	equal(u, "millionths of a dollar", int(report.Get("cost_usd").Num*1e6+0.5), bill.input-4800+480+5*bill.output)
	u.absent(".tranche")
}

func TestTheDoctorFindsWhatWouldHarmARun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*request, *reply)
		status int
		want   fields
	}{
		"a cap that is ignored": {func(_ *request, answer *reply) {
			if answer.Truncated {
				*answer = reply{Text: "1, 2", Usage: tokens(0, 600)}
			}
		}, 1, fields{statusOf("output cap"): "failed"}},
		"a cut that is not marked": {func(_ *request, answer *reply) { answer.Truncated = false }, 1, fields{statusOf("output cap"): "failed"}},
		"hidden input":             {func(_ *request, answer *reply) { answer.Usage.InputTokens = 90_000 }, 1, fields{statusOf("usage"): "failed"}},
		"a higher price": {func(_ *request, answer *reply) {
			answer.Header = http.Header{"X-Litellm-Response-Cost": {"0.5"}}
		}, 1, fields{statusOf("price"): "failed"}},
		"a tool's result refused": {func(r *request, answer *reply) {
			if r.Results != nil {
				*answer = rejection(400, "", "bad turn")
			}
		}, 1, fields{statusOf("tool"): "failed"}},
		"no usage": {func(_ *request, answer *reply) { answer.NoUsage = true }, 0, fields{statusOf("usage"): "warning", statusOf("cache"): "warning"}},
		"no images": {func(_ *request, answer *reply) {
			if answer.Text == "Red" {
				*answer = rejection(400, "", "this model has no vision")
			}
		}, 0, fields{statusOf("image"): "warning", statusOf("text"): "ok"}},
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.provider.answer(func(r *request) reply {
				answer := capable(r)
				c.change(r, &answer)
				return answer
			})
			u.json(c.status, "doctor").has(c.want)
		})
	}
}

func TestTheDoctorMeetsAWrongKeyOnceAndPrintsNoSecret(t *testing.T) {
	u := begin(t)
	u.provider.answer(func(r *request) reply { return rejection(401, "invalid_api_key", "Wrong key: "+r.Key) })
	run := u.run(1, "doctor", "fake").prints("Wrong key", "skipped")
	lacks(u, run.stdout.String()+run.stderr.String(), profileKey)
	u.sent(1)

	u.configure("  gateway: {provider: openai, model: m, base_url: 'http://127.0.0.1:1/account-7f3a9c/v1'}\n")
	lacks(u, u.run(1, "doctor", "gateway").prints("127.0.0.1:1").stdout.String(), "account-7f3a9c")
}

func TestTheDoctorSendsNothingToACostlyModelUnasked(t *testing.T) {
	u := begin(t)
	u.configure("  dear: {provider: openai, model: m, base_url: '" + u.provider.url + "', price: {input: 150, output: 600}}\n")
	u.provider.answer(capable)
	u.run(2, "doctor", "dear").says("--yes")
	u.sent(0)
	u.run(0, "doctor", "dear", "--yes")
}

func TestTheDoctorExaminesLlamaCpp(t *testing.T) {
	u := begin(t)
	u.setenv("OPENAI_BASE_URL=" + testenv.Llama(t))
	u.json(0, "doctor", "openai/tiny").has(fields{statusOf("schema"): "ok", statusOf("usage"): "ok", statusOf("image"): "warning"})
}
