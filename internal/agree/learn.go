package agree

import (
	"context"
	"hash/fnv"
	"io"
	"maps"
	"slices"

	"github.com/tranche/tranche/internal/agree/classifier"
)

const (
	// A lesson takes one in pace of the unsure rows.
	pace = 5
	// maxAge is that of the oldest trial that still counts.
	maxAge = 2
	// spreadShare of a lesson is drawn from all rows.
	spreadShare = 0.2
	// Learning ends when the unsure rows are no more than stopAt of the smallest lessons.
	stopAt = 1.5
	// reach is as in foresee.
	reach = 1
)

// These keep a round's work and memory the same however large the table is.
const (
	maxExamples = 40_000
	// maxFeatures bounds the numbers that the examples hold together.
	maxFeatures   = 20 << 20
	maxCandidates = 40_000
	maxLesson     = 4000
)

const (
	minLesson = 40
	// maxSlowLessons is how many rounds may go to learning where each takes hours.
	maxSlowLessons = 3
)

// learn trains on all answers so far. It then asks about the rows that it is least sure
// of, for as long as those would have to be asked anyway, and audits once they would not.
func (p *planner) learn(ctx context.Context) (*Step, error) {
	opening := min(max(p.rows()*3/100, 2*minLesson), maxLesson/2)
	if p.FewRounds {
		opening *= 3
	}
	if len(p.Answered) < opening/2 || p.Lessons == 0 && len(p.Answered) < opening {
		if p.Lessons++; p.Lessons > 2 {
			return askAll("too few calls succeeded to learn from"), nil
		}
		return &Step{Action: Learn, Rows: p.sample(p.Open, max(opening-len(p.Answered), minLesson))}, nil
	}
	examples, full, err := p.examples(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.settleBets(ctx); err != nil {
		return nil, err
	}
	model, err := classifier.Train(ctx, examples)
	if err != nil {
		return nil, err
	}
	c, guesser := p.calibrate(p.Trials), func(row *Row) ([]string, float32) { return model.Predict(classifier.Extract(row.Columns, row.Vector)) }
	guesses, err := p.guess(ctx, p.sample(p.Open, maxCandidates), guesser)
	if err != nil {
		return nil, err
	}
	o := p.foresee(guesses.ranked, c, reach)
	least, unsure := min(max(p.rows()*3/200, minLesson), maxLesson), len(p.Open)-o.likely
	size := min(max(unsure/pace, least), max(len(p.Answered)/2, least), maxLesson)
	if p.FewRounds {
		size = min(max(unsure/3, least), 3*maxLesson)
	}
	if len(p.Trials) == 0 && !p.FewRounds {
		size = least
	}
	if float64(unsure) > stopAt*float64(least) && !full && len(p.Open)-size >= MinOpen && (!p.FewRounds || p.Lessons < maxSlowLessons) {
		p.Lessons++
		return &Step{Action: Learn, Rows: p.lesson(guesses, c, size), Estimate: o.estimate}, nil
	}
	if len(guesses.ranked) < len(p.Open) && o.saved > 0 {
		if guesses, err = p.guess(ctx, p.Open, guesser); err != nil {
			return nil, err
		}
		o = p.foresee(guesses.ranked, c, reach)
	}
	return p.draw(guesses, c, o, "too little could be learnt from the model's answers"), nil
}

// examples returns the answered rows in a random order. full says that there is no room for more.
func (p *planner) examples(ctx context.Context) (examples []classifier.Example, full bool, err error) {
	rows, size, seen := p.sample(p.Answered, maxExamples), 0, map[uint64]bool{}
	full = len(rows) == maxExamples
	for row, err := range p.table.Read(ctx, rows) {
		if err != nil {
			return nil, false, err
		}
		// Rows that shared one call would vouch for each other in a trial.
		sum := row.hash()
		if row.Answer == nil || p.Dedupe && seen[sum] {
			continue
		}
		e := classifier.Example{Features: classifier.Extract(row.Columns, row.Vector), Labels: row.Answer}
		examples, size, seen[sum] = append(examples, e), size+e.Size(), true
		for last := len(examples) - 1; size > maxFeatures && last > 0; last-- {
			at := p.chance.IntN(last + 1)
			size -= examples[at].Size()
			examples[at], examples, full = examples[last], examples[:last], true
		}
	}
	p.chance.Shuffle(len(examples), func(i, j int) { examples[i], examples[j] = examples[j], examples[i] })
	return examples, full, nil
}

func (r *Row) hash() uint64 {
	hash := fnv.New64a()
	for _, cell := range r.Columns {
		_, _ = io.WriteString(hash, cell+"\x00") // Hashes never fail.
	}
	return hash.Sum64()
}

// Bet is a guess at a row that is being asked.
type Bet struct {
	Row    int32
	Margin float32
	Labels []string
}

// settleBets turns the last lesson into trials. Unlike held-out examples, which were picked for being hard, its rows were as open as the rest.
func (p *planner) settleBets(ctx context.Context) error {
	p.Trials = slices.DeleteFunc(p.Trials, func(t Trial) bool { return p.age(t) > maxAge })
	bets := map[int32]Bet{}
	for _, bet := range p.Bets {
		bets[bet.Row] = bet
	}
	for row, err := range p.table.Read(ctx, slices.Sorted(maps.Keys(bets))) {
		if err != nil {
			return err
		}
		if bet := bets[row.Number]; row.Answer != nil {
			p.Trials = append(p.Trials, Trial{bet.Margin, !slices.Equal(bet.Labels, row.Answer), p.Known})
		}
	}
	p.Bets = nil
	return nil
}

// lesson picks the least sure rows. Some are drawn from all, by their chance of being wrong, so that wide margins are tried too.
func (p *planner) lesson(all *guesses, c calibration, size int) (rows []int32) {
	total, spread := 0.0, spreadShare*float64(size)
	for _, g := range all.ranked {
		total += g.wrong(c)
	}
	if len(p.Trials) == 0 {
		spread = float64(size) / 2
	}
	p.Known = len(p.Answered)
	copies, unsure := map[uint32]int{}, size-int(spread)
	for _, g := range slices.Backward(all.ranked) {
		// A second copy of a row shows whether the model repeats itself, and a third shows nothing.
		if copies[g.text]++; copies[g.text] <= 2 && len(rows) < unsure || p.chance.Float64()*total < spread*g.wrong(c) {
			if rows = append(rows, g.row); g.margin >= 0 {
				p.Bets = append(p.Bets, Bet{g.row, g.margin, all.answers[g.answer]})
			}
		}
	}
	slices.Sort(rows)
	return rows
}
