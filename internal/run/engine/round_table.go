package engine

import (
	"context"
	"hash/maphash"
	"iter"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/agree"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/embedding"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
)

// roundTable is a batch between two rounds, as an agree.Table.
type roundTable struct {
	*rounds
	batch *ledger.Batch
}

func (t *roundTable) Survey(ctx context.Context) (*agree.Survey, error) {
	s := &agree.Survey{Open: make([]int32, 0, t.batch.Counts.Pending), Answered: make([]int32, 0, t.batch.Counts.Succeeded)}
	err := t.Store.States(ctx, t.batch, func(row int64, state job.ItemState, code string) {
		switch {
		case state == job.ItemPending:
			s.Open = append(s.Open, int32(row))
		case state == job.ItemSucceeded:
			s.Answered = append(s.Answered, int32(row))
		case state == job.ItemFailed && code != job.InvalidRow && code != job.MissingValue:
			s.Failed++
		}
	})
	return s, err
}

func (t *roundTable) Read(ctx context.Context, rows []int32) iter.Seq2[*agree.Row, error] {
	return func(yield func(*agree.Row, error) bool) {
		for items, err := range t.Store.PagesAt(ctx, t.batch, rows) {
			page := make([]*agree.Row, len(items))
			for i, item := range items {
				page[i] = t.rowOf(item)
			}
			if err == nil && t.embedder != nil {
				err = t.addVectors(ctx, page)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, row := range page {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}

// columns returns the cells that the prompt names, as text.
func (c *rounds) columns(item *ledger.Item) []string {
	fields, cells := record.Parse(item.Data), make([]string, len(c.pipeline.Used))
	for i, name := range c.pipeline.Used {
		if value, _ := fields.Get(name); value != record.Null {
			cells[i] = value.Text()
		}
	}
	return cells
}

func (t *roundTable) rowOf(item *ledger.Item) *agree.Row {
	row, errand := &agree.Row{Number: int32(item.Number), Columns: t.columns(item)}, errandOf(item)
	// A row that was retried or rewound has been put to the model on purpose.
	row.Barred = item.Attempts > errand.Attempts
	if answer := item.ModelResult(); answer != nil && !item.Position.Guessed {
		row.Answer = t.labelling.Labels(answer)
	}
	if sure, known := t.labelling.LeastConfidence(errand.Confidence); known {
		row.First, row.Confidence = t.labelling.Labels([]byte(errand.Output)), sure
	}
	if item.Usage.Unpriced+item.Saved.Unpriced == 0 {
		first := errand.Usage.Cost + errand.Saved.Cost
		row.Cost, row.FirstCost = float64(item.Usage.Cost+item.Saved.Cost-first), float64(first)
	}
	return row
}

func errandOf(item *ledger.Item) ledger.Errand {
	if errand := item.Position.Errand; errand != nil {
		return *errand
	}
	return ledger.Errand{}
}

func (t *roundTable) addVectors(ctx context.Context, page []*agree.Row) error {
	keys := make([]ledger.EmbeddingKey, len(page))
	for i, row := range page {
		keys[i] = t.embeddingKey(t.textToEmbed(row.Columns))
	}
	vectors, err := t.Store.Embeddings(ctx, keys)
	for i, row := range page {
		row.Vector = embedding.Unpack(vectors[keys[i]])
	}
	return err
}

// freeRows returns those of the open rows that will end without a call: they are bad, have nothing to ask, or have an earlier answer.
func (t *roundTable) freeRows(ctx context.Context, open []int32) (free []int32, _ error) {
	for items, err := range t.Store.PagesAt(ctx, t.batch, open) {
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			fields := record.Parse(item.Data)
			question, fault := t.prompt.Fill(fields.Get)
			known := item.Invalid != "" || fault != nil || t.pipeline.Skips(fields)
			if !known {
				if known, err = t.own.Knows(ctx, item, question); err != nil {
					return nil, err
				}
			}
			if known {
				free = append(free, int32(item.Number))
			}
		}
	}
	return free, nil
}

// withTwins adds the open rows that have the prompt of one of these. Under dedupe they cost nothing.
func (t *roundTable) withTwins(ctx context.Context, rows []int32) ([]int32, error) {
	survey, err := t.Survey(ctx)
	if err == nil {
		err = t.hashPrompts(ctx)
	}
	if err != nil || len(rows) == 0 {
		return rows, err
	}
	asked := make([]uint64, len(rows))
	for i, row := range rows {
		asked[i] = t.prompts[row]
	}
	slices.Sort(asked)
	return slices.DeleteFunc(survey.Open, func(row int32) bool {
		_, found := slices.BinarySearch(asked, t.prompts[row])
		return !found
	}), nil
}

func (t *roundTable) hashPrompts(ctx context.Context) error {
	if t.prompts != nil {
		return nil
	}
	prompts, seed := make([]uint64, t.batch.Counts.Total+1), maphash.MakeSeed()
	for item, err := range t.Store.Items(ctx, t.batch, ledger.Filter{}) {
		if err != nil {
			return err
		}
		question, _ := t.prompt.Fill(record.Parse(item.Data).Get) // A row with a fault has ended.
		prompts[item.Number] = maphash.Comparable(seed, [2]string{question.Text, strings.Join(question.Files, "\x00")})
	}
	t.prompts = prompts
	return nil
}

// saving prices the guessed rows as the audited ones, which are a sample of their kind, less what errands took. It is nil if a price is unknown.
func (t *roundTable) saving(ctx context.Context, ranking *agree.Ranking, guessed []int32) (*price.USD, error) {
	if t.batch.Books.Used.Unpriced > 0 {
		return nil, nil
	}
	var cost, paid, errands int64
	for items, err := range t.Store.PagesAt(ctx, t.batch, ranking.DrawnRows()) {
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if errand := errandOf(item); item.Usage.Tokens() > errand.Usage.Tokens() {
				cost, paid = cost+item.Usage.Cost-errand.Usage.Cost, paid+1
			}
		}
	}
	if paid == 0 {
		return nil, nil
	}
	if t.pipeline.Plan.Helper() != "" {
		for item, err := range t.Store.Items(ctx, t.batch, ledger.Filter{}) {
			if err != nil {
				return nil, err
			}
			errands += errandOf(item).Usage.Cost
		}
	}
	calls := len(guessed)
	if t.batch.Settings.Dedupes() {
		if err := t.hashPrompts(ctx); err != nil {
			return nil, err
		}
		prompts := make([]uint64, len(guessed))
		for i, row := range guessed {
			prompts[i] = t.prompts[row]
		}
		slices.Sort(prompts)
		calls = len(slices.Compact(prompts))
	}
	return new(price.USD(int64(float64(cost)/float64(paid)*float64(calls)) - errands)), nil
}
