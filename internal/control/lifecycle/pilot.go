package lifecycle

import (
	"cmp"
	"context"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
)

// A row's sorting key holds its group, its length and some bits of its own key, in that order.
const (
	groupBits, lengthBits, tieBits = 14, 24, 26
	maxGroups                      = 10_000
)

// Draw says which rows a pilot is drawn from. Its zero value draws from all that need work.
type Draw struct {
	// Gold is a column in which they must have a value, and By one over whose values they are spread evenly.
	Gold, By string
	// Like names a batch whose own pilot is taken, if that has the same size and data.
	Like string
}

// Check spells the columns as a dataset does, and refuses any that it lacks.
func (d *Draw) Check(columns []string) error {
	for _, column := range []*string{&d.Gold, &d.By} {
		if name, found := record.FindName(columns, *column); found && *column != "" {
			*column = name
		} else if *column != "" {
			return problem.New(problem.Usage, "there is no column %q to draw the pilot by; %s", *column, text.Suggest(*column, columns))
		}
	}
	return nil
}

// cellOf is "" where a row has no value.
func cellOf(row record.Record, column string) string {
	if value, _ := row.Get(column); column != "" && value != record.Null {
		return strings.ToLower(strings.TrimSpace(value.Text()))
	}
	return ""
}

// Population is what a pilot is drawn from: a job's rows, less those that it skips.
type Population struct {
	Pipeline      *pipeline.Pipeline
	Dataset       *ledger.Dataset
	Rows, Skipped int64
}

// PilotRows is DrawRows for a batch. It returns nil if no pilot is asked for.
func (s *Service) PilotRows(ctx context.Context, b *ledger.Batch, n int, draw Draw) ([]int64, error) {
	if n <= 0 && draw.Gold+draw.By != "" {
		return nil, problem.New(problem.Usage, "say how many rows to draw, as in `--pilot 60`")
	}
	if n <= 0 {
		return nil, nil
	}
	p, err := s.Batches.Pipeline(ctx, b)
	if err != nil {
		return nil, err
	}
	d, err := s.Store.DatasetOf(ctx, b)
	if err != nil {
		return nil, err
	}
	return s.DrawRows(ctx, Population{p, d, b.Counts.Total, b.ToSkip.Rows}, n, draw)
}

// DrawRows picks n rows spread evenly over the lengths of those that need work, in row order. They include
// those of any smaller pilot that is drawn alike. It returns no rows if the pilot would be the whole batch.
func (s *Service) DrawRows(ctx context.Context, from Population, n int, draw Draw) ([]int64, error) {
	if int64(n) >= from.Rows-from.Skipped && draw.Gold == "" {
		return []int64{}, nil
	}
	if draw.Like != "" {
		if other, err := s.Store.Batch(ctx, draw.Like); err == nil && other.Dataset == from.Dataset.Number && other.Pilot != nil && other.Pilot.Rows == int64(n) {
			return s.Store.PilotOf(ctx, other)
		}
	}
	sorter := extsort.New(s.Store.Folder())
	defer sorter.Close()
	sizes, err := s.sortCandidates(ctx, from, draw, sorter)
	if err != nil {
		return nil, problem.Default(problem.Store, err)
	}
	if sizes == nil && draw.Gold != "" {
		return nil, problem.New(problem.Usage, "no row has a value in the column %q, so there is none to draw the pilot from", draw.Gold)
	}
	var rows []int64
	wanted, rank := spreadRanks(sizes, n), int64(0)
	for pair, err := range sorter.Sorted() {
		if err != nil {
			return nil, problem.Default(problem.Store, err)
		}
		if wanted[rank] {
			rows = append(rows, int64(pair.Value))
		}
		rank++
	}
	slices.Sort(rows)
	return rows, nil
}

// sortCandidates sorts the rows that may be drawn by group and length, and returns the groups' sizes.
func (s *Service) sortCandidates(ctx context.Context, from Population, draw Draw, sorter *extsort.Sorter) (sizes []int64, _ error) {
	if err := draw.Check(from.Dataset.ColumnNames()); err != nil {
		return nil, err
	}
	groups := map[string]int{}
	for row, err := range s.Store.Rows(ctx, from.Dataset, 0) {
		if err != nil {
			return nil, err
		}
		var fields record.Record
		if from.Skipped > 0 || draw.Gold+draw.By != "" {
			fields = record.Parse(row.Data)
		}
		if row.Invalid != "" || from.Skipped > 0 && from.Pipeline.Skips(fields) || draw.Gold != "" && cellOf(fields, draw.Gold) == "" {
			continue
		}
		value := cellOf(fields, draw.By)
		group, known := groups[value]
		if !known {
			if group = len(sizes); group == maxGroups {
				return nil, problem.New(problem.Usage, "the column %q has more than %s values; give `--pilot-by` one with fewer", draw.By, text.Number(maxGroups))
			}
			groups[strings.Clone(value)], sizes = group, append(sizes, 0)
		}
		sizes[group]++
		// The row's key orders those of one length at random, but the same way each time.
		key := uint64(group)<<(64-groupBits) | uint64(min(len(row.Data), 1<<lengthBits-1))<<tieBits | binary.BigEndian.Uint64(row.Key[:])>>(64-tieBits)
		if err := sorter.Add(extsort.Pair{Key: key, Value: uint64(row.Number)}); err != nil {
			return nil, err
		}
	}
	return sizes, nil
}

// spreadRanks picks up to n places in groups that lie end to end, from each group in turn. Within one it takes
// the middle, then the quarters, the eighths and so on (van der Corput's sequence), so that any start of it is even.
func spreadRanks(sizes []int64, n int) map[int64]bool {
	type group struct {
		start, size, taken int64
		step               uint64
	}
	var groups []*group
	var total int64
	for _, size := range sizes {
		groups, total = append(groups, &group{start: total, size: size}), total+size
	}
	// If there are more groups than rows to draw, the largest are served.
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.size, a.size) })
	picked := map[int64]bool{}
	for len(groups) > 0 {
		for _, g := range groups {
			if len(picked) == n {
				return picked
			}
			for before := len(picked); len(picked) == before; {
				g.step++
				place, _ := bits.Mul64(bits.Reverse64(g.step), uint64(g.size))
				picked[g.start+int64(place)] = true
			}
			g.taken++
		}
		groups = slices.DeleteFunc(groups, func(g *group) bool { return g.taken == g.size })
	}
	return picked
}
