package results

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// selection is a query, checked against its batch.
type selection struct {
	Query
	store    Ledger
	batch    *ledger.Batch
	pipeline *pipeline.Pipeline
	where    *condition
	scorer   *answerReader
	// terms are those that every match has. exact says that having them, and the State, makes one.
	terms []ledger.Term
	exact bool
	// index is nil until it is needed, and in a store that cannot be written.
	index *ledger.LabelIndex
}

func (s *Service) selection(ctx context.Context, id string, q Query) (_ *selection, err error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	sel := &selection{Query: q, store: s.Store, exact: q.ErrorCode == "" && q.Search == "" && !q.Unreviewed && q.Scored == Scored{}}
	if q.Scored != (Scored{}) {
		if sel.scorer, err = s.answerReader(ctx, id, q.Scored.Field, q.Scored.Gold); err != nil {
			return nil, err
		}
	}
	if sel.batch, sel.pipeline, err = s.Batches.Load(ctx, id); err != nil || q.Where == "" {
		return sel, err
	}
	d, err := s.Store.DatasetOf(ctx, sel.batch)
	if err != nil {
		return nil, err
	}
	if sel.where, err = compileWhere(q.Where, d.ColumnNames(), sel.pipeline.Answers()); err != nil {
		return nil, err
	}
	terms, state, exact := sel.where.requires()
	sel.terms, sel.State = terms, cmp.Or(q.State, state)
	if sel.exact = sel.exact && exact && (state == "" || state == sel.State); len(terms) > 0 {
		_ = sel.loadIndex(ctx) // Without it, every row is read.
	}
	return sel, nil
}

func (sel *selection) loadIndex(ctx context.Context) error {
	if sel.index != nil {
		return nil
	}
	index, err := sel.store.IndexLabels(ctx, sel.batch, sel.pipeline.Answers().Closed())
	if err == nil {
		sel.index = index
	}
	return err
}

// knownCount is the number of matches, if that is known without reading them.
func (sel *selection) knownCount() (count int64, known bool) {
	switch {
	case !sel.exact:
	case len(sel.terms) == 0 && sel.State == "":
		return sel.batch.Counts.Total, true
	case len(sel.terms) == 0:
		return *sel.batch.Counts.Of(sel.State), true
	case len(sel.terms) == 1 && sel.State == "" && sel.index != nil:
		return sel.index.Count(sel.terms[0]), true
	}
	return 0, false
}

// candidates yields the items that may match, and skips the rows where there can be none.
func (sel *selection) candidates(ctx context.Context) (iter.Seq2[*ledger.Item, error], error) {
	b, after := sel.batch, sel.After
	switch {
	case sel.State != "" && *b.Counts.Of(sel.State) == 0:
		after = b.Counts.Total
	case sel.Order == ByConfidence:
		return sel.byConfidence(ctx)
	case len(sel.terms) > 0 && sel.index != nil:
		rarest := slices.MinFunc(sel.terms, func(a, b ledger.Term) int { return cmp.Compare(sel.index.Count(a), sel.index.Count(b)) })
		return sel.store.ItemsWith(ctx, b, sel.index, rarest, after), nil
	case sel.State == job.ItemPending || sel.State == job.ItemRunning:
		first, err := sel.store.FirstUnfinished(ctx, b)
		if err != nil {
			return nil, err
		}
		after = max(after, first-1)
	}
	return sel.store.Items(ctx, b, ledger.Filter{After: after, State: sel.State, ErrorCode: sel.ErrorCode}), nil
}

// byConfidence yields the items that have a confidence, and then the others in row order.
func (sel *selection) byConfidence(ctx context.Context) (_ iter.Seq2[*ledger.Item, error], err error) {
	if err := sel.loadIndex(ctx); err != nil {
		return nil, err
	}
	if !sel.index.HasConfidence() && sel.batch.Counts.Succeeded > 0 {
		return nil, problem.New(problem.Usage, "no answer of batch %s has a confidence; run the job with `--confidence` or `--votes 3` to get one", sel.batch.ID)
	}
	var last *ledger.Item
	rest := ledger.Filter{State: sel.State}
	if sel.After > 0 {
		if last, err = sel.store.Item(ctx, sel.batch, sel.After); err != nil {
			return nil, err
		}
		if !hasConfidence(last) {
			rest.After = sel.After
		}
	}
	return func(yield func(*ledger.Item, error) bool) {
		if rest.After == 0 {
			for item, err := range sel.store.ItemsByConfidence(ctx, sel.batch, sel.index, last) {
				if !yield(item, err) || err != nil {
					return
				}
			}
		}
		for item, err := range sel.store.Items(ctx, sel.batch, rest) {
			if (err != nil || !hasConfidence(item)) && !yield(item, err) {
				return
			}
		}
	}, nil
}

func hasConfidence(item *ledger.Item) bool {
	_, known := item.LeastConfidence()
	return known
}

func (sel *selection) matches(item *ledger.Item) (bool, error) {
	switch {
	case sel.State != "" && item.State != sel.State, sel.ErrorCode != "" && (item.Fault == nil || item.Fault.Code != sel.ErrorCode):
		return false, nil
	case sel.Unreviewed && item.IsReviewed(), sel.Search != "" && !mentions(item, sel.Search), sel.scorer != nil && !sel.Scored.holds(sel.scorer, item):
		return false, nil
	case sel.where != nil:
		return sel.where.holds(item)
	}
	return true, nil
}

// items yields the matches, up to the query's limit.
func (sel *selection) items(ctx context.Context) (iter.Seq2[*ledger.Item, error], error) {
	candidates, err := sel.candidates(ctx)
	return func(yield func(*ledger.Item, error) bool) {
		count := 0
		for item, err := range candidates {
			matches := false
			if err == nil {
				matches, err = sel.matches(item)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !matches {
				continue
			}
			if count++; !yield(item, nil) || count == sel.Limit {
				return
			}
		}
	}, err
}
