package exports

import (
	"context"
	"iter"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// piece is an item, with its place in a document that was split.
type piece struct {
	*job.Item
	quotes placed
	// document is the row before the first piece, and an invalid row is a document of its own. start and end count characters.
	document, start, end int64
	// filteredOut is set for a piece that is there only for its corrections.
	filteredOut bool

	// elements are those of all its lists, and adopted those that a list has taken over from another piece.
	elements map[jsontext.Pointer]*element
	adopted  map[jsontext.Pointer][]*element
}

func pieceOf(item *job.Item) *piece {
	one := &piece{Item: item, document: item.Row - 1}
	for name, value := range gjson.ParseBytes(item.Input).ForEach {
		switch name.Str {
		case job.PieceColumn:
			one.document = item.Row - max(value.Int(), 1)
		case job.PieceStartColumn:
			one.start = value.Int()
		case job.PieceEndColumn:
			one.end = value.Int()
		}
	}
	return one
}

// quotesWhole says whether it quotes a column that was not split, which even the farthest piece has too.
func (one *piece) quotesWhole() bool {
	row, seen := record.Parse(one.Input), map[string]bool{"": true}
	for _, q := range one.quotes {
		if value, _ := row.Get(q.Column); !seen[q.Column] && int64(utf8.RuneCountInString(value.Text())) != one.end-one.start {
			return true
		}
		seen[q.Column] = true
	}
	return false
}

// pieceReader gives items as pieces, in the same order.
type pieceReader func(iter.Seq2[*job.Item, error]) iter.Seq2[*piece, error]

// singly reads each item with no regard to the others.
func singly(p *pipeline.Pipeline) pieceReader {
	return func(items iter.Seq2[*job.Item, error]) iter.Seq2[*piece, error] {
		return func(yield func(*piece, error) bool) {
			for item, err := range items {
				if err != nil {
					yield(nil, err)
					return
				}
				if !yield(&piece{Item: item, quotes: quotesOf(p, item.Output, item.Input)}, nil) {
					return
				}
			}
		}
	}
}

// splitBatch is a batch whose rows are pieces, as one export sees it.
type splitBatch struct {
	store    Ledger
	batch    *ledger.Batch
	pipeline *pipeline.Pipeline
	// chooses is nil for an export of all rows in their order.
	chooses func(*ledger.Item) (bool, error)
	sorted  bool
	// overlaps says whether any two pieces do.
	overlaps func() (bool, error)
}

// reader holds no more than one document at a time.
func (s *splitBatch) reader(ctx context.Context, d *ledger.Dataset) pieceReader {
	s.overlaps = sync.OnceValues(func() (bool, error) { return anyOverlap(s.store.Rows(ctx, d, 0)) })
	return func(items iter.Seq2[*job.Item, error]) iter.Seq2[*piece, error] {
		return func(yield func(*piece, error) bool) {
			var run []*piece
			flush := func() bool {
				if err := s.settle(ctx, run); err != nil {
					yield(nil, err)
					return false
				}
				for _, one := range run {
					if !yield(one, nil) {
						return false
					}
				}
				run = nil
				return true
			}
			for item, err := range items {
				if err != nil {
					yield(nil, err)
					return
				}
				one := pieceOf(item)
				if run != nil && (s.sorted || one.document != run[0].document) && !flush() {
					return
				}
				one.quotes, run = quotesOf(s.pipeline, item.Output, item.Input), append(run, one)
			}
			if run != nil {
				flush()
			}
		}
	}
}

func anyOverlap(rows iter.Seq2[job.Row, error]) (bool, error) {
	last := &piece{}
	for row, err := range rows {
		one := pieceOf(&job.Item{Row: row.Number, Input: row.Data})
		if err != nil || one.document == last.document && one.start < last.end {
			return true, err
		}
		last = one
	}
	return false, nil
}

// settle decides what the pieces of a run show. They are of one document, and in its order.
func (s *splitBatch) settle(ctx context.Context, run []*piece) error {
	pieces, err := s.withNeighbours(ctx, run)
	if err != nil || len(pieces) < 2 {
		return err
	}
	var outermost []*element
	decided := decisions{}
	for _, one := range pieces {
		if own := one.parse(); !one.filteredOut {
			outermost = append(outermost, own...)
		}
		if one.Corrected {
			history, err := s.store.StandingCorrections(ctx, s.batch, one.Row)
			if err != nil {
				return err
			}
			decided.add(one, history, s.pipeline)
		}
	}
	decided.show(outermost, nil)
	return nil
}

// withNeighbours adds the pieces that bear on a run, and that a filter or an order has kept from it.
func (s *splitBatch) withNeighbours(ctx context.Context, run []*piece) ([]*piece, error) {
	if s.chooses == nil || !s.sorted && s.batch.Review.Changes == 0 {
		return run, nil
	}
	whole := slices.ContainsFunc(run, (*piece).quotesWhole)
	if s.sorted && !whole {
		// One pass in row order is cheaper than a look round each piece.
		if overlaps, err := s.overlaps(); err != nil || !overlaps {
			return run, err
		}
	}
	first, last := run[0], run[len(run)-1]
	for reach := int64(2); ; reach *= 4 {
		var near []*piece
		rest := run
		for item, err := range s.store.Items(ctx, s.batch, ledger.Filter{After: max(first.document, first.Row-reach-1), Through: last.Row + reach}) {
			if err != nil {
				return nil, err
			}
			if len(rest) > 0 && rest[0].Row == item.Number {
				near, rest = append(near, rest[0]), rest[1:]
				continue
			}
			one := pieceOf(item.View(s.batch))
			if one.document != first.document || !whole && (one.end <= first.start || one.start >= last.end) {
				continue
			}
			chosen, err := s.chooses(item)
			if err != nil {
				return nil, err
			}
			if one.filteredOut = !chosen; chosen || one.Corrected {
				one.quotes = quotesOf(s.pipeline, one.Output, one.Input)
			}
			near = append(near, one)
		}
		// It has looked far enough once the farthest rows bear on nothing.
		if near[0].Row > first.Row-reach && near[len(near)-1].Row < last.Row+reach {
			return near, nil
		}
	}
}
