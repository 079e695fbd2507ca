package agree

import (
	"context"
	"slices"

	"github.com/tranche/tranche/internal/agree/audit"
)

// Findings are what the audit showed of the guesses that stand.
type Findings struct {
	// Draws counts the audited rows that rank among them, and Agreed those that were guessed right.
	Draws, Agreed int
	Labels        []LabelFindings
}

// LabelFindings are those of one label of one field.
type LabelFindings struct {
	Field int
	Label string
	// Given counts the draws to which the model gave the label, and Found those that were guessed to have it.
	Given, Found int
	// Guessed counts the rows that get it as a guess.
	Guessed int
}

// IsVanishing says whether the guesses seem to miss most of the label's rows.
func (l LabelFindings) IsVanishing() bool {
	return 2*l.Found < l.Given && (l.Given > 1 || l.Guessed == 0)
}

// draw is an audited guess.
type draw struct {
	rank int
	// answer is nil if the call failed, which counts as wrong.
	answer []string
	wrong  bool
}

type fieldLabel struct {
	field int
	label string
}

// judge reads the audit. The guesses are released last, since each row that fails meanwhile lowers the allowance.
func (p *planner) judge(ctx context.Context) (*Step, error) {
	r := p.Ranking
	drawn := r.DrawnRows()
	if unasked := without(drawn, without(drawn, p.Open)); len(unasked) > 0 {
		return &Step{Action: Audit, Rows: unasked}, nil
	}
	draws, err := p.readDraws(ctx, drawn)
	if err != nil {
		return nil, err
	}
	cut := p.cut(draws)
	draws = slices.DeleteFunc(draws, func(d draw) bool { return d.rank >= cut })
	// Any part of a certified set is certified too.
	poor := p.poorAnswers(draws)
	var standing []int32
	for rank, row := range r.Rows[:cut] {
		if !poor[r.Guesses[rank]] && has(p.Open, row) {
			standing = append(standing, int32(rank))
		}
	}
	if len(standing) == 0 {
		return askAll("the audit found too many of the guesses wrong"), nil
	}
	rows := r.rowsAt(standing)
	draws = slices.DeleteFunc(draws, func(d draw) bool { return poor[r.Guesses[d.rank]] })
	findings := p.findings(draws, standing)
	estimate := 1 - float64(findings.Draws-findings.Agreed)/float64(max(findings.Draws, 1))*float64(len(rows))/float64(p.rows())
	if len(rows) < len(p.Open) {
		return &Step{Action: AskRest, Rows: without(p.Open, rows)}, nil
	}
	return &Step{Action: Release, Rows: rows, Findings: findings, Estimate: estimate}, nil
}

// readDraws returns the draws in the order of their ranks, whatever that of the replies was.
func (p *planner) readDraws(ctx context.Context, rows []int32) ([]draw, error) {
	r, answers := p.Ranking, map[int32][]string{}
	for row, err := range p.table.Read(ctx, rows) {
		if err != nil {
			return nil, err
		}
		answers[row.Number] = row.Answer
	}
	draws := make([]draw, len(r.Drawn))
	for i, rank := range r.Drawn {
		answer := answers[r.Rows[rank]]
		draws[i] = draw{int(rank), answer, !slices.Equal(answer, r.Answer(int(rank)))}
	}
	return draws, nil
}

// cut returns the rank above which guesses are certified, and not shown to be poor.
func (p *planner) cut(draws []draw) int {
	var ranks []int
	var wrong []bool
	for _, d := range draws {
		if d.wrong {
			ranks = append(ranks, d.rank)
		}
	}
	cut := audit.Test{Guesses: len(p.Ranking.Rows), Draws: len(draws), Allowed: p.Allowed(p.rows()), Risk: p.Risk}.Cut(ranks)
	for _, d := range draws {
		if d.rank < cut {
			wrong = append(wrong, d.wrong)
		}
	}
	switch keep := audit.Trim(wrong); keep {
	case 0:
		return 0
	case len(wrong):
		return cut
	default:
		return draws[keep].rank
	}
}

// poorAnswers marks those that hold a label which the audit shows to be guessed badly.
func (p *planner) poorAnswers(draws []draw) []bool {
	guessed, wrong := map[fieldLabel]int{}, map[fieldLabel]int{}
	for _, d := range draws {
		for field, label := range p.Ranking.Answer(d.rank) {
			if guessed[fieldLabel{field, label}]++; d.wrong {
				wrong[fieldLabel{field, label}]++
			}
		}
	}
	poor := make([]bool, len(p.Ranking.Answers))
	for i, answer := range p.Ranking.Answers {
		for field, label := range answer {
			poor[i] = poor[i] || audit.IsPoor(guessed[fieldLabel{field, label}], wrong[fieldLabel{field, label}])
		}
	}
	return poor
}

func (p *planner) findings(draws []draw, standing []int32) *Findings {
	f, places := &Findings{Draws: len(draws)}, map[fieldLabel]int{}
	of := func(field int, label string) *LabelFindings {
		at, known := places[fieldLabel{field, label}]
		if !known {
			at, f.Labels = len(f.Labels), append(f.Labels, LabelFindings{Field: field, Label: label})
			places[fieldLabel{field, label}] = at
		}
		return &f.Labels[at]
	}
	for _, d := range draws {
		if !d.wrong {
			f.Agreed++
		}
		for field, label := range d.answer {
			if of(field, label).Given++; label == p.Ranking.Answer(d.rank)[field] {
				of(field, label).Found++
			}
		}
	}
	for _, rank := range standing {
		for field, label := range p.Ranking.Answer(int(rank)) {
			of(field, label).Guessed++
		}
	}
	return f
}
