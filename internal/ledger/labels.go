package ledger

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/wait"
)

// The index of labels is kept in blocks of rows, and brought up to date by whoever reads it, so that a
// run pays nothing for it. Terms are numbered from 1. Under the term 0, the block -1 holds the
// LabelIndex and each other block its blockSummary. A posting is a list of offsets into its block,
// each followed by its exact confidence if the term is a band of those.
const (
	blockRows       = 2048
	headBlock       = -1
	blocksPerCommit = 4
)

var upsertPostings = upsert("postings", 2, "term", "block", "data")

// LabelIndex counts the items of a batch that have each term.
type LabelIndex struct {
	Terms []TermCount `json:"terms"`
	// AsOf is what it is up to date with, and Settled counts the first blocks, which had no unfinished row then.
	AsOf    progress `json:"as_of"`
	Settled int64    `json:"settled"`
}

// TermCount is how many items have a term.
type TermCount struct {
	Term
	Rows int64 `json:"rows"`
}

// progress changes whenever a result does.
type progress struct{ Revision, Finished, Changes int64 }

func progressOf(b *Batch) progress {
	return progress{b.Revision, b.Counts.Finished(), b.Review.Changes}
}

type blockSummary struct {
	Finished int64           `json:"finished"`
	Rows     map[int64]int64 `json:"rows_by_term"`
}

// number is 0 for a term that no item has ever had.
func (x *LabelIndex) number(term Term) int64 {
	return int64(slices.IndexFunc(x.Terms, func(known TermCount) bool { return known.Term == term }) + 1)
}

// Count says how many items have a term.
func (x *LabelIndex) Count(term Term) int64 {
	if number := x.number(term); number > 0 {
		return x.Terms[number-1].Rows
	}
	return 0
}

// HasConfidence says whether any item has one.
func (x *LabelIndex) HasConfidence() bool {
	return slices.ContainsFunc(x.Terms, func(known TermCount) bool { return known.Mark == confidenceMark && known.Rows > 0 })
}

func (s *session) readSummary(b *Batch, block int64, into any) {
	var data []byte
	s.row("SELECT data FROM postings WHERE term = $1 AND block = $2", pack(b.Number, 0), block)(&data)
	s.decode(data, into)
}

func (s *session) finishedIn(b *Batch, block int64) (finished int64) {
	s.row("SELECT COUNT(*) FROM items WHERE id > $1 AND id <= $2 AND state IN ('succeeded', 'failed', 'skipped')",
		pack(b.Number, block*blockRows), pack(b.Number, (block+1)*blockRows))(&finished)
	return finished
}

// IndexLabels brings the index of a batch's labels up to date, and returns it. fields are
// the closed ones, and always the same. It reads only the blocks in which something has changed.
func (s *Store) IndexLabels(ctx context.Context, b *Batch, fields []string) (*LabelIndex, error) {
	x := &LabelIndex{}
	var stale []int64
	var settled int64
	err := s.read(ctx, func(r *session) error {
		if r.readSummary(b, headBlock, x); x.AsOf != progressOf(b) {
			stale, settled = r.staleBlocks(b, x)
		}
		return nil
	})
	for err == nil && x.AsOf != progressOf(b) {
		blocks := stale[:min(len(stale), blocksPerCommit)]
		stale = stale[len(blocks):]
		err = s.write(ctx, func(t *session) error {
			now := t.batch(b.Number)
			if now == nil {
				return deleted(b)
			}
			x = &LabelIndex{}
			t.readSummary(b, headBlock, x)
			for _, block := range blocks {
				t.indexBlock(now, x, block, fields)
			}
			if len(stale) == 0 {
				x.AsOf, x.Settled = progressOf(b), settled
			}
			t.insert(upsertPostings, pack(b.Number, 0), int64(headBlock), t.encode(x))
			return nil
		})
		if err == nil && len(stale) > 0 && !wait.For(ctx, commitGap) {
			err = ctx.Err()
		}
	}
	return x, err
}

// staleBlocks lists the blocks whose results may have changed, and counts the first blocks that are finished.
func (s *session) staleBlocks(b *Batch, x *LabelIndex) (stale []int64, settled int64) {
	redone := s.isRedoneSince(b, x.AsOf.Revision)
	if !redone {
		settled = x.Settled
	}
	for block := settled; block*blockRows < b.Counts.Total; block++ {
		var summary blockSummary
		s.readSummary(b, block, &summary)
		finished := s.finishedIn(b, block)
		if redone || finished != summary.Finished {
			stale = append(stale, block)
		}
		if block == settled && finished == blockRows {
			settled++
		}
	}
	for _, row := range s.correctedRows(b, x.AsOf.Changes+1, b.Review.Changes) {
		stale = append(stale, (row-1)/blockRows)
	}
	slices.Sort(stale)
	return slices.Compact(stale), settled
}

// indexBlock replaces a block's postings, and moves the index's counts by the difference.
func (s *session) indexBlock(b *Batch, x *LabelIndex, block int64, fields []string) {
	var old blockSummary
	s.readSummary(b, block, &old)
	for number, rows := range old.Rows {
		if number < 1 || number > int64(len(x.Terms)) {
			s.fail(errDamaged)
			return
		}
		x.Terms[number-1].Rows -= rows
		s.later("DELETE FROM postings WHERE term = $1 AND block = $2", pack(b.Number, number), block)
	}
	numbers := make(map[Term]int64, len(x.Terms))
	for i, known := range x.Terms {
		numbers[known.Term] = int64(i + 1)
	}
	summary, postings := blockSummary{Finished: s.finishedIn(b, block), Rows: map[int64]int64{}}, map[int64][]byte{}
	s.visitAnswered(b, block, func(item *Item) {
		for _, term := range item.Terms(fields) {
			if numbers[term] == 0 {
				x.Terms = append(x.Terms, TermCount{Term: term})
				numbers[term] = int64(len(x.Terms))
			}
			number := numbers[term]
			x.Terms[number-1].Rows++
			summary.Rows[number]++
			postings[number] = binary.BigEndian.AppendUint16(postings[number], uint16((item.Number-1)%blockRows))
			if term.Mark == confidenceMark {
				least, _ := item.LeastConfidence()
				postings[number] = binary.BigEndian.AppendUint64(postings[number], math.Float64bits(least))
			}
		}
	})
	values := []any{pack(b.Number, 0), block, s.encode(summary)}
	for number, data := range postings {
		values = append(values, pack(b.Number, number), block, data)
	}
	s.insert(upsertPostings, values...)
}

// visitAnswered shows visit the items of a block that the model or a person has answered, in no set order.
func (s *session) visitAnswered(b *Batch, block int64, visit func(*Item)) {
	f := Filter{State: job.ItemSucceeded, After: block * blockRows, Through: min((block+1)*blockRows, b.Counts.Total)}
	others := map[int64]bool{}
	for _, c := range s.corrections(b, f.After+1, f.Through) {
		others[c.Row] = true
	}
	for f.After < f.Through && s.err == nil {
		var page []*Item
		page, f.After = s.itemPage(b, f)
		for _, item := range page {
			delete(others, item.Number)
			visit(item)
		}
	}
	for row := range others {
		visit(s.item(b, row))
	}
}
