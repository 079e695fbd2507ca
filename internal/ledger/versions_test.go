package ledger

import (
	"bytes"
	"encoding/json"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

func stepsStoreOnlyChanges(f *fixture) {
	s := f.running(1, job.Settings{})
	j := s.journal(1)
	// Format 1 stored each record whole.
	records := []string{`{"a":"first"}`}
	j.Item.Output, j.Item.Position.Step = []byte(records[0]), 1
	j.Add(&Entry{Kind: StepEntry, State: Done, Result: []byte(`{"output":{"a":"first"}}`)})
	run := func(outputs ...string) {
		for _, output := range outputs {
			j.Step, j.Item.State = int64(j.Item.Position.Step), job.ItemRunning
			j.EndStep(&Entry{Kind: StepEntry, State: Done}, record.Parse(j.Item.Output), record.Parse([]byte(output)))
			j.Item.Position.Step++
			f.must(j.Commit())
			f.equal("the output of a running item", string(f.itemAt(s.batch, 1).Output), output)
			records = append(records, output)
		}
	}
	run(`{"a":"first","b":[1, "<"]}`, `{"a":"first","b":[1, "<"],"c":3}`, `{"a":"first","b":[1, "<"],"c":3}`,
		`{"a":"first","b":null,"c":3}`, `{"c":3,"b":null}`, `{"c":3,"b":null,"d":4}`)
	f.equal("the stored outputs", f.rowsIn("items WHERE output IS NOT NULL"), 0)
	f.must(f.read(f.ctx, func(r *session) error {
		for _, e := range r.entries(s.batch, 1, 2) {
			f.equal("an entry repeats a field", bytes.Contains(e.Result, []byte("first")), false)
		}
		return nil
	}))
	s.release()
	f.equal("the output after a crash", string(f.itemAt(s.batch, 1).Output), records[6])

	f.apply(f.do(s.batch, job.Pause), Command{Action: job.Rewind, Step: 3})
	s = f.lease(f.do(s.batch, job.Resume), 1)
	j = s.journal(1)
	f.equal("the output after a rewind", string(j.Item.Output), records[2])
	run(`{"a":"first","b":[1, "<"],"c":3,"e":5}`, `{"a":"again","b":[1, "<"],"c":3,"e":5}`)
	var shown []string
	for _, e := range f.history(s.batch, 1) {
		var version Version
		f.must(json.Unmarshal(e.Result, &version))
		shown = append(shown, string(version.Output))
	}
	f.equal("the records of the history", shown, records)
}
