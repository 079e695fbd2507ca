package web

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/data/record"
)

const (
	// matrixLabels is how many labels get a line of their own in the confusion matrix.
	matrixLabels  = 12
	maxConfusions = 20
	// maxWrongRows are listed beside the score. The grid has any number.
	maxWrongRows = 500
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
	Choice labelChoice
	Score  *results.Score
	// Labels have the one with the most wrong rows first.
	Labels     []*results.LabelScore
	Matrix     matrix
	Confusions []results.Confusion
	Inputs     []string
	Wrong      []wrongRow
}

type wrongRow struct {
	results.Disagreement
	Cells []record.Value
}

// Scored is the address of some of the rows that the score counts.
func (s *scoreSheet) Scored(parameters ...any) string {
	return amend(s.Rows("field", s.Score.Field, "gold", s.Score.Gold), parameters...)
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
	field, gold := sheet.Choice.Field, sheet.Choice.Gold
	score, err := recall(r.Context(), s, fmt.Sprintf("score %q %q", field, gold), withGold(gold, head.ID), func() (*results.Score, error) {
		return s.svc.Results.Score(r.Context(), head.ID, field, gold, maxWrongRows)
	})
	if err != nil {
		return head.view(sheet).blame(err)
	}
	sheet.Score, sheet.Matrix, sheet.Confusions = score, matrixOf(score), score.Confusions[:min(len(score.Confusions), maxConfusions)]
	sheet.Labels = slices.SortedStableFunc(slices.Values(score.Labels), func(a, b *results.LabelScore) int { return cmp.Compare(b.Support-b.Correct, a.Support-a.Correct) })
	if len(score.Disagreements) > 0 {
		sheet.Inputs, err = s.inputsOf(r.Context(), head.ID, score.Disagreements[0].Input, maxInputs)
	}
	for _, row := range score.Disagreements {
		sheet.Wrong = append(sheet.Wrong, wrongRow{row, cellsOf(record.Parse(row.Input), sheet.Inputs)})
	}
	return head.view(sheet), err
}

// matrix has a row for each right answer and a column for each answer given. Of many labels, it has those most confused.
type matrix struct {
	Columns []string
	Rows    []matrixRow
	// IsPart says that some labels are left out.
	IsPart bool
}

type matrixRow struct {
	Label string
	Cells []matrixCell
	// Others counts the answers with a label that has no column.
	Others int64
}

type matrixCell struct {
	Said  string
	Count int64
	Right bool
	// Heat is the cell's share of its row, from 0 for none to 4.
	Heat int
}

func matrixOf(score *results.Score) (m matrix) {
	include := func(labels ...string) {
		labels = slices.DeleteFunc(labels, func(label string) bool { return label == results.FailedLabel || slices.Contains(m.Columns, label) })
		if len(m.Columns)+len(labels) <= matrixLabels {
			m.Columns = append(m.Columns, labels...)
		}
	}
	counts := map[[2]string]int64{}
	for _, confusion := range score.Confusions {
		include(confusion.Gold, confusion.Predicted)
		counts[[2]string{confusion.Gold, confusion.Predicted}] = confusion.Count
	}
	support := map[string]int64{}
	for _, label := range score.Labels {
		include(label.Label)
		counts[[2]string{label.Label, label.Label}], support[label.Label] = label.Correct, label.Support
	}
	labels := m.Columns
	if m.IsPart = len(labels) < len(score.Labels); score.Failed > 0 {
		m.Columns = append(m.Columns, results.FailedLabel)
	}
	for _, label := range labels {
		row := matrixRow{Label: label, Others: support[label]}
		for _, said := range m.Columns {
			count := counts[[2]string{label, said}]
			row.Cells, row.Others = append(row.Cells, matrixCell{said, count, said == label, int(math.Ceil(4 * portion(count, support[label])))}), row.Others-count
		}
		if support[label] > 0 {
			m.Rows = append(m.Rows, row)
		}
	}
	return m
}
