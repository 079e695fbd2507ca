package dataset

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

// Stores hold keys and version ids, so these encodings must never change.
const (
	invalidTag  = "tranche/invalid-row/1\n"
	identityTag = "tranche/identity/1\n"
	repeatTag   = "tranche/repeat/1\n"
	versionTag  = "tranche/dataset/1\n"
)

// hashRow adds a row to the version, and returns the key it has unless an
// earlier row has the same.
func (b *builder) hashRow(id, data []byte, invalid bool) [32]byte {
	tag := job.RowTag
	if invalid {
		tag = invalidTag
	}
	b.scratch = append(append(b.scratch[:0], tag...), data...)
	sum := sha256.Sum256(b.scratch)
	b.scratch = append(b.scratch[:0], sum[:]...)
	b.version.Write(b.scratch)
	if id == nil {
		return sum
	}
	if id[0] == '"' { // 7 and "7" are one identity
		id = id[1 : len(id)-1]
	}
	b.scratch = append(append(b.scratch[:0], identityTag...), id...)
	return sha256.Sum256(b.scratch)
}

func (b *builder) versionID() string {
	encoded := b.version.Sum([]byte(versionTag))
	encoded = record.AppendString(encoded, b.staged.IdentityField)
	for _, c := range b.columns.list {
		// With no rows, only the names tell two tables apart.
		if c.override != "" || b.staged.Count == 0 {
			encoded = record.AppendString(record.AppendString(encoded, c.Name), c.override)
		}
	}
	sum := sha256.Sum256(encoded)
	return job.VersionPrefix + hex.EncodeToString(sum[:16])
}

func keyPair(key [32]byte, number int64) extsort.Pair {
	return extsort.Pair{Key: binary.BigEndian.Uint64(key[:]), Value: uint64(number)}
}

// applyRepeat gives a key of its own to a row whose hash an earlier row has.
// For a row with an identity, note is the line of the first such row, and the
// repeat is invalid. For any other row it is the rank among identical rows.
func applyRepeat(row *job.Row, note uint64) {
	if row.ID != nil {
		row.Invalid = invalidText(row.Line, repeatedIdentity(row.ID, note))
		note = uint64(row.Number)
	}
	encoded := append(append(make([]byte, 0, 64), repeatTag...), row.Key[:]...)
	row.Key = sha256.Sum256(binary.BigEndian.AppendUint64(encoded, note))
}

func repeatedIdentity(id []byte, firstLine uint64) string {
	return fmt.Sprintf("duplicate identity %s, repeated from line %d; each row needs its own", quote(record.Value(id).Text()), firstLine)
}

// settleRepeats finds the rows that share a hash and, if there are any, redoes
// what was worked out before they were known.
func (b *builder) settleRepeats() error {
	s := b.staged
	found, err := b.findRepeats()
	if err != nil || !found {
		return err
	}
	if err := s.keys.Close(); err != nil {
		return err
	}
	s.keys, s.Invalid, s.Errors = extsort.New(b.opts.TempDir), 0, nil
	recount := b.opts.SkipInvalid && b.opts.IdentityField != ""
	if recount {
		b.columns.forgetRows()
	}
	for row, err := range s.Rows() {
		if err == nil && row.Number%256 == 0 {
			err = b.ctx.Err()
		}
		if err != nil {
			return err
		}
		if err := s.keys.Add(keyPair(row.Key, row.Number)); err != nil {
			return err
		}
		if row.Invalid != "" {
			b.noteInvalid(row.Line, row.Invalid[len(invalidText(row.Line, "")):])
		} else if recount {
			b.columns.observeObject(row.Line, row.Data)
		}
	}
	return nil
}

// findRepeats walks the sorted hash prefixes, and compares whole hashes only
// where prefixes are equal.
func (b *builder) findRepeats() (found bool, err error) {
	type original struct {
		entry
		repeats uint64
	}
	var (
		s        = b.staged
		previous extsort.Pair
		group    []original
	)
	read := func(number uint64) (entry, error) {
		_, err := s.entries.file.ReadAt(b.entry[:], int64(number-1)*int64(len(b.entry)))
		return b.entry, err
	}
	for pair, err := range s.keys.Sorted() {
		if err == nil && pair.Value%256 == 0 {
			err = b.ctx.Err()
		}
		if err != nil {
			return false, err
		}
		if pair.Key != previous.Key || previous.Value == 0 {
			previous, group = pair, group[:0]
			continue
		}
		if len(group) == 0 {
			first, err := read(previous.Value)
			if err != nil {
				return false, err
			}
			group = append(group, original{entry: first})
		}
		e, err := read(pair.Value)
		if err != nil {
			return false, err
		}
		at := slices.IndexFunc(group, func(o original) bool { return o.hash() == e.hash() })
		if at < 0 {
			group = append(group, original{entry: e})
			continue
		}
		group[at].repeats++
		note := group[at].repeats
		if hasIdentity := e.size(0) > 0; hasIdentity {
			note = uint64(group[at].line())
		}
		if err := s.repeats.Add(extsort.Pair{Key: pair.Value, Value: note}); err != nil {
			return false, err
		}
		found = true
	}
	return found, nil
}
