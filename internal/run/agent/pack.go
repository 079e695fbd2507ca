package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/model"
)

// pack is one call for several rows. The goroutine of its first row does all of it.
type pack struct {
	*packer
	seats []*seat
	// full is how many rows it would have had, were there enough.
	full int
	// fresh says that no pack has failed for its rows, and trial that it is larger than packs now are.
	fresh, trial, live bool

	// judged says that it was answered, failed or parked. failure is why most of its rows got no answer.
	judged       bool
	failure      *job.Fault
	answerTokens float64
}

// mayPack says whether the next call is a first try, and so may be shared.
func (c *conversation) mayPack() bool {
	return c.packer != nil && c.Question.Files == nil && c.MaxPack != 1 && !c.Repeat && c.Failures+c.Turns == 0 && c.Unjudged == nil
}

func (c *conversation) askInPack(ctx context.Context) error {
	if err := c.Journal.CommitSettlement(); err != nil {
		return err
	}
	switch t := c.packer.await(c); {
	case t.alone:
		c.MaxPack = 1
		return nil
	case t.pack != nil:
		err := t.pack.send(ctx)
		c.packer.landed(t.pack)
		for _, s := range t.pack.seats[1:] {
			s.wake(turn{err: err})
		}
		return err
	default:
		return t.err
	}
}

// send advances every row's conversation, by an answer or by why it must be asked again.
func (k *pack) send(ctx context.Context) error {
	route, lead, call := k.agent.Route, k.seats[0], k.newCall()
	if !k.fitBudgets(call) {
		return nil
	}
	allowance, surplus := lead.Journal.Item.Allowance, lead.Journal.Item.Surplus.Cost
	var entry *ledger.Entry
	var response *model.Response
	var err error
	if k.live {
		entry, response, err = route.Call(ctx, lead.Journal, call)
	} else if err = route.Park(lead.Journal, call, call.Pack[0].ReuseKey); errors.Is(err, ledger.ErrParked) {
		k.judged = true
	}
	charged, discount := lead.Journal.Item.Allowance, surplus-lead.Journal.Item.Surplus.Cost
	lead.Journal.Item.Allowance, lead.Journal.Item.Surplus.Cost = allowance, surplus
	if errors.Is(err, gate.ErrOutOfTime) {
		err = lead.timedOut()
	}
	var entries []*ledger.Entry
	if fault, own := errors.AsType[*job.Fault](err); own {
		entries = k.refused(call.Pack, fault)
	} else if err != nil {
		return err
	} else {
		k.charge(call, charged.Less(allowance), discount)
		entries = k.answered(call.Pack, entry, response)
	}
	if err := call.Pack.Commit(); err != nil {
		return err
	}
	k.judged = true
	for i, s := range k.seats {
		if err := s.Apply(entries[i]); err != nil {
			return err
		}
	}
	return nil
}

// newCall weighs each row by its own line and an equal part of the instructions.
func (k *pack) newCall() *gate.Call {
	rows, members := make([]string, len(k.seats)), make(ledger.Pack, len(k.seats))
	for i, s := range k.seats {
		rows[i] = s.Question.Values
		weight := k.fixed.Estimate + int64(len(rows))*forecast.Tokens(len(rows[i])+pipeline.PackedLineBytes)
		members[i] = ledger.Packed{Journal: s.Journal, Weight: weight, ReuseKey: s.packedKey()}
	}
	target := k.agent.Route.Target
	request := k.agent.Prompt.PackRequest(target, rows)
	return &gate.Call{Request: request, Input: forecast.Measure(request, target.Traits, 0), Pack: members, Probe: k.seats[0].probe}
}

// fitBudgets gives the call the cap and the time that every row has left for its share. A row that has too little is to go alone.
func (k *pack) fitBudgets(call *gate.Call) bool {
	settings, target := k.agent.Settings, k.agent.Route.Target
	rates, set := target.Rates.For(call.Request.Params), int64(settings.OutputCap())
	if !k.live {
		rates = rates.Batch()
	}
	wanted, fits := cmp.Or(set, job.CapLimit(target.Traits)), true
	call.MaxOutput, call.Time = wanted, settings.Timeout()
	for i, share := range (ledger.Tally{Input: call.Input.Estimate, Output: wanted}).Shares(call.Pack.Weights()) {
		s, budget := k.seats[i], settings.ItemBudget
		spent := s.Journal.Item.Allowance
		room := OutputRoom(budget, spent, &gate.Call{Input: forecast.Input{Estimate: share.Input}}, rates, share.Output)
		if room < min(minOutput, share.Output) || budget.ModelCalls != nil && spent.Calls >= *budget.ModelCalls || s.timeLeft() <= 0 {
			s.MaxPack, fits = 1, false
		} else if room < share.Output {
			call.MaxOutput = min(call.MaxOutput, wanted*room/share.Output)
		}
		call.Time = min(call.Time, s.workingTime())
	}
	call.Request.MaxOutputTokens = int(min(call.MaxOutput, set))
	return fits
}

