package results

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// Comparison sets batches over one dataset version side by side.
type Comparison struct {
	DatasetVersionID string `json:"dataset_version_id"`
	Gold             string `json:"gold"`
	// Chosen says that the gold is people's corrections, whose rows are no random sample.
	Chosen bool `json:"rows_were_chosen"`
	// Rows counts those that every batch has finished. Agreement and accuracy are over them alone.
	Rows int64 `json:"rows"`
	// Scored counts those of them that have a gold value.
	Scored  int64       `json:"scored_rows"`
	Batches []*Compared `json:"batches"`
	Pairs   []*Pair     `json:"pairs"`
}

// Compared is one batch of a comparison.
type Compared struct {
	BatchID string `json:"batch_id"`
	Title   string `json:"title"`
	// Prompt is enough of the prompt to tell the batch from the others.
	Prompt string     `json:"prompt"`
	Models []string   `json:"models"`
	Field  string     `json:"field"`
	Counts job.Counts `json:"counts"`
	// Score is nil without a gold column, and the costs are nil where a price is unknown.
	// The projection and the time count reused answers as if they had been asked for.
	Score            *Accuracy  `json:"score"`
	CostUSD          *price.USD `json:"cost_usd"`
	ProjectedCostUSD *job.Range `json:"projected_cost_usd"`
	// SecondsPerRow is the mean working time of a finished row.
	SecondsPerRow float64 `json:"seconds_per_row"`
}

// Pair is how two batches differ.
type Pair struct {
	A string `json:"a"`
	B string `json:"b"`
	// Agreement is the share of rows with the same answer, or nil if there are no rows.
	Agreement *float64 `json:"agreement"`
	// OnlyA and OnlyB count the rows that just one of the two has right.
	OnlyA int64 `json:"only_a_correct"`
	OnlyB int64 `json:"only_b_correct"`
	// PValue is that of the exact sign test on those rows, or nil if no row was scored.
	PValue *float64 `json:"p_value"`
	// TooSmallToTell says that the difference in accuracy could well be chance.
	TooSmallToTell bool `json:"too_small_to_tell"`

	a, b   int
	agreed int64
}

// Compare reads the batches' answers row by row. field and gold may be "".
func (s *Service) Compare(ctx context.Context, ids []string, field, gold string) (*Comparison, error) {
	return s.CompareFields(ctx, ids, slices.Repeat([]string{field}, len(ids)), gold)
}

// CompareFields is Compare with a field for each batch.
func (s *Service) CompareFields(ctx context.Context, ids, fields []string, gold string) (*Comparison, error) {
	if len(ids) < 2 || len(slices.Compact(slices.Sorted(slices.Values(ids)))) != len(ids) {
		return nil, problem.New(problem.Usage, "name two or more different batches to compare; see them with: `tranche list`")
	}
	c := &Comparison{Pairs: []*Pair{}}
	var readers []*answerReader
	var plans []*job.Plan
	for i, id := range ids {
		l, err := s.answerReader(ctx, id, fields[i], gold, ids...)
		if err != nil {
			return nil, err
		}
		if readers = append(readers, l); l.batch.Dataset != readers[0].batch.Dataset {
			return nil, problem.New(problem.Usage, "batches %s and %s ran on different data, so their rows cannot be set side by side", ids[0], id)
		}
		compared, err := s.compared(ctx, l)
		if err != nil {
			return nil, err
		}
		c.DatasetVersionID, c.Gold, c.Batches = l.batch.DatasetVersionID, l.gold, append(c.Batches, compared)
		c.Chosen, plans = l.verdicts != nil, append(plans, l.plan)
		for earlier := range i {
			if err := cmp.Or(checkPacksDiffer(l, readers[earlier]), checkPacksDiffer(readers[earlier], l)); err != nil {
				return nil, err
			}
			c.Pairs = append(c.Pairs, &Pair{A: ids[earlier], B: id, a: earlier, b: i})
		}
	}
	for i, excerpt := range batches.Excerpts(plans) {
		c.Batches[i].Prompt = excerpt
	}
	for items, err := range s.zipItems(ctx, readers) {
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(items, func(item *ledger.Item) bool { return !isFinished(item) }) {
			c.add(readers, items)
		}
	}
	c.conclude()
	return c, nil
}

