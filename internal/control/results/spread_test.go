package results

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

func bars(s Spread) string {
	var shares []string
	for _, share := range s.Shares {
		shares = append(shares, fmt.Sprint("{", share.Value, " ", share.Count, "}"))
	}
	return fmt.Sprintf("{%s %d %d %s}", s.Field, s.Answers, s.Other, shares)
}

func TestSpreads(t *testing.T) {
	var counts, plain answerCounts
	for i := range 17 {
		counts.add(fmt.Appendf(nil, `{"reason":"because %d","score":%d,"stars":%d,"tags":["a","%c"],"label":"L%02d"}`, i, i, 3-i%3, 'b'+i%2, i))
	}
	got := counts.spreads([]byte(`{"properties": {"label": {"enum": []}}}`))
	wheres := []string{got[0].Shares[1].Where, got[1].Shares[0].Where, got[2].Shares[0].Where, got[3].Shares[0].Where}
	if !slices.Equal(wheres, []string{"output.score >= 2 and output.score <= 3", "output.stars == 1", `"a" in output.tags`, `output.label == "L00"`}) {
		t.Errorf("the bars lead to %q", wheres)
	}
	for i, want := range []string{
		"{score 17 0 [{0 to 2 2} {2 to 4 2} {4 to 6 2} {6 to 8 2} {8 to 10 2} {10 to 12 2} {12 to 14 2} {14 to 16 3}]}",
		"{stars 17 0 [{1 5} {2 6} {3 6}]}",
		"{tags 34 0 [{a 17} {b 9} {c 8}]}",
		"{label 17 9 [{L00 1} {L01 1} {L02 1} {L03 1} {L04 1} {L05 1} {L06 1} {L07 1}]}",
	} {
		if i >= len(got) || bars(got[i]) != want {
			t.Errorf("spread %d of %v is not %s", i, got, want)
		}
	}
	plain.add([]byte(`"yes"`))
	plain.add([]byte(`"yes"`))
	if got := fmt.Sprint(plain.spreads(nil)); got != `[{ 2 0 [{yes 2 output == "yes"}]}]` {
		t.Errorf("answers with no fields give %s", got)
	}
}

func TestTimelineLeavesPausesOut(t *testing.T) {
	start := time.Now().Add(-48 * time.Hour)
	resumed := start.Add(24 * time.Hour)
	history := []job.Event{
		{At: start, State: job.Running}, {At: start.Add(4 * time.Second), State: job.Paused},
		{At: resumed, State: job.Running}, {At: resumed.Add(8 * time.Second), State: job.Completed},
	}
	b := &ledger.Batch{}
	var sample []*ledger.ItemSummary
	add := func(ended time.Time) {
		sample = append(sample, &ledger.ItemSummary{Ended: ended, Usage: ledger.Tally{Input: 10, Cost: 1e9}})
		b.Counts.Succeeded++
		b.Books.Used.Add(sample[len(sample)-1].Usage)
	}
	// Eight rows in the four seconds before the pause, and four in the eight after it.
	for i := range time.Duration(8) {
		add(start.Add((i + 1) * time.Second / 2))
	}
	for i := range time.Duration(4) {
		add(resumed.Add((i + 1) * 2 * time.Second))
	}
	if got, want := fmt.Sprint(timeline(b, history, sample)), "[{0 0 0 0} {2 4 40 4} {4 8 80 8} {6 9 90 9} {8 10 100 10} {10 11 110 11} {12 12 120 12}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
