package job

import "crypto/sha256"

// RowTag comes before a row's content in its hash. Stores hold such keys, so it must never change.
const RowTag = "tranche/row/1\n"

// RepeatKey returns the row's key if an identical row comes before it, and
// otherwise nil. It gives each of them an answer of its own to reuse.
func (r *Row) RepeatKey() []byte {
	if r.ID != nil || r.Key == sha256.Sum256(append([]byte(RowTag), r.Data...)) {
		return nil
	}
	return r.Key[:]
}
