package agent

import (
	"context"
	"slices"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// sharing ties a tool-less prompt's answers to those of other batches.
type sharing struct {
	keys map[*gate.Route]pipeline.ReuseKeys
	find Finder
}

// Finder returns another batch's answer to the request with a key, or nil.
type Finder func(ctx context.Context, key []byte) (*ledger.Answer, error)

// AllowReuse makes the agent keep its answers for later batches, and take those
// that find returns. find is nil if there are none to take.
func (a *Agent) AllowReuse(find Finder) {
	if a.Tools != nil {
		return
	}
	a.shared = &sharing{keys: map[*gate.Route]pipeline.ReuseKeys{}, find: find}
	for _, route := range []*gate.Route{a.Route, a.Fallback} {
		if route != nil && !route.Target.Demo {
			a.shared.keys[route] = a.Prompt.ReuseKeys(route.Target)
		}
	}
}

// reuseKey is that of the conversation's first request, as the present model would get it.
func (c *conversation) reuseKey() []byte { return c.keyBy(pipeline.ReuseKeys.Key) }

// packedKey is reuseKey for an answer that is given in a pack.
func (c *conversation) packedKey() []byte { return c.keyBy(pipeline.ReuseKeys.PackedKey) }

func (c *conversation) keyBy(key func(pipeline.ReuseKeys, string, []byte) []byte) []byte {
	if c.shared == nil {
		return nil
	}
	keys, found := c.shared.keys[c.route]
	if !found {
		return nil
	}
	return key(keys, c.Question.Text, slices.Concat(c.repeats()[0], c.digests))
}

func (c *conversation) repeats() [][]byte { return pipeline.Repeats(c.Journal.Item.Row, c.Settings) }

// reuse takes an earlier batch's answer, if this is a first try and there is one.
func (c *conversation) reuse(ctx context.Context) (bool, error) {
	if c.shared == nil || c.shared.find == nil || c.Repeat || c.Journal.Item.Redone || c.Failures+c.Turns+c.MaxPack+len(c.Votes) > 0 {
		return false, nil
	}
	keys, shared := c.shared.keys[c.route]
	if !shared {
		return false, nil
	}
	for key, packed := range keys.Candidates(c.Question.Text, c.repeats(), c.digests) {
		answer, err := c.shared.find(ctx, key)
		if err != nil {
			return false, err
		}
		if !c.Prompt.Takes(answer) || !c.stillHolds(answer.Value) {
			continue
		}
		if item := c.Journal.Item; c.Prompt.Packs() && !packed {
			// A pilot is to show what packs do and cost, which a plain answer cannot.
			if item.PassedOver = c.Pilot; c.Pilot {
				continue
			}
			item.TookPlain = true
		}
		if key = c.reuseKey(); packed {
			key = c.packedKey()
		}
		return true, c.take(answer, c.route.Target.Traits.Name, key)
	}
	return false, nil
}

// take ends the conversation with an answer that the named model gave elsewhere, and keeps it under a key.
func (c *conversation) take(answer *ledger.Answer, name string, key []byte) error {
	worth := answer.WorthAt(c.route.Target.Rates)
	c.Journal.Item.Saved.Add(worth)
	c.Journal.Add(&ledger.Entry{Kind: ledger.CallEntry, State: ledger.Reused, Model: name, Reserved: worth})
	c.Journal.Item.TookAnswer, c.Journal.Item.Model = true, name
	e := c.Journal.EndAttempt(ledger.Succeeded, "")
	e.Result, e.ReuseKey, e.Confidence = answer.Value, key, answer.Confidence
	return c.Apply(e)
}

// Knows says whether an earlier batch has an answer that the item would take.
func (a *Agent) Knows(ctx context.Context, item *ledger.Item, question pipeline.Question) (bool, error) {
	keys, shared := a.shared.keys[a.Route]
	if !shared || a.shared.find == nil || item.Redone {
		return false, nil
	}
	c := &conversation{Agent: a, Task: Task{Question: question}}
	if _, err := c.readAttachments(); err != nil {
		return false, nil // The row meets its fault when it runs.
	}
	for key := range keys.Candidates(question.Text, pipeline.Repeats(item.Row, a.Settings), c.digests) {
		if answer, err := a.shared.find(ctx, key); a.Prompt.Takes(answer) || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}
