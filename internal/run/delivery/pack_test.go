package delivery_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

// packScript is script for packs too. One that holds a huge or cursed row fails whole, and a sloppy row is left out.
func packScript() func(fake.Request) fake.Answer {
	alone := script()
	return func(r fake.Request) fake.Answer {
		rows := fake.PackOf(r.Prompt)
		if rows == nil {
			return alone(r)
		}
		var whole *fake.Answer
		text := rows.Reply(func(values gjson.Result) string {
			answer := alone(fake.Request{Prompt: values.Get("text").Str, Turns: 1})
			if answer.Status != 0 {
				whole = &answer
			}
			return strings.TrimPrefix(answer.Text, "not JSON")
		})
		return *cmp.Or(whole, &fake.Answer{Text: text})
	}
}

// checkEchoes checks a completed batch's answers and books, and returns the rows that failed.
func (w *world) checkEchoes() (failed []string) {
	w.Helper()
	b := w.batch()
	equal(w, "the state", b.State, job.Completed)
	var used ledger.Tally
	for item, err := range w.Store.Items(w.Context(), b, ledger.Filter{}) {
		ok(w, err)
		text := gjson.GetBytes(item.Data, "text").Str
		if used.Add(item.Usage); item.Fault != nil {
			failed = append(failed, text)
		} else {
			equal(w, text, gjson.GetBytes(item.Output, "echo").Str, text)
		}
	}
	equal(w, "the rows' shares", used, b.Books.Used)
	w.checkBooks()
	return failed
}

func TestPacksGoThroughAProvidersBatch(t *testing.T) {
	everyProvider(t, func(t *testing.T, name string) {
		w := newWorld(t, name, plainRows(38, "sloppy", "huge"), packScript())
		w.server.Set(func(s *fake.Settings) { s.Looks = 0 })
		w.run(batchJob + inOrder + "pack: 4")
		equal(t, "failed rows", strings.Join(w.checkEchoes(), ","), "huge")
		if calls := len(w.server.Bill().Charges); calls > 13 {
			t.Errorf("%d calls were paid for", calls)
		}
		p, err := w.preflight(batchJob + "pack: 5\nbatch_id: other")
		ok(t, err)
		equal(t, "rows to reuse", p.Reuse.Reused, 39)
	})
}

func TestParkedPacksAndTwinsOutliveACancel(t *testing.T) {
	t.Parallel()
	for name, fields := range map[string]string{
		"one prompt": batchJob,
		"steps":      "delivery: batch\nsteps: [{name: a, prompt_template: '%{text}', output_schema: echo}]\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "openai", slices.Repeat(plainRows(20), 10), packScript())
			fields += "pack: 5\ndedupe: true\n"
			w.hold(true)
			w.launch(fields)
			ended := w.start()
			// One pack goes ahead live.
			eventually(w, "all other rows wait", func() bool {
				counts := w.batch().Counts
				return w.server.Bill().Waiting == 3 && counts.Waiting == 150 && counts.Succeeded == 50
			})
			faults, err := w.Upkeep.Check(t.Context())
			ok(t, err)
			equal(t, "faults of the store", strings.Join(faults, "\n"), "")
			w.apply(lifecycle.Change{Action: job.Cancel})
			ended()
			ok(t, w.host().Settle(t.Context(), batchID, w))
			equal(t, "unfinished rows", w.batch().Counts.Unfinished(), 0)

			w.hold(false)
			w.apply(lifecycle.Change{Action: job.Retry})
			w.run(fields)
			equal(t, "failed rows", len(w.checkEchoes()), 0)
			var sizes []int
			for _, charge := range w.server.Bill().Charges {
				sizes = append(sizes, len(fake.PackOf(charge.Prompt)))
			}
			equal(t, "the packs that were paid for", fmt.Sprint(sizes), "[5 5 5 5]")
		})
	}
}
