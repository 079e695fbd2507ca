package results

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const (
	// Free text has as many labels as rows, so those past this many are counted as one.
	maxLabels     = 500
	otherLabel    = "(other)"
	maxLabelChars = 200
	// FailedLabel stands for the answer of an item that failed.
	FailedLabel = "(failed)"
)

// Accuracy is a share of right answers, with its 95% Wilson interval.
type Accuracy struct {
	Correct  int64   `json:"correct"`
	Total    int64   `json:"total"`
	Accuracy float64 `json:"accuracy"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
}

func (a *Accuracy) add(right bool) {
	if a.Total++; right {
		a.Correct++
	}
}

func (a *Accuracy) conclude() {
	share := forecast.Proportion(float64(a.Correct), float64(a.Total))
	a.Accuracy, a.Low, a.High = share.Expected, share.Low, share.High
}

// Score sets a batch's answers against a column of right ones.
type Score struct {
	BatchID string `json:"batch_id"`
	Field   string `json:"field"`
	Gold    string `json:"gold"`
	// Chosen says that the gold is people's corrections, whose rows are no random sample.
	Chosen bool `json:"rows_were_chosen"`
	Accuracy
	// Failed rows count as wrong. Skipped and NotRun rows, and those with NoGold, are left out.
	Failed  int64 `json:"failed"`
	Skipped int64 `json:"skipped"`
	NotRun  int64 `json:"not_run"`
	NoGold  int64 `json:"no_gold"`
	// Labels are in order of how often they are right answers, and Confusions of how often they occur.
	Labels     []*LabelScore `json:"labels"`
	Confusions []Confusion   `json:"confusions"`
	// Disagreements are the first rows that are wrong.
	Disagreements []Disagreement `json:"disagreements"`
}

// LabelScore is how one label fares. A share of no rows is nil.
type LabelScore struct {
	Label     string   `json:"label"`
	Support   int64    `json:"support"`
	Predicted int64    `json:"predicted"`
	Correct   int64    `json:"correct"`
	Precision *float64 `json:"precision"`
	Recall    *float64 `json:"recall"`
}

// Confusion counts the rows with one gold value and another answer.
type Confusion struct {
	Gold      string `json:"gold"`
	Predicted string `json:"predicted"`
	Count     int64  `json:"count"`
}

// Disagreement is a row whose answer is not its gold value.
type Disagreement struct {
	Row       int64           `json:"row"`
	Key       string          `json:"item_key"`
	Gold      string          `json:"gold"`
	Predicted string          `json:"predicted"`
	Input     json.RawMessage `json:"input"`
}

// Score compares one field of the answers with a gold column, and lists up to
// maxRows of the rows that disagree. field may be "" where there is only one.
func (s *Service) Score(ctx context.Context, id, field, gold string, maxRows int) (*Score, error) {
	if gold == "" {
		return nil, problem.New(problem.Usage, "say which column holds the right answers, with `--gold COLUMN`")
	}
	l, err := s.answerReader(ctx, id, field, gold)
	if err != nil {
		return nil, err
	}
	score := &Score{BatchID: l.batch.ID, Field: l.field, Gold: l.gold, Chosen: l.verdicts != nil, Labels: []*LabelScore{}, Confusions: []Confusion{}, Disagreements: []Disagreement{}}
	tally := labelTally{byName: map[string]*LabelScore{}, confused: map[[2]*LabelScore]int64{}, failed: &LabelScore{Label: FailedLabel}}
	for item, err := range s.Store.Items(ctx, l.batch, ledger.Filter{}) {
		if err != nil {
			return nil, err
		}
		answer, want := l.answer(item), l.goldOf(item)
		switch {
		case item.State == job.ItemSkipped:
			score.Skipped++
			continue
		case !isFinished(item):
			score.NotRun++
			continue
		case want == "":
			score.NoGold++
			continue
		case item.State == job.ItemFailed:
			score.Failed++
		}
		right := agree(answer, want)
		score.add(right)
		tally.add(want, answer, right)
		if !right && len(score.Disagreements) < maxRows {
			score.Disagreements = append(score.Disagreements, Disagreement{item.Number, hex.EncodeToString(item.Key[:]), want.Text(), labelOf(answer), item.Data})
		}
	}
	score.conclude()
	tally.into(score)
	return score, nil
}

func labelOf(answer record.Value) string {
	if answer == "" {
		return FailedLabel
	}
	return strings.TrimSpace(answer.Text())
}

type labelTally struct {
	byName   map[string]*LabelScore
	confused map[[2]*LabelScore]int64
	failed   *LabelScore
}

func (t *labelTally) label(value record.Value) *LabelScore {
	if value == "" {
		return t.failed
	}
	key, name := "="+canonical(value), text.Clip(labelOf(value), maxLabelChars)
	if t.byName[key] == nil && len(t.byName) >= maxLabels {
		key, name = otherLabel, otherLabel
	}
	if t.byName[key] == nil {
		t.byName[key] = &LabelScore{Label: name}
	}
	return t.byName[key]
}

func (t *labelTally) add(want, answer record.Value, right bool) {
	gold := t.label(want)
	if gold.Support++; right {
		gold.Predicted++
		gold.Correct++
		return
	}
	predicted := t.label(answer)
	predicted.Predicted++
	t.confused[[2]*LabelScore{gold, predicted}]++
}

func (t *labelTally) into(score *Score) {
	for _, label := range t.byName {
		label.Precision, label.Recall = share(label.Correct, label.Predicted), share(label.Correct, label.Support)
		score.Labels = append(score.Labels, label)
	}
	slices.SortFunc(score.Labels, func(a, b *LabelScore) int {
		return cmp.Or(cmp.Compare(b.Support, a.Support), cmp.Compare(a.Label, b.Label))
	})
	for pair, count := range t.confused {
		score.Confusions = append(score.Confusions, Confusion{pair[0].Label, pair[1].Label, count})
	}
	slices.SortFunc(score.Confusions, func(a, b Confusion) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Gold, b.Gold), cmp.Compare(a.Predicted, b.Predicted))
	})
}

func share(part, whole int64) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}

// Scored chooses among the rows that a score counts.
type Scored struct {
	Field, Gold string
	// Want and Got, unless "", are the right answer and the model's, as the score names them.
	Want, Got string
	OnlyWrong bool
}

func (q Scored) holds(l *answerReader, item *ledger.Item) bool {
	answer, want := l.answer(item), l.goldOf(item)
	is := func(value record.Value, label string) bool {
		return label == "" || canonical(record.String(text.Clip(labelOf(value), maxLabelChars))) == canonical(record.String(label))
	}
	return isFinished(item) && want != "" && is(want, q.Want) && is(answer, q.Got) && (!q.OnlyWrong || !agree(answer, want))
}
