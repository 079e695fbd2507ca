package pipeline

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
)

// pairRows maps each row of now to a row of then that has the same values in the given columns, and uses none twice.
func pairRows(ctx context.Context, store Ledger, then, now *ledger.Dataset, thenColumns, nowColumns []string) (map[int64]int64, error) {
	unpaired, paired := map[[sha256.Size]byte][]int64{}, map[int64]int64{}
	for row, err := range store.Rows(ctx, then, 0) {
		if err != nil {
			return nil, err
		}
		content := contentOf(row.Data, thenColumns)
		unpaired[content] = append(unpaired[content], row.Number)
	}
	for row, err := range store.Rows(ctx, now, 0) {
		if err != nil {
			return nil, err
		}
		if content := contentOf(row.Data, nowColumns); len(unpaired[content]) > 0 && len(nowColumns) > 0 {
			paired[row.Number], unpaired[content] = unpaired[content][0], unpaired[content][1:]
		}
	}
	return paired, nil
}

// pairColumns lines up those of the same name. If some are gone and others are new, they are taken to have been renamed.
func pairColumns(then, now []string) (thenPaired, nowPaired []string) {
	only := func(names, others []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
	}
	gone, added := only(then, now), only(now, then)
	shared, renamed := only(then, gone), min(len(gone), len(added))
	return slices.Concat(shared, gone[:renamed]), slices.Concat(shared, added[:renamed])
}

func contentOf(data []byte, columns []string) [sha256.Size]byte {
	return sha256.Sum256(record.Parse(data).Texts(columns))
}
