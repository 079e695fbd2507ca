package web

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// reader takes typed values from a query or a form, and keeps the first fault for the end.
type reader struct {
	url.Values
	err error
}

func (r *reader) refuse(name, wanted string) {
	r.err = cmp.Or(r.err, problem.New(problem.Usage, "%s must be %s, not %q", name, wanted, text.Clip(r.Get(name), 60)))
}

func (r *reader) word(name string) string { return strings.TrimSpace(r.Get(name)) }

// lines undoes the CRLF that browsers send, so that a prompt is the same as on the command line.
func (r *reader) lines(name string) string { return strings.ReplaceAll(r.Get(name), "\r\n", "\n") }

func (r *reader) count(name string, otherwise int) int {
	if r.word(name) == "" {
		return otherwise
	}
	n, err := strconv.Atoi(r.word(name))
	if err != nil || n < 0 {
		r.refuse(name, "a whole number, from 0 upwards")
		return otherwise
	}
	return n
}

func (r *reader) flag(name string) bool {
	set, err := strconv.ParseBool(cmp.Or(r.word(name), "false"))
	if err != nil {
		r.refuse(name, "true or false")
	}
	return set
}

// given returns nil for a field that was left blank.
func given[T any](r *reader, name string, value T) *T {
	if r.word(name) == "" {
		return nil
	}
	return &value
}

// settings reads the run settings of a form. Those left blank stay unset.
func (r *reader) settings() job.Settings {
	count := func(name string) *int { return given(r, name, r.count(name, 0)) }
	large := func(name string) *int64 { return given(r, name, int64(r.count(name, 0))) }
	word := func(name string) *string { return given(r, name, r.word(name)) }
	dollars, err := price.Parse(cmp.Or(strings.TrimPrefix(r.word("budget"), "$"), "0"))
	if err != nil {
		r.refuse("budget", "a number of dollars, such as 5 or 0.50")
	}
	seconds, err := strconv.ParseFloat(cmp.Or(r.word("timeout_seconds"), "0"), 64)
	if err != nil || math.IsNaN(seconds) || math.IsInf(seconds, 0) {
		r.refuse("timeout_seconds", "a number of seconds")
	}
	return job.Settings{
		TimeoutSeconds: given(r, "timeout_seconds", seconds), Dedupe: given(r, "dedupe", r.flag("dedupe")),
		GlobalBudget: job.Budget{CostUSD: given(r, "budget", dollars), Tokens: large("budget_tokens"), ModelCalls: large("budget_calls")},
		Concurrency:  count("concurrency"), MaxOutputTokens: count("max_output_tokens"), MaxRetries: count("max_retries"),
		FallbackProfile: word("fallback_profile"), Delivery: word("delivery"), Deadline: word("deadline"),
	}
}

// settingsForm undoes reader.settings.
func settingsForm(s job.Settings) url.Values {
	form := url.Values{}
	if budget := s.GlobalBudget.CostUSD; budget != nil {
		form.Set("budget", strconv.FormatFloat(budget.Dollars(), 'f', -1, 64))
	}
	setGiven(form, "budget_tokens", s.GlobalBudget.Tokens)
	setGiven(form, "budget_calls", s.GlobalBudget.ModelCalls)
	setGiven(form, "concurrency", s.Concurrency)
	setGiven(form, "max_output_tokens", s.MaxOutputTokens)
	setGiven(form, "timeout_seconds", s.TimeoutSeconds)
	setGiven(form, "dedupe", s.Dedupe)
	setGiven(form, "max_retries", s.MaxRetries)
	setGiven(form, "fallback_profile", s.FallbackProfile)
	setGiven(form, "delivery", s.Delivery)
	setGiven(form, "deadline", asGiven(s.Deadline))
	return form
}

// asGiven drops the time that a deadline was fixed to. Its batch keeps that time, and a copy gets its own.
func asGiven(deadline *string) *string {
	if deadline == nil {
		return nil
	}
	words, _, _ := strings.Cut(*deadline, " (")
	return &words
}

func setGiven[T any](form url.Values, name string, value *T) {
	if value != nil {
		form.Set(name, fmt.Sprint(*value))
	}
}
