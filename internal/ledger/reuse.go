package ledger

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

var upsertAnswers = upsert("answers", 1, "prefix", "item", "seq")

// seqBits of a sorted pair's value hold an entry's number, and the rest its row's.
// Entries count down from lastSeq, so that an answer comes before those that it replaced.
const (
	seqBits = 64 - rowBits
	lastSeq = 1<<seqBits - 1
)

// IndexAnswers makes the answers of batches other than the one with this number, and
// that used one of the models, ready to be found. It reports whether there are
// any. The index is built here, sorted, because keeping one live on a hash
// would slow every run.
func (s *Store) IndexAnswers(ctx context.Context, asker int64, models []string) (found bool, err error) {
	others, err := s.findBatches(ctx, "number <> $1", asker)
	if err != nil {
		return false, err
	}
	for _, b := range slices.Backward(others) {
		calls := b.Books.Spent().Calls + b.Counts.Reused
		related := b.Settings.Fallback() != "" || slices.ContainsFunc(b.Models, func(name string) bool { return slices.Contains(models, name) })
		if calls == 0 || !related {
			continue
		}
		found = true
		if b.IndexedCalls == calls {
			continue
		}
		if err := s.indexBatch(ctx, b); err != nil {
			return false, err
		}
		_, err := s.change(ctx, b, func(_ *session, _ *project, b *Batch) error {
			b.IndexedCalls = calls
			return nil
		})
		if err != nil {
			return false, err
		}
	}
	return found, nil
}

func (s *Store) indexBatch(ctx context.Context, b *Batch) error {
	sorter := extsort.New(s.folder)
	defer sorter.Close()
	err := s.read(ctx, func(r *session) error {
		r.visitEntries(b, func(row int64, e *Entry) {
			if len(e.ReuseKey) >= 8 && e.Outcome == Succeeded {
				r.fail(sorter.Add(extsort.Pair{Key: uint64(answerPrefix(e.ReuseKey)), Value: uint64(row)<<seqBits | uint64(lastSeq-e.Seq)}))
			}
		})
		return nil
	})
	if err != nil {
		return err
	}
	bulk := bulkInsert{ctx: ctx, store: s, into: upsertAnswers}
	previous := int64(-1)
	for pair, err := range sorter.Sorted() {
		if err != nil {
			return s.explain(err)
		}
		if prefix := int64(pair.Key); prefix != previous {
			previous = prefix
			bulk.values = append(bulk.values, prefix, pack(b.Number, int64(pair.Value>>seqBits)), lastSeq-int64(pair.Value&lastSeq))
			if err := bulk.added(200); err != nil {
				return err
			}
		}
	}
	return bulk.flush()
}

func answerPrefix(key []byte) int64 { return sortable(binary.BigEndian.Uint64(key)) }

// Answer is a valid one that a batch got.
type Answer struct {
	Value      []byte
	Confidence job.Confidence
	// Worth is what its call took. It is zero if that is not known.
	Worth Tally
}

// AnswerOf returns that of an entry which has one.
func AnswerOf(e *Entry) *Answer {
	if e.State == Reused || e.Kind == NoteEntry {
		return &Answer{Value: e.Result, Confidence: e.Confidence, Worth: e.Reserved}
	}
	return &Answer{Value: e.Result, Confidence: e.Confidence, Worth: e.Usage}
}

// WorthAt is Worth at today's rates, which may be nil, unless the call was billed more.
func (a *Answer) WorthAt(rates *price.Rates) Tally {
	worth := a.Worth
	if rates != nil {
		usage := model.Usage{InputTokens: worth.Input, OutputTokens: worth.Output, CacheReadTokens: worth.CacheRead, CacheWriteTokens: worth.CacheWrite}
		worth.Cost, worth.Unpriced = max(worth.Cost, int64(rates.Cost(usage))), 0
	}
	return worth
}

// selectAnswer passes over a deleted batch's answers, which are purged only afterwards.
var selectAnswer = fmt.Sprintf(`SELECT e.reuse_key, e.state, e.facts, e.result FROM answers a JOIN entries e ON e.item = a.item AND e.seq = a.seq
	JOIN batches b ON b.number = a.item >> %d WHERE a.prefix = $1 AND b.number <> $2`, rowBits)

// Answer returns the one that a batch other than the one with this number
// got to the request with this key, or nil. The index keeps only the latest.
func (s *Store) Answer(ctx context.Context, asker int64, key []byte) (answer *Answer, err error) {
	err = s.read(ctx, func(r *session) error {
		var e Entry
		var facts []byte
		r.row(selectAnswer, answerPrefix(key), asker)(&e.ReuseKey, (*string)(&e.State), &facts, &e.Result)
		if !bytes.Equal(e.ReuseKey, key) {
			return nil
		}
		r.readFacts(facts, &e)
		answer = AnswerOf(&e)
		return nil
	})
	return answer, err
}

// Newest is a batch number that no stored batch has.
const Newest = 1<<(63-rowBits) - 1
