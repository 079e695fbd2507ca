package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

func costOf(cost *price.USD) string {
	if cost == nil {
		return "cost unknown"
	}
	return cost.String()
}

func toneOf[State ~string](state State) terminal.Span {
	tone := map[string]terminal.Tone{
		"completed": terminal.Good, "succeeded": terminal.Good, "running": terminal.Command, "waiting": terminal.Command,
		"paused": terminal.Warning, "failed": terminal.Bad, "cancelled": terminal.Bad,
	}[string(state)]
	return tone.Of(string(state))
}

func stateOf(b *job.Batch) terminal.Span {
	state := toneOf(b.State)
	if b.PauseReason != nil {
		state.Text += " (" + b.PauseReason.Code + ")"
	} else if b.State == job.Running && !b.Hosted {
		state = terminal.Warning.Of("running (no host)")
	}
	if b.InPilot() {
		state.Text += " in a pilot"
	}
	return state
}

func describePilot(s *terminal.Screen, b *job.Batch) {
	if b.InPilot() {
		s.Field("Pilot", "%s of its %s done; the batch pauses when they all are", text.Number(b.Pilot.Done), text.Count(b.Pilot.Rows, "row"))
	}
}

func (a *app) printState(b *job.Batch) {
	a.out.Line("Batch %s is %s, at revision %d.", terminal.Strong.Of(b.ID), toneOf(b.State), b.Revision)
	describePilot(a.out, b)
}

func countsOf(c job.Counts) string {
	parts := []string{text.Number(c.Succeeded) + " succeeded"}
	var reused []string
	if c.Reused > 0 {
		reused = append(reused, text.Number(c.Reused)+" reused")
	}
	if c.PartlyReused > 0 {
		reused = append(reused, text.Number(c.PartlyReused)+" partly reused")
	}
	if reused != nil {
		parts[0] += " (" + strings.Join(reused, ", ") + ")"
	}
	for _, state := range []job.ItemState{job.ItemFailed, job.ItemSkipped, job.ItemCancelled, job.ItemRunning, job.ItemWaiting, job.ItemPending} {
		if n := *c.Of(state); n > 0 {
			parts = append(parts, text.Number(n)+" "+string(state))
		}
	}
	return strings.Join(parts, ", ") + " of " + text.Number(c.Total)
}

func usageOf(u job.Usage) string {
	return fmt.Sprintf("%s, %s (%s in, %s out), %s", costOf(u.CostUSD), text.Count(u.Tokens, "token"), text.Number(u.InputTokens),
		text.Number(u.OutputTokens), text.Count(u.ModelCalls, "call"))
}

func describeSpend(s *terminal.Screen, b *job.Batch) {
	if len(b.Models) == 0 && b.Usage.ModelCalls == 0 {
		return
	}
	s.Field("Spent", "%s", usageOf(b.Usage))
	if lost := b.Unconfirmed; lost.ModelCalls > 0 {
		most := text.Count(lost.Tokens, "token")
		if lost.CostUSD != nil {
			most = lost.CostUSD.String()
		}
		s.Field("Unconfirmed", "%s may have been billed but reported no usage; at most %s", text.Count(lost.ModelCalls, "call"), most)
	}
}

// bounds follows an expected value with its range, unless that is too narrow to show.
func bounds(r job.Range, show func(float64) string) string {
	if show(r.Low) == show(r.High) {
		return ""
	}
	return fmt.Sprintf(" (%s to %s)", show(r.Low), show(r.High))
}

func countRange(r job.Range, noun string) string {
	return roughCount(r.Expected, noun) + bounds(r, text.Rough)
}

// roughCount is text.Count to three digits.
func roughCount(n float64, noun string) string {
	if text.Rough(n) != "1" {
		noun += "s"
	}
	return text.Rough(n) + " " + noun
}

func describeForecast(s *terminal.Screen, f *job.Forecast) {
	parts := []string{countRange(f.Tokens, "token"), countRange(f.ModelCalls, "call")}
	if f.CostUSD != nil {
		parts = append([]string{price.Rough(f.CostUSD.Expected) + bounds(*f.CostUSD, price.Rough)}, parts...)
	}
	basis := map[string]string{"estimate": "a rough estimate; --pilot 60 measures it", "item_forecast": "from the job's item_forecast", "measured": "from the finished rows, 95% ranges"}
	s.Field("Forecast", "%s", strings.Join(parts, ", "))
	parts = []string{text.Duration(f.Seconds.Expected) + bounds(f.Seconds, text.Duration)}
	if f.Failures != nil {
		parts = append(parts, countRange(*f.Failures, "failure"))
	}
	s.Field("", "%s; %s", strings.Join(parts, ", "), terminal.Faint.Of(basis[f.Basis]))
	switch cost := f.Ceiling.CostUSD; {
	case f.Ceiling.IsZero():
		s.Field("Ceiling", "none; set one with --budget")
	case cost != nil:
		s.Field("Ceiling", "at most %s", *cost)
	default:
		s.Field("Ceiling", "at most %s", f.Ceiling)
	}
}

// when writes a time in full for a pipe, and also by its age for a person.
func when(s *terminal.Screen, t time.Time) string {
	if !s.IsTerminal() {
		return t.UTC().Format(time.RFC3339)
	}
	return t.Local().Format("2006-01-02 15:04") + " (" + text.Ago(t, time.Now()) + ")"
}

// brief writes a JSON value for a table's cell.
func brief(value json.RawMessage) string {
	fields := record.Parse(value)
	if len(fields) == 0 {
		return record.Value(value).Text()
	}
	parts := make([]string, len(fields))
	for i, field := range fields {
		parts[i] = field.Name + ": " + text.Clip(field.Value.Text(), 500)
	}
	return strings.Join(parts, ", ")
}

func resultOf(item *job.Item) terminal.Span {
	if item.Error != nil {
		return terminal.Bad.Of(item.Error.Code + ": " + item.Error.Message)
	}
	return terminal.Plain.Of(brief(item.Output))
}

// age is when for a table.
func age(s *terminal.Screen, t time.Time) string {
	if !s.IsTerminal() {
		return when(s, t)
	}
	return text.Ago(t, time.Now())
}

// count writes a number that a person, or else a program, can read.
func count(s *terminal.Screen, n int64) string {
	if !s.IsTerminal() {
		return fmt.Sprint(n)
	}
	return text.Number(n)
}
