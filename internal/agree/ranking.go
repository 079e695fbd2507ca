package agree

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// guess is one row's, in few bytes.
type guess struct {
	row int32
	// answer is an index into the distinct answers.
	answer int32
	// margin is higher for a surer guess, and negative where there is none.
	margin float32
	// text is a hash of the row.
	text uint32
}

func (g guess) wrong(c calibration) float64 {
	if g.margin < 0 {
		return 1
	}
	return c.wrong(g.margin)
}

// guesses are ranked surest first.
type guesses struct {
	ranked  []guess
	answers [][]string
}

// guess ranks what guesser makes of rows. It returns no labels for a row that it cannot answer.
func (p *planner) guess(ctx context.Context, rows []int32, guesser func(*Row) (labels []string, margin float32)) (*guesses, error) {
	all, numbers := &guesses{ranked: make([]guess, 0, len(rows))}, map[string]int32{}
	for row, err := range p.table.Read(ctx, rows) {
		if err != nil {
			return nil, err
		}
		labels, margin := guesser(row)
		key := strings.Join(labels, "\x00")
		number, known := numbers[key]
		if !known {
			if number = -1; labels != nil && (p.Valid == nil || p.Valid(labels)) {
				number, all.answers = int32(len(all.answers)), append(all.answers, labels)
			}
			numbers[key] = number
		}
		// An answered row is only guessed at to try the guesser.
		if number < 0 || row.Barred && row.Answer == nil {
			margin = -1
		}
		all.ranked = append(all.ranked, guess{row.Number, number, margin, uint32(row.hash())})
	}
	// Ties fall at random, and not in the order of a sorted table.
	p.chance.Shuffle(len(all.ranked), func(i, j int) { all.ranked[i], all.ranked[j] = all.ranked[j], all.ranked[i] })
	slices.SortFunc(all.ranked, func(a, b guess) int { return cmp.Compare(b.margin, a.margin) })
	return all, nil
}

// Ranking is the final guesses, surest first, and the audit's draws among them.
type Ranking struct {
	Rows []int32
	// Guesses are indexes into Answers, and Confidences their estimated chances of being the model's answer.
	Guesses     []int32
	Confidences []float32
	Answers     [][]string
	// Drawn are ranks, in order.
	Drawn []int32
}

// Answer returns the labels that were guessed at a rank.
func (r *Ranking) Answer(rank int) []string { return r.Answers[r.Guesses[rank]] }

// DrawnRows returns the audit's rows, in the table's order.
func (r *Ranking) DrawnRows() []int32 { return r.rowsAt(r.Drawn) }

// rowsAt returns the rows at these ranks, in the table's order.
func (r *Ranking) rowsAt(ranks []int32) []int32 {
	rows := make([]int32, len(ranks))
	for i, rank := range ranks {
		rows[i] = r.Rows[rank]
	}
	slices.Sort(rows)
	return rows
}

// draw makes the guesses final, and only then draws the audit. If that would spare too little, all rows are asked, for this reason.
func (p *planner) draw(all *guesses, c calibration, o outlook, otherwise string) *Step {
	if o.saved <= p.rows()/50 {
		return &Step{Action: AskAll, Reason: otherwise, Estimate: o.estimate}
	}
	n := o.guesses
	r := &Ranking{Rows: make([]int32, n), Guesses: make([]int32, n), Confidences: make([]float32, n), Answers: all.answers}
	ranks := make([]int32, n)
	for rank, g := range all.ranked[:n] {
		r.Rows[rank], r.Guesses[rank], r.Confidences[rank], ranks[rank] = g.row, g.answer, float32(1-c.differs(g.margin)), int32(rank)
	}
	r.Drawn, p.Ranking = p.sample(ranks, o.draws), r
	return &Step{Action: Audit, Rows: r.DrawnRows(), Estimate: o.estimate}
}
