package control

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

func labelled(label string) *model.Response { return modeltest.JSON(map[string]string{"label": label}) }

func TestScoreCountsFailuresAsWrongAndLeavesOutRowsWithoutGold(t *testing.T) {
	s := openWithModels(t, map[string]answerer{"m": func(prompt string) *model.Response {
		if prompt == "broken" {
			return modeltest.Text("not JSON")
		}
		return labelled(prompt)
	}})
	runJob(t, s, labelJob(t, "m", writeTable(t, [][]string{
		{"text", "Gold"}, {"cat", "cat"}, {"cat", " Cat "}, {"dog", "cat"}, {"dog", "dog"}, {"broken", "dog"}, {"cat", ""}, {"fox", "cat"}, {"dog", "cat"},
	})), 0)

	score, err := s.Results.Score(t.Context(), "m", "", "gold", 2)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := []int64{score.Correct, score.Total, score.Failed, score.NoGold, score.NotRun}, []int64{3, 7, 1, 1, 0}; !reflect.DeepEqual(got, want) {
		t.Errorf("correct, total, failed, no gold and not run are %v, want %v", got, want)
	}
	if math.Abs(score.Low-0.1582) > 1e-4 || math.Abs(score.High-0.7495) > 1e-4 {
		t.Errorf("the interval of 3 in 7 is %v to %v", score.Low, score.High)
	}
	wantLabels := []*results.LabelScore{
		{Label: "cat", Support: 5, Predicted: 2, Correct: 2, Precision: new(1.0), Recall: new(0.4)},
		{Label: "dog", Support: 2, Predicted: 3, Correct: 1, Precision: new(1.0 / 3), Recall: new(0.5)},
		{Label: "fox", Predicted: 1, Precision: new(0.0)},
	}
	if !reflect.DeepEqual(score.Labels, wantLabels) {
		t.Errorf("labels: %+v %+v %+v", score.Labels[0], score.Labels[1], score.Labels[2:])
	}
	if want := []results.Confusion{{Gold: "cat", Predicted: "dog", Count: 2}, {Gold: "cat", Predicted: "fox", Count: 1}, {Gold: "dog", Predicted: results.FailedLabel, Count: 1}}; !reflect.DeepEqual(score.Confusions, want) {
		t.Errorf("confusions: %v", score.Confusions)
	}
	if d := score.Disagreements; len(d) != 2 || d[0].Row != 3 || d[1].Row != 5 {
		t.Errorf("disagreements: %+v", d)
	}

	for _, bad := range []struct{ field, gold, mention string }{{"lable", "gold", `"label"`}, {"label", "golf", `"Gold"`}, {"label", "", "--gold"}} {
		if _, err := s.Results.Score(t.Context(), "m", bad.field, bad.gold, 0); err == nil || !strings.Contains(err.Error(), bad.mention) {
			t.Errorf("field %q and gold %q: %v", bad.field, bad.gold, err)
		}
	}
}

func TestCompareTellsRealDifferencesFromChance(t *testing.T) {
	wrongUpTo := func(last int) answerer {
		return func(prompt string) *model.Response {
			if n, _ := strconv.Atoi(prompt); n <= last {
				return labelled("wrong")
			}
			return labelled("right")
		}
	}
	s := openWithModels(t, map[string]answerer{"good": wrongUpTo(0), "close": wrongUpTo(3), "poor": wrongUpTo(20), "piloted": wrongUpTo(0), "other": wrongUpTo(0)})
	rows := [][]string{{"text", "gold"}}
	for n := 1; n <= 100; n++ {
		rows = append(rows, []string{fmt.Sprint(n), "right"})
	}
	source := writeTable(t, rows)
	for _, name := range []string{"good", "close", "poor"} {
		runJob(t, s, labelJob(t, name, source), 0)
	}
	c, err := s.Results.Compare(t.Context(), []string{"good", "close", "poor"}, "label", "gold")
	if err != nil {
		t.Fatal(err)
	}
	if c.Rows != 100 || c.Batches[1].Score.Correct != 97 || c.Batches[2].Score.Correct != 80 {
		t.Errorf("%d rows, with scores %+v and %+v", c.Rows, c.Batches[1].Score, c.Batches[2].Score)
	}
	if near := c.Pairs[0]; *near.Agreement != 0.97 || math.Abs(*near.PValue-0.25) > 1e-9 || !near.TooSmallToTell {
		t.Errorf("3 rows to 0: %+v, p = %v", near, *near.PValue)
	}
	if far := c.Pairs[1]; far.B != "poor" || far.OnlyA != 20 || far.OnlyB != 0 || far.TooSmallToTell {
		t.Errorf("20 rows to 0: %+v", far)
	}

	runJob(t, s, labelJob(t, "piloted", source), 10)
	if c, err = s.Results.Compare(t.Context(), []string{"good", "piloted"}, "", ""); err != nil {
		t.Fatal(err)
	}
	whole, pilot := c.Batches[0], c.Batches[1]
	if c.Rows != 10 || pilot.Score != nil || c.Pairs[0].PValue != nil || math.Abs(pilot.ProjectedCostUSD.Expected/whole.CostUSD.Dollars()-1) > 0.01 {
		t.Errorf("on %d rows, a pilot projects %+v and the whole cost %s", c.Rows, pilot.ProjectedCostUSD, whole.CostUSD)
	}

	runJob(t, s, labelJob(t, "other", writeTable(t, rows[:5])), 0)
	if _, err := s.Results.Compare(t.Context(), []string{"good", "other"}, "", ""); err == nil || !strings.Contains(err.Error(), "different data") {
		t.Errorf("batches over different data: %v", err)
	}
}
