package review

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

// Findings is what an audit shows so far. Every range is at 95% confidence.
type Findings struct {
	BatchID string `json:"batch_id"`
	// Rows counts the answers that the sample was drawn from, and LeftOut the rows that had none, such as those that failed.
	Rows    int64 `json:"rows"`
	LeftOut int64 `json:"left_out_rows"`
	// Drawn counts the sample's rows, and Answered those that a person has done.
	Drawn    int64 `json:"drawn_rows"`
	Answered int64 `json:"answered_rows"`
	// Outdated says that rows have been run again since the draw, so that the findings are of the answers as they were.
	Outdated bool `json:"outdated"`
	// Fields has those that a person has given any value for.
	Fields map[string]*FieldFindings `json:"fields"`
	// InOrder has the same, as the schema lists them.
	InOrder []*FieldFindings `json:"-"`
}

// FieldFindings is what an audit shows of one field.
type FieldFindings struct {
	Name string `json:"-"`
	// Skipped counts the rows without a value that come before the last with one. Ranges allow for any answer to them.
	Answered int64 `json:"answered_rows"`
	Skipped  int64 `json:"skipped_rows"`
	// Accuracy is the share of all the model's answers that the person would agree with.
	Accuracy job.Range `json:"accuracy"`
	// MoreRows is how many more would halve the part of its range that is due to chance.
	MoreRows int64 `json:"more_rows_to_halve"`
	// Shares are those that the labels of a closed field would have if the person did every row, and ModelShares the model's.
	Shares      map[string]job.Range `json:"shares"`
	ModelShares map[string]float64   `json:"model_shares"`
	// Ranked has the same, the commonest first.
	Ranked []LabelShare `json:"-"`
}

// LabelShare is one label's.
type LabelShare struct {
	Label string
	Model float64
	job.Range
}

// IsGuess says that so many rows were skipped that only the ranges mean anything.
func (f *FieldFindings) IsGuess() bool { return 20*f.Skipped > f.Answered }

func (sub *Subject) findings(audit *ledger.Audit) *Findings {
	found := &Findings{
		BatchID: sub.Batch.ID, Rows: audit.Rows, LeftOut: sub.Batch.Counts.Total - audit.Rows, Drawn: int64(len(audit.Sample)),
		Outdated: audit.Outdated, Fields: map[string]*FieldFindings{},
	}
	for _, drawn := range audit.Sample {
		if sub.isAnswered(drawn) {
			found.Answered++
		}
	}
	for _, field := range sub.fieldsOf(audit.Sample[0].Answer) {
		if f := estimate(audit, field); f != nil {
			found.Fields[f.Name], found.InOrder = f, append(found.InOrder, f)
		}
	}
	return found
}

// estimate is nil for a field that no one has answered. Its sample is the draw up to the
// last row with a value: rows after that are as if never drawn, but one that was passed over may be a hard one.
func estimate(audit *ledger.Audit, field Field) *FieldFindings {
	type pair struct{ model, person []record.Value }
	var pairs []pair
	var all, sofar forecast.Stratum
	for _, drawn := range audit.Sample {
		models := ledger.FieldOf(drawn.Answer, field.Name)
		p := pair{model: ledger.LabelsIn(models)}
		sofar.Drawn++
		if value, given := record.Parse(drawn.Blind).Get(field.Name); given {
			if p.person = append([]record.Value{}, ledger.LabelsIn(value)...); agrees(field, models, value) {
				sofar.Hits++
			}
			all = sofar
		} else {
			sofar.Skipped++
		}
		pairs = append(pairs, p)
	}
	if all.Rows = audit.Rows; all.Drawn == 0 {
		return nil
	}
	f := &FieldFindings{
		Name: field.Title(), Answered: all.Drawn - all.Skipped, Skipped: all.Skipped, Accuracy: all.Share(), MoreRows: forecast.RowsToHalve(all.Drawn, all.Rows),
		Shares: map[string]job.Range{}, ModelShares: map[string]float64{},
	}
	counts := map[ledger.Term]int64{}
	for _, counted := range audit.Labels {
		counts[counted.Term] = counted.Rows
	}
	labels := slices.Clip(field.Choices)
	if field.Nullable && labels != nil {
		labels = append(labels, record.Null)
	}
	for _, label := range labels {
		given := forecast.Stratum{Rows: counts[ledger.Term{Field: field.Name, Label: label}]}
		others := forecast.Stratum{Rows: audit.Rows - given.Rows}
		for _, p := range pairs[:all.Drawn] {
			group := &others
			if slices.Contains(p.model, label) {
				group = &given
			}
			if group.Drawn++; p.person == nil {
				group.Skipped++
			} else if slices.Contains(p.person, label) {
				group.Hits++
			}
		}
		share := LabelShare{label.Text(), float64(given.Rows) / float64(audit.Rows), forecast.CorrectedShare(given, others)}
		f.Shares[share.Label], f.ModelShares[share.Label], f.Ranked = share.Range, share.Model, append(f.Ranked, share)
	}
	slices.SortStableFunc(f.Ranked, func(a, b LabelShare) int { return cmp.Compare(b.Expected, a.Expected) })
	return f
}

// agrees ignores the order of a list of labels, and the letter case of free text and the spaces around it.
func agrees(field Field, models, persons record.Value) bool {
	if field.Choices != nil {
		return slices.Equal(slices.Sorted(slices.Values(ledger.LabelsIn(models))), slices.Sorted(slices.Values(ledger.LabelsIn(persons))))
	}
	return record.Equal(models, persons) || strings.EqualFold(plain(models.Text()), plain(persons.Text()))
}