// checkPacksDiffer refuses to judge packs by answers that were never given in one.
func checkPacksDiffer(packed, plain *answerReader) error {
	if took := packed.batch.TookPlain; took > 0 && plain.plan.Pack <= 1 && slices.Equal(packed.plan.Differences("", plain.plan, ""), []string{"pack"}) {
		return problem.New(problem.Usage, "batch %s reused plain answers for %s, so beside %s it shows nothing of what packs do; run its job with `--fresh`, and compare that",
			packed.batch.ID, text.Count(took, "row"), plain.batch.ID)
	}
	return nil
}

func (s *Service) compared(ctx context.Context, l *answerReader) (*Compared, error) {
	// Models are compared by what they cost, and not by what this store happens to hold.
	withoutReuse := *l.batch
	withoutReuse.Books.Used.Add(withoutReuse.Saved)
	withoutReuse.Reusable = ledger.Reusable{}
	b, err := s.Batches.View(ctx, &withoutReuse)
	if err != nil {
		return nil, err
	}
	compared := &Compared{BatchID: b.ID, Title: b.Title, Models: b.Models, Field: l.field, Counts: b.Counts, CostUSD: l.batch.Books.Used.Dollars()}
	if l.gold != "" {
		compared.Score = &Accuracy{}
	}
	if done := b.Counts.Succeeded + b.Counts.Failed; done > 0 {
		compared.SecondsPerRow = b.Usage.ActiveSeconds / float64(done)
	}
	if b.Forecast != nil {
		compared.ProjectedCostUSD = b.Forecast.CostUSD
	} else if b.State == job.Completed && b.Usage.CostUSD != nil && (b.Counts.Reused == 0 || withoutReuse.Saved.Calls > 0) {
		cost := b.Usage.CostUSD.Dollars()
		compared.ProjectedCostUSD = &job.Range{Low: cost, Expected: cost, High: cost}
	}
	return compared, nil
}

// zipItems yields each row's item in every batch. The slice is used again.
func (s *Service) zipItems(ctx context.Context, readers []*answerReader) iter.Seq2[[]*ledger.Item, error] {
	return func(yield func([]*ledger.Item, error) bool) {
		nexts := make([]func() (*ledger.Item, error, bool), len(readers))
		for i, l := range readers {
			next, stop := iter.Pull2(s.Store.Items(ctx, l.batch, ledger.Filter{}))
			defer stop()
			nexts[i] = next
		}
		for items := make([]*ledger.Item, len(readers)); ; {
			for i, next := range nexts {
				item, err, more := next()
				if err != nil {
					yield(nil, err)
				}
				if items[i] = item; err != nil || !more {
					return
				}
			}
			if !yield(items, nil) {
				return
			}
		}
	}
}

func (c *Comparison) add(readers []*answerReader, items []*ledger.Item) {
	c.Rows++
	want := readers[0].goldOf(items[0])
	if want != "" {
		c.Scored++
	}
	answers, right := make([]record.Value, len(items)), make([]bool, len(items))
	for i, item := range items {
		answers[i] = readers[i].answer(item)
		if right[i] = agree(answers[i], want); want != "" {
			c.Batches[i].Score.add(right[i])
		}
	}
	for _, pair := range c.Pairs {
		if agree(answers[pair.a], answers[pair.b]) {
			pair.agreed++
		}
		if right[pair.a] && !right[pair.b] {
			pair.OnlyA++
		} else if right[pair.b] && !right[pair.a] {
			pair.OnlyB++
		}
	}
}

func (c *Comparison) conclude() {
	for _, b := range c.Batches {
		if b.Score != nil {
			b.Score.conclude()
		}
	}
	for _, pair := range c.Pairs {
		if pair.Agreement = share(pair.agreed, c.Rows); c.Scored > 0 {
			pair.PValue = new(forecast.SignTest(pair.OnlyA, pair.OnlyB))
			pair.TooSmallToTell = *pair.PValue >= 0.05
		}
	}
}
