package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/embedding"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// errand returns the phase of the errand that the run's items are on, or "".
func (r *Run) errand() job.Phase {
	if r.rounds == nil {
		return ""
	}
	return *cmp.Or(r.rounds.errand.Load(), new(job.Phase))
}

// runErrand has the item fetch embeddings, or the first model's answer. It then goes back to pending, with a fresh start for the job's model.
func (t *Task) runErrand(ctx context.Context, phase job.Phase) error {
	item, errand := t.Item, &ledger.Errand{}
	if item.Position.Errand != nil {
		return nil
	}
	err := t.enterStep(ctx, t.run.pipeline.Steps[0])
	switch {
	case err != nil:
	case phase == job.Embedding:
		err = t.embedStretch(ctx)
	default:
		if err = t.prompt(ctx, t.run.rounds.first); err == nil {
			errand.Output, errand.Confidence = string(item.Output), item.Confidence
		}
	}
	if fault, own := errors.AsType[*job.Fault](err); own {
		t.run.Observer.Warn("rows that the first model does not answer go to the job's own: " + fault.Code)
	} else if err != nil {
		return err
	}
	errand.Usage, errand.Saved, errand.Attempts = item.Usage, item.Saved, item.Attempts
	*item = ledger.Item{
		Row: item.Row, State: job.ItemPending, Attempts: item.Attempts, Entries: item.Entries, Usage: item.Usage, Saved: item.Saved, Redone: item.Redone,
		Position: ledger.Position{Since: item.Entries, Errand: errand},
	}
	return t.journal.Commit()
}

// textToEmbed gives each column an equal share of the room.
func (c *rounds) textToEmbed(columns []string) string {
	var whole strings.Builder
	for i, cell := range columns {
		if len(columns) > 1 {
			cell = c.pipeline.Used[i] + ": " + cell + "\n"
		}
		whole.WriteString(strings.ToValidUTF8(cell[:min(len(cell), embedding.MaxBytes/len(columns))], ""))
	}
	return strings.TrimSpace(whole.String())
}

func (c *rounds) embeddingKey(text string) ledger.EmbeddingKey {
	traits := c.embedder.Target.Traits
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", traits.Name, traits.Address, text))
	return ledger.KeyOfEmbedding(sum[:])
}

// embedStretch fetches what the store lacks for the rows around the item.
func (t *Task) embedStretch(ctx context.Context) error {
	c, after := t.run.rounds, (t.Item.Number-1)/embedding.MaxTexts*embedding.MaxTexts
	var texts []string
	var keys []ledger.EmbeddingKey
	for item, err := range c.Store.Items(ctx, c.batch, ledger.Filter{After: after, Through: after + embedding.MaxTexts}) {
		if err != nil {
			return err
		}
		if text := c.textToEmbed(c.columns(item)); text != "" && item.Invalid == "" && !slices.Contains(texts, text) {
			texts, keys = append(texts, text), append(keys, c.embeddingKey(text))
		}
	}
	kept, err := c.Store.Embeddings(ctx, keys)
	if err != nil {
		return err
	}
	perCall, _ := c.embedder.TextsPerCall() // The run would not have started.
	for some := range slices.Chunk(slices.DeleteFunc(texts, func(text string) bool { return kept[c.embeddingKey(text)] != nil }), perCall) {
		if err := t.embed(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

// embed halves a call that is refused, so that a bad text goes without an embedding alone.
func (t *Task) embed(ctx context.Context, texts []string) error {
	c := t.run.rounds
	entry, vectors, err := c.embedder.Embed(ctx, t.journal, texts)
	if _, own := errors.AsType[*job.Fault](err); own || errors.Is(err, gate.ErrOutOfTime) {
		if len(texts) == 1 {
			c.Observer.Warn(c.embedder.Name + " gave no embedding for some rows, which are judged by their words alone")
			return nil
		}
		if err := t.embed(ctx, texts[:len(texts)/2]); err != nil {
			return err
		}
		return t.embed(ctx, texts[len(texts)/2:])
	}
	if err != nil {
		return err
	}
	// Like a probe, it is part of no conversation.
	entry.Probe, entry.Message = true, "the embeddings of "+text.Count(len(texts), "row")
	packed := map[ledger.EmbeddingKey][]byte{}
	for i, vector := range vectors {
		packed[c.embeddingKey(texts[i])] = embedding.Pack(vector)
	}
	return c.Store.KeepEmbeddings(ctx, c.batch, packed)
}
