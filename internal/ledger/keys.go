package ledger

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/problem"
)

const (
	pairSize      = 16
	pairsPerBlock = 240
)

var newKeyBlocks = &table{name: "key_blocks", columns: []string{"dataset", "first_prefix", "first_row", "pairs"}}

// sortable keeps a hash prefix's order in a signed column, at the cost of its last bit.
func sortable(prefix uint64) int64 { return int64(prefix >> 1) }

func appendPair(block []byte, pair extsort.Pair) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(block, pair.Key), pair.Value)
}

func readPair(block []byte) extsort.Pair {
	return extsort.Pair{Key: binary.BigEndian.Uint64(block), Value: binary.BigEndian.Uint64(block[8:])}
}

func blockValues(values []any, dataset int64, block []byte) []any {
	first := readPair(block)
	return append(values, dataset, sortable(first.Key), int64(first.Value), block)
}

func (s *Store) importKeys(ctx context.Context, dataset int64, keys iter.Seq2[extsort.Pair, error]) error {
	bulk := bulkInsert{ctx: ctx, store: s, into: newKeyBlocks}
	var block []byte
	for pair, err := range keys {
		if err != nil {
			return err
		}
		if block = appendPair(block, pair); len(block) == pairSize*pairsPerBlock {
			bulk.values, block = blockValues(bulk.values, dataset, block), nil
			if err := bulk.added(pairSize * pairsPerBlock); err != nil {
				return err
			}
		}
	}
	if block != nil {
		bulk.values = blockValues(bulk.values, dataset, block)
	}
	return bulk.flush()
}

// rowsWithKey returns up to two rows whose keys start with the hexadecimal prefix.
func (s *session) rowsWithKey(dataset int64, prefix string) (found []int64) {
	padded := func(with string) uint64 {
		bound, _ := strconv.ParseUint((prefix + strings.Repeat(with, 16))[:16], 16, 64)
		return bound
	}
	low, high := padded("0"), padded("f")
	var candidates []int64
	for scan := range s.rows(`SELECT pairs FROM key_blocks WHERE dataset = $1 AND first_prefix <= $3 AND first_prefix >=
		COALESCE((SELECT MAX(first_prefix) FROM key_blocks WHERE dataset = $1 AND first_prefix < $2), 0)
		ORDER BY first_prefix LIMIT 8`, dataset, sortable(low), sortable(high)) {
		var block []byte
		for scan(&block); len(block) >= pairSize; block = block[pairSize:] {
			if pair := readPair(block); low <= pair.Key && pair.Key <= high {
				candidates = append(candidates, int64(pair.Value))
			}
		}
	}
	for _, row := range candidates {
		var key []byte
		s.row("SELECT item_key FROM dataset_rows WHERE id = $1", pack(dataset, row))(&key)
		if strings.HasPrefix(hex.EncodeToString(key), prefix) {
			if found = append(found, row); len(found) == 2 {
				break
			}
		}
	}
	return found
}

// RowOfKey finds the one item whose key starts with prefix.
func (s *Store) RowOfKey(ctx context.Context, b *Batch, prefix string) (row int64, err error) {
	digits := strings.ToLower(prefix)
	if digits == "" || strings.Trim(digits, "0123456789abcdef") != "" {
		return 0, problem.New(problem.Usage, "%q is not an item key, which is hexadecimal; see the keys with: `tranche items %s`", prefix, b.ID)
	}
	err = s.read(ctx, func(r *session) error {
		switch rows := r.rowsWithKey(b.Dataset, digits); len(rows) {
		case 0:
			return problem.New(problem.NotFound, "batch %s has no item whose key starts with %s; see the keys with: `tranche items %s`", b.ID, prefix, b.ID)
		case 1:
			row = rows[0]
			return nil
		}
		return problem.New(problem.Usage, "more than one item of batch %s has a key that starts with %s; give more of it", b.ID, prefix)
	})
	return row, err
}

// ItemWithKey returns nil if the batch has no such item.
func (s *Store) ItemWithKey(ctx context.Context, b *Batch, key [32]byte) (item *Item, err error) {
	err = s.read(ctx, func(r *session) error {
		if rows := r.rowsWithKey(b.Dataset, hex.EncodeToString(key[:])); len(rows) > 0 {
			item = r.item(b, rows[0])
		}
		return nil
	})
	return item, err
}
