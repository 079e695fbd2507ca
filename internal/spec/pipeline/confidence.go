package pipeline

import (
	"errors"
	"maps"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/model"
)

// Confidence is the name under which steps read it.
const Confidence = "confidence"

// checkConfidence refuses a confidence or votes that would have no effect. A job's own pass over the steps that cannot take them.
func (p *Pipeline) checkConfidence() error {
	check := func(asked job.Ask, steps ...*Step) error {
		some := func(has func(*Prompt) bool) bool {
			return slices.ContainsFunc(steps, func(step *Step) bool { return has(step.Prompt) })
		}
		switch {
		case asked.Confidence && !some(func(p *Prompt) bool { return p.Closed != nil }):
			return document.Faultf("confidence", "needs a field that is a choice or a boolean, as in `--schema 'label: a|b|c'`")
		case asked.Votes > 1 && !some(func(p *Prompt) bool { return p.Closed != nil && len(p.AllowedTools) == 0 }):
			return document.Faultf("votes", "needs a prompt without tools, and a field that is a choice or a boolean, as in `--schema 'label: a|b|c'`")
		case some(func(p *Prompt) bool { return p.Votes > 1 && p.Packs() }):
			return document.Under("votes", errors.New("cannot be given together with pack; a packed row takes its confidence from `--confidence`"))
		}
		return nil
	}
	for _, step := range p.Prompts {
		if err := check(step.Ask, step); err != nil && !p.Single {
			return p.blame(step, err)
		}
	}
	return check(p.Plan.Ask, p.Prompts...)
}

// Confidences names the fields whose answers are to have one.
func (p *Pipeline) Confidences() []string {
	var all job.Confidence
	for _, step := range p.Prompts {
		provider, _, _ := strings.Cut(p.Plan.Models[step.Prompt.Model].Name, "/")
		if step.Prompt.Confidence || step.Prompt.Votes > 1 || p.Labelling != nil || preset.Find(provider).Format == preset.Decisions {
			for _, field := range step.Prompt.Closed {
				all = step.KeepConfidence(job.Confidence{field.Name: 0}, all)
			}
		}
	}
	return slices.Sorted(maps.Keys(all))
}

// Takes says whether an answer from another batch has all that the prompt asks for.
func (p *Prompt) Takes(answer *ledger.Answer) bool {
	return answer != nil && (!p.Confidence || answer.Confidence != nil)
}

// Scored is a reply's text, with the log-probabilities of its tokens.
type Scored struct {
	text   string
	tokens []model.Token
	// ends has each token's end in the text.
	ends []int
}

// Score joins a reply's tokens.
func Score(tokens []model.Token) Scored {
	var text []byte
	ends := make([]int, len(tokens))
	for i, token := range tokens {
		text = append(text, token.Bytes...)
		ends[i] = len(text)
	}
	return Scored{string(text), tokens, ends}
}

// Answer finds the JSON object that follows any reasoning.
func (s Scored) Answer() gjson.Result {
	from := max(strings.LastIndex(s.text, schema.DropReasoning(s.text)), 0)
	start := strings.IndexByte(s.text[from:], '{')
	if start < 0 {
		return gjson.Result{}
	}
	return gjson.Result{Type: gjson.JSON, Raw: s.text[from+start:], Index: from + start}
}

// PackedAnswers finds each row's answer in the reply to a pack, by the row's number.
func (s Scored) PackedAnswers() map[int]gjson.Result {
	answers := map[int]gjson.Result{}
	for _, entry := range s.Answer().Get("answers").ForEach {
		answers[int(entry.Get("row").Int())] = entry.Get("answer")
	}
	return answers
}

// ConfidenceOf gives each closed field of a valid answer the probability of the tokens that spell
// its value in written. It is empty, and not nil, if the prompt asked for one and the reply has none.
func (p *Prompt) ConfidenceOf(answer []byte, s Scored, written gjson.Result) job.Confidence {
	if !p.Confidence && s.tokens == nil {
		return nil
	}
	confidence, fields := job.Confidence{}, record.Parse(answer)
	for _, field := range p.Closed {
		value, _ := fields.Get(field.Name)
		spelt := written.Get(gjson.Escape(field.Name))
		if spelt.Index == 0 || !strings.EqualFold(record.Value(spelt.Raw).Text(), value.Text()) {
			continue
		}
		from, to := spelt.Index, spelt.Index+len(spelt.Raw)
		// The quotes around a label share tokens with the layout, so they count only where they decide something.
		if spelt.Type == gjson.String && spelt.Str != "" {
			if !field.Nullable {
				from++
			}
			if !slices.ContainsFunc(field.Choices, func(c schema.Choice) bool { return c.Value != value && strings.HasPrefix(c.Value.Text(), value.Text()) }) {
				to--
			}
		}
		sum := 0.0
		for i := sort.SearchInts(s.ends, from+1); i < len(s.ends) && s.ends[i]-len(s.tokens[i].Bytes) < to; i++ {
			sum += s.tokens[i].LogProb
		}
		confidence[field.Name] = job.Chance(math.Exp(sum))
	}
	return confidence
}

// KeepConfidence adds that of a prompt step's answer to an item's.
func (s *Step) KeepConfidence(answer job.Confidence, kept job.Confidence) job.Confidence {
	if len(answer) == 0 {
		return kept
	}
	all := job.Confidence{}
	maps.Copy(all, kept)
	for name, sure := range answer {
		if s.SaveAs != "" {
			name = s.SaveAs + "." + name
		}
		all[name] = sure
	}
	return all
}

// ConfidenceValue is a confidence as conditions read it: confidence.label, or confidence.triage.label for a step with save_as.
func (p *Pipeline) ConfidenceValue(confidence job.Confidence) record.Value {
	var all record.Record
	for _, name := range slices.Sorted(maps.Keys(confidence)) {
		sure := record.Value(strconv.FormatFloat(confidence[name], 'g', -1, 64))
		if saved, field, nested := strings.Cut(name, "."); nested && !slices.Contains(p.Declared, name) && !p.Single {
			earlier, _ := all.Get(saved)
			inner := record.Parse([]byte(earlier))
			inner.Set(field, sure)
			name, sure = saved, record.Value(inner.JSON())
		}
		all.Set(name, sure)
	}
	return record.Value(all.JSON())
}
