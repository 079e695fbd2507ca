package web

import (
	"math"
	"net/http"
	"slices"

	"github.com/tranche/tranche/internal/control/results"
)

const (
	// matrixLabels is how many labels get a line of their own in the confusion matrix.
	matrixLabels  = 12
	otherLabels   = "(all others)"
	maxConfusions = 10
)

// labelChoice is the part of a form that names an answer's field and a gold column.
type labelChoice struct {
	Field, Gold     string
	Fields, Columns []string
}

func (s *Server) labelChoice(r *http.Request, id string) (labelChoice, error) {
	fields, columns, err := s.svc.Results.Scorable(r.Context(), id)
	choice := labelChoice{Field: r.Form.Get("field"), Gold: r.Form.Get("gold"), Fields: fields, Columns: columns[:min(len(columns), maxColumns)]}
	if !r.Form.Has("field") && len(fields) > 0 {
		choice.Field = fields[0]
	}
	return choice, err
}

type scoreSheet struct {
	batchHead
	Choice     labelChoice
	Score      *results.Score
	Matrix     matrix
	Confusions []results.Confusion
}

func (s *Server) scorePage(r *http.Request) (*view, error) {
	head, err := s.head(r, "score")
	if err != nil {
		return nil, err
	}
	sheet := &scoreSheet{batchHead: head}
	if sheet.Choice, err = s.labelChoice(r, head.ID); err != nil || sheet.Choice.Gold == "" {
		return head.view(sheet), err
	}
	if sheet.Score, err = s.svc.Results.Score(r.Context(), head.ID, sheet.Choice.Field, sheet.Choice.Gold, listLength); err != nil {
		return head.view(sheet).blame(err)
	}
	sheet.Matrix, sheet.Confusions = matrixOf(sheet.Score), sheet.Score.Confusions[:min(len(sheet.Score.Confusions), maxConfusions)]
	return head.view(sheet), nil
}

// matrix has a row for each right answer and a column for each answer given.
type matrix struct {
	Columns []string
	Rows    []matrixRow
}

type matrixRow struct {
	Label string
	Cells []matrixCell
}

type matrixCell struct {
	Count int64
	Right bool
	// Heat is the cell's share of its row, from 0 for none to 4.
	Heat int
}

func matrixOf(score *results.Score) (m matrix) {
	for _, label := range score.Labels[:min(len(score.Labels), matrixLabels)] {
		m.Columns = append(m.Columns, label.Label)
	}
	named := len(m.Columns)
	if len(score.Labels) > named {
		m.Columns = append(m.Columns, otherLabels)
	}
	labels := len(m.Columns)
	if score.Failed > 0 {
		m.Columns = append(m.Columns, results.FailedLabel)
	}
	place := func(label string) int {
		if at := slices.Index(m.Columns, label); at >= 0 {
			return at
		}
		return named
	}
	for _, label := range m.Columns[:labels] {
		m.Rows = append(m.Rows, matrixRow{label, make([]matrixCell, len(m.Columns))})
	}
	support := make([]int64, labels)
	for _, label := range score.Labels {
		at := min(place(label.Label), labels-1)
		support[at] += label.Support
		m.Rows[at].Cells[at].Count += label.Correct
		// Among the others, right answers and wrong ones share a cell.
		m.Rows[at].Cells[at].Right = at < named
	}
	for _, confusion := range score.Confusions {
		m.Rows[min(place(confusion.Gold), labels-1)].Cells[place(confusion.Predicted)].Count += confusion.Count
	}
	for i, row := range m.Rows {
		for j, cell := range row.Cells {
			if i < named || j != named {
				row.Cells[j].Heat = int(math.Ceil(4 * portion(cell.Count, support[i])))
			}
		}
	}
	m.Rows = slices.DeleteFunc(m.Rows, func(row matrixRow) bool {
		return !slices.ContainsFunc(row.Cells, func(cell matrixCell) bool { return cell.Count > 0 })
	})
	return m
}
