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
	// After is the row that the last page ended with, and Limit is 0 for no limit.
	After int64
	Limit int
}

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
	if q.After < 0 || q.Limit < 0 {
		return problem.New(problem.Usage, "the limit and the row to start after cannot be negative")
	}
	if q.ErrorCode != "" {
		return batches.CheckFaultCode(q.ErrorCode)
	}
	return nil
}

// matcher says whether an item holds the text that is sought. Fields' names do not count, since every item has them.
func (q Query) matcher() func(*job.Item) bool {
	sought := strings.ToLower(q.Search)
	holds := func(words string) bool { return strings.Contains(strings.ToLower(words), sought) }
	return func(item *job.Item) bool {
		return sought == "" || anyValue(gjson.ParseBytes(item.Input), holds) || anyValue(gjson.ParseBytes(item.Output), holds) ||
			item.Error != nil && holds(item.Error.Message)
	}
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

// candidates yields the items in the query's state, and skips the rows where there can be none.
func (s *Service) candidates(ctx context.Context, id string, q Query) (iter.Seq2[*job.Item, error], error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	b, err := s.Store.Batch(ctx, id)
	if err != nil {
		return nil, err
	}
	switch {
	case q.State != "" && *b.Counts.Of(q.State) == 0:
		q.After = b.Counts.Total
	case q.State == job.ItemPending || q.State == job.ItemRunning:
		first, err := s.Store.FirstUnfinished(ctx, b)
		if err != nil {
			return nil, err
		}
		q.After = max(q.After, first-1)
	}
	return s.Store.Views(ctx, b, ledger.Filter{After: q.After, State: q.State, ErrorCode: q.ErrorCode}), nil
}

// Items yields a batch's items in row order.
func (s *Service) Items(ctx context.Context, id string, q Query) (iter.Seq2[*job.Item, error], error) {
	candidates, err := s.candidates(ctx, id, q)
	if err != nil {
		return nil, err
	}
	matches := q.matcher()
	return func(yield func(*job.Item, error) bool) {
		count := 0
		for item, err := range candidates {
			if err == nil && !matches(item) {
				continue
			}
			if count++; !yield(item, err) || count == q.Limit {
				return
			}
		}
	}, nil
}

// Page returns up to q.Limit items, and the After of the next page, or 0 if there
// is none. A long search gives a short page, which may be empty.
func (s *Service) Page(ctx context.Context, id string, q Query) (page []*job.Item, next int64, err error) {
	candidates, err := s.candidates(ctx, id, q)
	if err != nil {
		return nil, 0, err
	}
	page, size := []*job.Item{}, 0
	matches, began := q.matcher(), time.Now()
	for item, err := range candidates {
		switch {
		case err != nil:
			return nil, 0, err
		case !matches(item):
			if time.Since(began) > maxSearchTime {
				return page, item.Row, nil
			}
		case len(page) == max(q.Limit, 1) || size > maxPageBytes:
			return page, page[len(page)-1].Row, nil
		default:
			page, size = append(page, item), size+len(item.Input)+len(item.Output)
		}
	}
	return page, 0, nil
}
