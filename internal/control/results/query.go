package results

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// A page ends early at either of these, so that one request never holds a whole batch or waits on it.
const (
	maxSearchTime = 2 * time.Second
	maxPageBytes  = 16 << 20
)

// Query chooses items. Its zero value chooses all.
type Query struct {
	State     job.ItemState
	ErrorCode string
	// Search is text, in any letter case, that the input, the output or the error must hold.
	Search string
	// Where is a condition over an item, as in: output.label == "bug" and not corrected
	Where string
	// Scored, unless it is zero, chooses by what a score makes of a row.
	Scored Scored
	// Unreviewed leaves out the items that a person has corrected or accepted.
	Unreviewed bool
	// Order is ByConfidence, or else ByRow.
	Order string
	// After is the row that the last page ended with, and Limit is 0 for no limit.
	After int64
	Limit int
}

// The orders of items. ByConfidence puts first those whose least sure field is least sure, and last those with no confidence.
const (
	ByRow        = "row"
	ByConfidence = "confidence"
)

// ItemStates names the states that a query can ask for.
func ItemStates() (names []string) {
	for _, state := range job.ItemStates() {
		names = append(names, string(state))
	}
	return names
}

func (q Query) check() error {
	if q.State != "" && !slices.Contains(ItemStates(), string(q.State)) {
		return problem.New(problem.Usage, "%q is not a state of items; %s", q.State, text.Suggest(string(q.State), ItemStates()))
	}
	if q.Order != "" && q.Order != ByRow && q.Order != ByConfidence {
		return problem.New(problem.Usage, "items cannot be ordered by %q; choose %s or %s", q.Order, ByRow, ByConfidence)
	}
	if q.After < 0 || q.Limit < 0 {
		return problem.New(problem.Usage, "the limit and the row to start after cannot be negative")
	}
	if q.ErrorCode != "" {
		return batches.CheckFaultCode(q.ErrorCode)
	}
	return nil
}

// mentions says whether an item holds the text that is sought. Fields' names do not count, since every item has them.
func mentions(item *ledger.Item, sought string) bool {
	sought = strings.ToLower(sought)
	holds := func(words string) bool { return strings.Contains(strings.ToLower(words), sought) }
	return anyValue(gjson.ParseBytes(item.Data), holds) || anyValue(gjson.ParseBytes(item.Result()), holds) || item.Fault != nil && holds(item.Fault.Message)
}

// anyValue tests each string, number and boolean in a value, at any depth.
func anyValue(value gjson.Result, test func(string) bool) bool {
	switch value.Type {
	case gjson.Null:
		return false
	case gjson.String:
		return test(value.Str)
	case gjson.JSON:
		for _, member := range value.ForEach {
			if anyValue(member, test) {
				return true
			}
		}
		return false
	}
	return test(value.Raw)
}

// Items yields the items that a query chooses.
func (s *Service) Items(ctx context.Context, id string, q Query) (iter.Seq2[*job.Item, error], error) {
	items, _, err := s.Choose(ctx, id, q)
	return items, err
}

// Choose is Items, with the test that each has passed. That takes no account of the query's After and Limit.
func (s *Service) Choose(ctx context.Context, id string, q Query) (_ iter.Seq2[*job.Item, error], chooses func(*ledger.Item) (bool, error), _ error) {
	sel, err := s.selection(ctx, id, q)
	if err != nil {
		return nil, nil, err
	}
	items, err := sel.items(ctx)
	return func(yield func(*job.Item, error) bool) {
		for item, err := range items {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(item.View(sel.batch), nil) {
				return
			}
		}
	}, sel.matches, err
}

// Page returns up to q.Limit items, and the After of the next page, or 0 if there
// is none. A long search gives a short page, which may be empty.
func (s *Service) Page(ctx context.Context, id string, q Query) (page []*job.Item, next int64, err error) {
	sel, err := s.selection(ctx, id, q)
	if err != nil {
		return nil, 0, err
	}
	candidates, err := sel.candidates(ctx)
	if err != nil {
		return nil, 0, err
	}
	page, size, began := []*job.Item{}, 0, time.Now()
	for item, err := range candidates {
		if err != nil {
			return nil, 0, err
		}
		switch matches, err := sel.matches(item); {
		case err != nil:
			return nil, 0, err
		case !matches:
			if time.Since(began) > maxSearchTime {
				return page, item.Number, nil
			}
		case len(page) == max(q.Limit, 1) || size > maxPageBytes:
			return page, page[len(page)-1].Row, nil
		default:
			page, size = append(page, item.View(sel.batch)), size+len(item.Data)+len(item.Output)
		}
	}
	return page, 0, nil
}
