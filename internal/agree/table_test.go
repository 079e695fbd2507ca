package agree

import (
	"context"
	"iter"
	"slices"
	"testing"
)

// table is one in memory. A row with no Answer fails when it is asked.
type table struct {
	rows         []Row
	asked, first []bool
}

func newTable(rows []Row) *table {
	return &table{rows, make([]bool, len(rows)), make([]bool, len(rows))}
}

func (t *table) Survey(context.Context) (*Survey, error) {
	s := &Survey{}
	for i := range t.rows {
		switch {
		case !t.asked[i]:
			s.Open = append(s.Open, int32(i+1))
		case t.rows[i].Answer == nil:
			s.Failed++
		default:
			s.Answered = append(s.Answered, int32(i+1))
		}
	}
	return s, nil
}

func (t *table) Read(_ context.Context, rows []int32) iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) {
		var row Row
		for _, number := range rows {
			row = t.rows[number-1]
			if row.Number = number; !t.asked[number-1] {
				row.Answer, row.Cost = nil, 0
			}
			if !t.first[number-1] {
				row.First, row.FirstCost = nil, 0
			}
			if !yield(&row, nil) {
				return
			}
		}
	}
}

// outcome is how a run ended.
type outcome struct {
	*Step
	*State
	answers, guessed, wrong, firstCalls int
}

func (o outcome) agreement() float64 { return 1 - float64(o.wrong)/float64(o.answers) }

func (o outcome) avoided() float64 { return float64(o.guessed) / float64(o.answers) }

// run takes a table through its rounds, and fails if any row is asked twice.
func (t *table) run(tb testing.TB, goal Goal, seed uint64) outcome {
	tb.Helper()
	return t.runFrom(tb, goal, &State{Seed: seed})
}

func (t *table) runFrom(tb testing.TB, goal Goal, state *State) outcome {
	tb.Helper()
	o := outcome{State: state}
	for o.Step == nil || o.Action != Release && o.Action != AskAll {
		var err error
		if o.Step, err = Next(context.Background(), t, goal, o.State); err != nil || o.Rounds > 100 {
			tb.Fatalf("round %d: %v", o.Rounds, err)
		}
		for _, row := range o.Rows {
			switch {
			case t.asked[row-1]:
				tb.Fatalf("row %d has been asked, and is in a step of action %d", row, o.Action)
			case o.Action == AskFirst:
				t.first[row-1] = true
				o.firstCalls++
			case o.Action != Release:
				t.asked[row-1] = true
			}
		}
	}
	if o.Action == Release {
		for rank, row := range o.Ranking.Rows {
			if !has(o.Rows, row) {
				continue
			}
			if o.guessed++; !slices.Equal(o.Ranking.Answer(rank), t.rows[row-1].Answer) {
				o.wrong++
			}
		}
	}
	for i, row := range t.rows {
		if row.Answer != nil || o.Action == Release && !t.asked[i] {
			o.answers++
		}
	}
	return o
}
