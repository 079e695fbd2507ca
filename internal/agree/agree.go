// Package agree chooses which rows of a table to put to a model, and certifies cheap guesses for the rest.
// It goes in rounds: some to learn from, one to audit, and one for the rows that the audit does not cover.
package agree

import (
	"context"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tranche/tranche/internal/agree/audit"
)

const (
	// MinRows is the smallest table on which guesses can repay their audit.
	MinRows = 300
	// MinOpen is the fewest open rows that can repay one.
	MinOpen = 2 * minDraws
	// MaxRows keeps what is held of each row, about 40 bytes, within memory.
	MaxRows = 10_000_000
)

// Goal is the promise to keep, and how the rows may be asked.
type Goal struct {
	// With probability 1 - Risk, at least Target of the answers are the model's own.
	Target, Risk float64
	// First says that a cheaper model guesses, in place of the classifier.
	First bool
	// FewRounds says that a round may take hours, and Dedupe that equal rows are asked once.
	FewRounds, Dedupe bool
	// Valid, if set, says whether labels make an answer together.
	Valid func(labels []string) bool
}

// Allowed is how many of a table's answers may differ from the model's.
func (g Goal) Allowed(answers int) int { return int(math.Floor((1-g.Target)*float64(answers) + 1e-9)) }

// Fits says whether a table is large enough that an audit could leave half of it unasked.
func (g Goal) Fits(rows int) bool {
	return rows >= MinRows && audit.Test{Guesses: rows, Draws: rows / 2, Allowed: g.Allowed(rows), Risk: g.Risk}.Tolerance() >= 0
}

// Table is the rows and their answers so far.
type Table interface {
	Survey(ctx context.Context) (*Survey, error)
	// Read yields these rows, whose numbers ascend.
	Read(ctx context.Context, rows []int32) iter.Seq2[*Row, error]
}

// Survey lists rows by where they stand, in order. Open rows are those that still need an answer.
type Survey struct {
	Open, Answered []int32
	// Failed counts the rows that the model was asked and did not answer.
	Failed int
}

// Row is what can be known of one.
type Row struct {
	Number  int32
	Columns []string
	Vector  []float32
	// Answer has the model's label for each field, or is nil.
	Answer []string
	// First is the cheaper model's answer, or nil, and Confidence its lowest in any field.
	First      []string
	Confidence float64
	// Cost and FirstCost are what the two answers took, in any one unit, or 0 if that is unknown.
	Cost, FirstCost float64
	// Barred rows must go to the model.
	Barred bool
}

// Action is what a Step asks for.
type Action int

// The actions. AskAll and Release are the last.
const (
	Learn Action = iota
	AskFirst
	Audit
	AskRest
	AskAll
	Release
)

// Step is what to do next. Once its rows have ended, Next is called again.
type Step struct {
	Action Action
	// Rows ascend. For a Release they are those whose guesses are certified.
	Rows []int32
	// Reason explains an AskAll.
	Reason string
	// Estimate is the agreement that guessing all open rows now would reach, or 0 if there is none.
	Estimate float64
	// Findings are set for a Release.
	Findings *Findings
}

// State is all that must outlive a round. Next changes it, and it is stored with the step.
type State struct {
	Seed uint64
	// Rounds counts the steps so far, and Lessons those of them that were to learn.
	Rounds, Lessons int
	// Bets are the guesses at the last lesson's rows, and Trials what came of earlier ones.
	Bets   []Bet
	Trials []Trial
	// Known counts the answers that the bets rest on.
	Known int
	// Tryout lists the rows on which a cheaper model is tried, and Adopted says that it has been asked about all.
	Tryout  []int32
	Adopted bool
	// Ranking is set once the guesses are final.
	Ranking *Ranking
}

// planner takes one step.
type planner struct {
	Goal
	*State
	*Survey
	table  Table
	chance *rand.Rand
}

// Next returns the step that follows from how the table stands.
func Next(ctx context.Context, table Table, goal Goal, state *State) (*Step, error) {
	survey, err := table.Survey(ctx)
	if err != nil {
		return nil, err
	}
	state.Rounds++
	p := &planner{goal, state, survey, table, rand.New(rand.NewPCG(state.Seed, uint64(state.Rounds)))}
	switch {
	case state.Ranking != nil:
		return p.judge(ctx)
	case !goal.Fits(p.rows()):
		return askAll(TooSmall), nil
	case len(p.Open) < MinOpen:
		return askAll("too few rows were left to repay an audit"), nil
	case goal.First:
		return p.tryFirst(ctx)
	}
	return p.learn(ctx)
}

// TooSmall is the reason for a table that the goal does not fit.
const TooSmall = "the table is too small to repay an audit"

func askAll(reason string) *Step { return &Step{Action: AskAll, Reason: reason} }

// rows counts the answers that the table will have if no more rows fail.
func (p *planner) rows() int { return len(p.Open) + len(p.Answered) }

// sample returns up to n of rows, at random and in their order.
func (p *planner) sample(rows []int32, n int) []int32 {
	chosen := make([]int32, 0, min(n, len(rows)))
	for i, row := range rows {
		if p.chance.IntN(len(rows)-i) < n-len(chosen) {
			chosen = append(chosen, row)
		}
	}
	return chosen
}

func has(sorted []int32, row int32) bool {
	_, found := slices.BinarySearch(sorted, row)
	return found
}

// without returns the rows that are not among others, which ascend.
func without(rows, others []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return has(others, row) })
}
