package review

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
)

// recorded has a model's answer and people's label for each question.
func recorded(t *testing.T) (pairs [][2]record.Value) {
	for _, name := range []string{"test.csv", "dev.csv"} {
		file, err := os.ReadFile(testenv.Data(t, "data/ocats/"+name))
		if err != nil {
			t.Fatal(err)
		}
		lines, _ := csv.NewReader(bytes.NewReader(file)).ReadAll()
		for _, line := range lines[1:] {
			pairs = append(pairs, [2]record.Value{record.String(line[2]), record.String(line[1])})
		}
	}
	return pairs
}

func TestTheRangesOfAnAuditHoldTheTruth(t *testing.T) {
	pairs := recorded(t)
	said, truth, right := map[record.Value]int64{}, map[record.Value]float64{}, 0.0
	for _, pair := range pairs {
		said[pair[0]]++
		if truth[pair[1]] += 1 / float64(len(pairs)); pair[0] == pair[1] {
			right += 1 / float64(len(pairs))
		}
	}
	// The labels that the model gives most and least often are those whose counts mislead most.
	byUse := slices.SortedFunc(maps.Keys(truth), func(a, b record.Value) int { return cmp.Or(cmp.Compare(said[a], said[b]), cmp.Compare(a, b)) })
	field := Field{Field: schema.Field{Name: "label"}, Choices: []record.Value{byUse[0], byUse[len(byUse)-1]}}
	audit := &ledger.Audit{Rows: int64(len(pairs))}
	for label, rows := range said {
		audit.Labels = append(audit.Labels, ledger.TermCount{Term: ledger.Term{Field: "label", Label: label}, Rows: rows})
	}
	held := map[string]int{}
	for seed := range uint64(1000) {
		audit.Sample = nil
		for _, at := range rand.New(rand.NewPCG(seed, 0)).Perm(len(pairs))[:UsualAuditRows] {
			audit.Sample = append(audit.Sample, ledger.Sampled{Answer: []byte(`{"label":` + pairs[at][0] + "}"), Blind: []byte(`{"label":` + pairs[at][1] + "}")})
		}
		found := estimate(audit, field)
		count := func(name string, r job.Range, truth float64) {
			if r.Low <= truth && truth <= r.High && r.High-r.Low < 0.12 {
				held[name]++
			}
		}
		count("accuracy", found.Accuracy, right)
		count("the rare label", found.Shares[field.Choices[0].Text()], truth[field.Choices[0]])
		count("the common label", found.Shares[field.Choices[1].Text()], truth[field.Choices[1]])
	}
	if t.Log(held); len(held) < 3 || slices.Min(slices.Collect(maps.Values(held))) < 930 {
		t.Error("a range holds the truth in fewer than 930 of 1,000 audits")
	}
}
