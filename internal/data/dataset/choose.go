package dataset

import (
	"errors"
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/expression"
)

// errEnough ends the reading once the limit's rows have been taken.
var errEnough = errors.New("the limit has been reached")

// chooser applies Where to rows as they are read.
type chooser struct {
	condition *expression.Expression
	// passed counts the rows that were left out.
	passed int64
	// bound has the column of each name in the condition, as of boundAt columns.
	bound   map[string]int
	boundAt int
}

func whereError(err error) error { return problem.New(problem.Usage, "`--where`: %w", err) }

func newChooser(where string) (c chooser, err error) {
	if where != "" {
		// JSON rows may bring a column at any time, so names are checked apart, by checkNames.
		if c.condition, err = expression.CompileForCells(where); err != nil {
			return c, whereError(err)
		}
	}
	return c, nil
}

// leavesOut says whether the condition is false of a row.
func (b *builder) leavesOut(line int64, cells []cell) (bool, error) {
	c := &b.chooser
	if c.condition == nil {
		return false, nil
	}
	if c.boundAt != len(b.columns.list) {
		c.bound, c.boundAt = map[string]int{}, len(b.columns.list)
		for _, written := range c.condition.Uses() {
			if name, found := record.FindName(b.columns.names, written); found {
				c.bound[written] = b.columns.index[name]
			}
		}
		if b.columns.declared {
			if err := b.checkWhereNames(); err != nil {
				return false, err
			}
		}
	}
	holds, err := c.condition.Holds(func(name string) (record.Value, bool) {
		column, found := c.bound[name]
		if at := slices.IndexFunc(cells, func(c cell) bool { return c.column == column }); found && at >= 0 {
			return record.Value(cells[at].value), true
		}
		return "", false
	})
	if err != nil {
		return false, errorAt(line, "`--where`: %v", err)
	}
	if !holds {
		if c.passed++; c.passed%256 == 0 {
			err = b.ctx.Err()
		}
	}
	return !holds, err
}

func (b *builder) checkWhereNames() error {
	if b.opts.Where == "" {
		return nil
	}
	if _, err := expression.Compile(b.opts.Where, b.columns.names); err != nil {
		return whereError(err)
	}
	return nil
}

// offered counts the rows that the source has given so far, chosen or not.
func (b *builder) offered() int64 { return b.staged.Count + b.chooser.passed }