// charge puts each row's share on its own budget, and notes what forecasts are to make of it. discount is what the hour took off the price.
func (k *pack) charge(call *gate.Call, whole ledger.Tally, discount float64) {
	rows := float64(len(k.seats))
	k.answerTokens = float64(whole.Output) / rows
	// In a full pack the instructions would have been spread over more rows.
	spread := float64(k.fixed.Estimate) / float64(call.Input.Estimate) * (1/rows - 1/float64(k.full))
	input := gate.Bill(k.agent.Route.Target.Rates, model.Usage{InputTokens: whole.Input, CacheReadTokens: whole.CacheRead})
	for i, share := range whole.Shares(call.Pack.Weights()) {
		item := k.seats[i].Journal.Item
		item.Surplus.Tokens += spread * float64(input.Input)
		item.Surplus.Cost += spread*min(float64(input.Cost), float64(whole.Cost)+discount) - discount*float64(share.Cost)/float64(max(whole.Cost, 1))
		item.Surplus.Calls += float64(share.Calls) - 1/float64(k.full)
		share.Calls = 1
		item.Allowance.Add(share)
	}
}

// refused ends each row's attempt with a fault that the call met as a whole.
func (k *pack) refused(members ledger.Pack, fault *job.Fault) (entries []*ledger.Entry) {
	k.failure = fault
	for i, m := range members {
		e := m.EndAttempt(fault.Code, fault.Message)
		e.Part = members.Part(i)
		e.Part.Split, m.Item.State = true, job.ItemRunning
		entries = append(entries, e)
	}
	return entries
}

func (k *pack) answered(members ledger.Pack, call *ledger.Entry, response *model.Response) []*ledger.Entry {
	tasks := make([]Task, len(k.seats))
	for i, s := range k.seats {
		tasks[i] = s.Task
	}
	verdicts, entries, failed := JudgePack(k.agent.Prompt, tasks, transcript.TurnOf(response)), members.Share(call), 0
	for i, v := range verdicts {
		v.Record(entries[i], members[i].ReuseKey)
		members[i].Item.Attempts++
		if v.Fault == nil {
			k.agent.noteConfidence(k.agent.Route, v.Confidence)
		} else if failed++; 2*failed > len(verdicts) {
			k.failure = v.Fault
		}
	}
	return entries
}

// Verdict is what one row got from the reply to a pack.
type Verdict struct {
	// Said is the row's part of the reply, and Answer the same if it is valid.
	Said       string
	Answer     []byte
	Confidence job.Confidence
	Fault      *job.Fault
	// Split says that no row got an answer.
	Split bool
}

// JudgePack decides about each row of a pack, as about the reply to a call of its own.
func JudgePack(prompt *pipeline.Prompt, tasks []Task, turn *transcript.Turn) []Verdict {
	c := &conversation{Agent: &Agent{Prompt: prompt}}
	verdicts, split := make([]Verdict, len(tasks)), true
	answers, whole := unpack(turn, len(tasks))
	scored := pipeline.Score(turn.Tokens)
	written := scored.PackedAnswers()
	for i := range verdicts {
		switch v := &verdicts[i]; {
		case whole != nil:
			v.Fault = whole
		case len(answers[i]) != 1:
			v.Fault = &job.Fault{Code: job.SchemaMismatch, Message: fmt.Sprintf("the reply has %d answers for the row", len(answers[i]))}
		default:
			own := transcript.Turn{Message: model.Message{Text: answers[i][0]}, Stop: model.Done}
			if v.Said, c.Task = answers[i][0], tasks[i]; prompt.Schema == nil {
				own.Message.Text = freeText(record.Value(v.Said))
			}
			v.Answer, v.Fault = c.judge(&own, 0)
			v.Confidence = prompt.ConfidenceOf(v.Answer, scored, written[i+1])
			split = split && v.Fault != nil
		}
	}
	for i := range verdicts {
		verdicts[i].Split = split
	}
	return verdicts
}

func freeText(answer record.Value) string {
	if answer == record.Null {
		return ""
	}
	return answer.Text()
}

func unpack(turn *transcript.Turn, rows int) ([][]string, *job.Fault) {
	if turn.Stop == model.Truncated {
		return nil, &job.Fault{Code: job.Truncated, Message: "the reply was cut off"}
	}
	if fault := stopFault(turn); fault != nil {
		return nil, fault
	}
	answers, mismatch := schema.Unpack(turn.Message.Text, rows)
	if mismatch != nil {
		return nil, &job.Fault{Code: mismatch.Code, Message: mismatch.Message}
	}
	return answers, nil
}

// Record ends a row's attempt on its entry of the call.
func (v Verdict) Record(e *ledger.Entry, reuseKey []byte) {
	if v.Fault == nil {
		e.Outcome, e.Result, e.ReuseKey, e.Confidence = ledger.Succeeded, v.Answer, reuseKey, v.Confidence
		return
	}
	e.Outcome, e.Message, e.Part.Split = v.Fault.Code, v.Fault.Message, v.Split
	e.Result = transcript.Encode(transcript.Turn{Message: model.Message{Role: model.Assistant, Text: v.Said}, Stop: model.Done})
}
