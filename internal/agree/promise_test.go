package agree

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// borderline is a table, sorted by label, whose guesses would leave it just under 95% if all of them stood.
// The first model's confidence says nothing, and one call in fifty fails.
func borderline(seed uint64, rows int) []Row {
	chance := rand.New(rand.NewPCG(seed, 7))
	table := make([]Row, rows)
	for i := range table {
		label := []string{fmt.Sprint(i * 4 / rows)}
		table[i] = Row{Columns: []string{"kind" + label[0]}, Answer: label, First: label, Confidence: chance.Float64()}
	}
	for n, at := range chance.Perm(rows)[:rows*65/1000+rows/50] {
		if table[at].Answer = []string{fmt.Sprint("odd", n%7)}; n < rows/50 {
			table[at].Answer = nil
		}
	}
	return table
}

// misses counts the runs that end under the target, and those that guess at all.
func misses(t *testing.T, runs int, goal Goal) (missed, guessing int) {
	for seed := range uint64(runs) {
		goal.First = seed%4 > 0
		rows := borderline(seed, 1000)
		table := newTable(rows)
		o := table.run(t, goal, seed)
		if o.guessed > 0 {
			guessing++
		}
		if o.agreement() < goal.Target {
			missed++
		}
	}
	return missed, guessing
}

// allowedMisses is three standard deviations above what the risk expects.
func allowedMisses(runs int, risk float64) int {
	return int(float64(runs)*risk + 3*math.Sqrt(float64(runs)*risk*(1-risk)))
}

func TestThePromiseIsMissedNoMoreOftenThanItsRisk(t *testing.T) {
	t.Parallel()
	missed, guessing := misses(t, 1000, Goal{Target: 0.95, Risk: 0.05})
	t.Logf("%d of 1,000 runs missed the target, and %d guessed", missed, guessing)
	if missed > allowedMisses(1000, 0.05) || guessing < 800 {
		t.Fail()
	}
}

// An audit that takes a far higher risk than it claims must show in the same count.
func TestAWeakAuditWouldBeNoticed(t *testing.T) {
	t.Parallel()
	if missed, _ := misses(t, 300, Goal{Target: 0.95, Risk: 0.9}); missed <= allowedMisses(300, 0.05) {
		t.Errorf("only %d of 300 runs missed the target", missed)
	}
}

// topics is a table whose label follows from a few of its words.
func topics(rows, classes int, word func(n int) string, joint string) []Row {
	chance, table := rand.New(rand.NewPCG(1, 2)), make([]Row, rows)
	labels := make([][]string, classes)
	for class := range labels {
		labels[class] = []string{fmt.Sprint(class)}
	}
	for i := range table {
		class, words := chance.IntN(classes), make([]string, 8)
		for at := range words {
			if words[at] = word(5*classes + chance.IntN(300)); at%3 == 0 {
				words[at] = word(5*class + chance.IntN(5))
			}
		}
		table[i] = Row{Columns: []string{strings.Join(words, joint)}, Answer: labels[class]}
	}
	return table
}

func latin(n int) string { return fmt.Sprintf("w%xq", n*2654435761%1000003) }

func TestItLearnsFromAnyScriptAndEveryColumn(t *testing.T) {
	t.Parallel()
	chinese := topics(2000, 6, func(n int) string { return string([]rune{0x4e00 + rune(n*7%400), 0x5200 + rune(n)}) }, "")
	second := topics(2000, 6, latin, " ")
	for i := range second {
		second[i].Columns = []string{strings.Repeat(latin(1000+i%50)+" ", 200), second[i].Columns[0]}
	}
	for name, rows := range map[string][]Row{"Chinese": chinese, "a short second column": second} {
		if o := newTable(rows).run(t, Goal{Target: 0.95, Risk: 0.05}, 1); o.avoided() < 0.7 || o.agreement() < 0.95 {
			t.Errorf("%s: %.3f avoided at %.3f", name, o.avoided(), o.agreement())
		}
	}
}

func TestWhatCannotRepayAnAuditIsAPlainRun(t *testing.T) {
	t.Parallel()
	random := topics(1500, 4, latin, " ")
	chance := rand.New(rand.NewPCG(3, 4))
	for i := range random {
		random[i].Answer = []string{fmt.Sprint(chance.IntN(4))}
	}
	for name, rows := range map[string][]Row{"random answers": random, "a small table": topics(200, 2, latin, " ")} {
		if o := newTable(rows).run(t, Goal{Target: 0.95, Risk: 0.05}, 1); o.Action != AskAll || o.Reason == "" {
			t.Errorf("%s ends with action %d, and %d guesses", name, o.Action, o.guessed)
		}
	}
}

func TestARareLabelThatTheGuessesMissIsReported(t *testing.T) {
	t.Parallel()
	rows := topics(6000, 3, latin, " ")
	for i := 0; i < len(rows); i += 40 {
		rows[i].Answer = []string{"rare"}
	}
	o := newTable(rows).run(t, Goal{Target: 0.95, Risk: 0.05}, 1)
	if o.Findings == nil || !slices.ContainsFunc(o.Findings.Labels, func(l LabelFindings) bool { return l.Label == "rare" && l.IsVanishing() }) {
		t.Errorf("the findings are %+v", o.Findings)
	}
}
