package ledger

import (
	"cmp"
	"context"
	"encoding/binary"
	"iter"
	"math"
	"slices"
)

const (
	// Rows are fetched about a page of a listing at a time.
	fetchRows = 64
	// A range is read whole if more than one in so many of its rows is wanted.
	denseRows = 6
)

// ItemsAt yields the items of rows, in the order given.
func (s *Store) ItemsAt(ctx context.Context, b *Batch, rows []int64) iter.Seq2[*Item, error] {
	return func(yield func(*Item, error) bool) {
		for wanted := range slices.Chunk(rows, fetchRows) {
			found := map[int64]*Item{}
			err := s.read(ctx, func(r *session) error {
				if first, last := slices.Min(wanted), slices.Max(wanted); last-first < denseRows*int64(len(wanted)) {
					page, _ := r.itemPage(b, Filter{After: first - 1, Through: last})
					for _, item := range page {
						found[item.Number] = item
					}
				}
				for _, row := range wanted {
					if found[row] == nil {
						found[row] = r.item(b, row)
					}
				}
				return nil
			})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, row := range wanted {
				if !yield(found[row], nil) {
					return
				}
			}
		}
	}
}

// posted is a row that has a term. Its confidence is set if the term is a band of those.
type posted struct {
	row        int64
	confidence float64
}

func (p posted) compare(other posted) int {
	return cmp.Or(cmp.Compare(p.confidence, other.confidence), cmp.Compare(p.row, other.row))
}

// postings lists in order the rows with a term that come after a given one, in whole blocks, until it has enough.
func (s *Store) postings(ctx context.Context, b *Batch, x *LabelIndex, term Term, after posted, enough int) (rows []int64, err error) {
	size, firstBlock := 2, after.row/blockRows
	if term.Mark == confidenceMark {
		size, firstBlock = 10, 0
	}
	var found []posted
	err = s.read(ctx, func(r *session) error {
		for scan := range r.rows("SELECT block, data FROM postings WHERE term = $1 AND block >= $2 ORDER BY block LIMIT $3", pack(b.Number, x.number(term)), firstBlock, int64(enough)+1) {
			var block int64
			var data []byte
			for scan(&block, &data); len(data) >= size; data = data[size:] {
				p := posted{row: block*blockRows + int64(binary.BigEndian.Uint16(data)) + 1}
				if size > 2 {
					p.confidence = math.Float64frombits(binary.BigEndian.Uint64(data[2:]))
				}
				if p.compare(after) > 0 {
					found = append(found, p)
				}
			}
			if len(found) >= enough {
				break
			}
		}
		return nil
	})
	slices.SortFunc(found, posted.compare)
	for _, p := range found {
		rows = append(rows, p.row)
	}
	return rows, err
}

// ItemsWith yields the items after a row that had a label or a mark when they were indexed, in row order.
func (s *Store) ItemsWith(ctx context.Context, b *Batch, x *LabelIndex, term Term, after int64) iter.Seq2[*Item, error] {
	return func(yield func(*Item, error) bool) {
		for after := after; x.Count(term) > 0; {
			rows, err := s.postings(ctx, b, x, term, posted{row: after}, fetchRows)
			if len(rows) == 0 && err == nil || !s.yieldItems(ctx, b, rows, err, yield) {
				return
			}
			after = rows[len(rows)-1]
		}
	}
}

// ItemsByConfidence yields the items that have a confidence, the least sure first, from the one after a given item or nil.
func (s *Store) ItemsByConfidence(ctx context.Context, b *Batch, x *LabelIndex, after *Item) iter.Seq2[*Item, error] {
	var from posted
	if after != nil {
		from.row = after.Number
		from.confidence, _ = after.LeastConfidence()
	}
	return func(yield func(*Item, error) bool) {
		for band := bandOf(from.confidence); band.Band <= confidenceBands; band.Band++ {
			if x.Count(band) == 0 {
				continue
			}
			if rows, err := s.postings(ctx, b, x, band, from, math.MaxInt32); !s.yieldItems(ctx, b, rows, err, yield) {
				return
			}
		}
	}
}

// yieldItems passes on an error in finding rows, or else their items, and says whether more are wanted.
func (s *Store) yieldItems(ctx context.Context, b *Batch, rows []int64, err error, yield func(*Item, error) bool) bool {
	if err != nil {
		yield(nil, err)
		return false
	}
	for item, err := range s.ItemsAt(ctx, b, rows) {
		if !yield(item, err) || err != nil {
			return false
		}
	}
	return true
}
