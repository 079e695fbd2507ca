package ledger

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

func checkNoticesDamage(f *fixture) {
	s := f.running(6, job.Settings{})
	s.finish(Succeeded, job.Refused)
	s.send(3)
	parked := f.reservation()
	parked.Park = []byte("{}")
	_, err := s.journal(4).Reserve(parked)
	f.must(err)
	f.sound()

	type damage func(*session, *project, *Batch)
	sql := func(statement string) damage { return func(t *session, _ *project, _ *Batch) { t.exec(statement) } }
	undo := errors.New("the damage is rolled back")
	for _, c := range []struct {
		damage
		noticed string
	}{
		{sql("DELETE FROM dataset_rows WHERE line = 7"), "should have 6 rows, and has 5"},
		{sql("DELETE FROM key_blocks"), "with 0 keys"},
		{sql("UPDATE datasets SET ready = 0"), "its dataset is missing"},
		{sql("UPDATE items SET output = NULL"), "row 1 succeeded with no output"},
		{sql("UPDATE items SET error_code = ''"), "row 2 is failed, which does not agree"},
		{sql("UPDATE items SET error_code = 'refused'"), "row 1 is succeeded, which does not agree"},
		{sql("UPDATE items SET flags = 4"), "its counts are"},
		{sql("DELETE FROM items WHERE state = 'succeeded'"), "its counts are"},
		{sql("DELETE FROM partitions"), "row 3 is running, and no host would find it"},
		{sql("DELETE FROM partitions"), "row 5 is pending, and no host would find it"},
		{sql("DELETE FROM partitions"), "row 3 has a call in flight and no host"},
		{sql("INSERT INTO partitions SELECT id + 2, last_row, epoch + 1, worker FROM partitions"), "row 3 is leased twice"},
		{sql("DELETE FROM entries WHERE outcome = 'refused'"), "its history differs by 1"},
		{sql("UPDATE entries SET state = 'lost' WHERE state = 'sent'"), "its books show"},
		{sql("DELETE FROM events"), "with 0 recorded changes"},
		{sql("DELETE FROM plans"), "and 0 definitions"},
		{sql("DELETE FROM parked_calls"), "1 items waiting on 0 parked calls"},
		{func(_ *session, _ *project, b *Batch) { b.Counts.Succeeded++ }, "its counts are"},
		{func(_ *session, _ *project, b *Batch) { b.State = job.Completed }, "completed with 4 items unfinished"},
		{func(_ *session, _ *project, b *Batch) { b.State = job.Cancelled }, "cancelled with 3 items"},
		{func(_ *session, _ *project, b *Batch) { b.State = job.Paused }, "does not agree with its reason"},
		{func(_ *session, _ *project, b *Batch) { b.Books.Used.Cost-- }, "its books show"},
		{func(_ *session, p *project, _ *Batch) { p.Used.Cost-- }, "the project's books show less"},
		{func(_ *session, p *project, _ *Batch) { p.Live = Tally{} }, "the project's reservations differ"},
	} {
		var faults []string
		err := f.write(f.ctx, func(t *session) error {
			p, b := t.project(), t.batch(s.batch.Number)
			c.damage(t, p, b)
			t.saveBatch(b)
			t.saveProject(p)
			faults = t.check()
			return undo
		})
		if !errors.Is(err, undo) || !slices.ContainsFunc(faults, func(fault string) bool { return strings.Contains(fault, c.noticed) }) {
			f.Errorf("%q is not among the faults %q (%v)", c.noticed, faults, err)
		}
	}

	f.sql("UPDATE items SET position = $1", []byte("{"))
	_, err = f.Check(f.ctx)
	f.refused(err, problem.Store, "damaged")
	f.sql("UPDATE items SET position = NULL")
}

func TestCheckNoticesDamagedPages(t *testing.T) {
	f := newFixture(t, testenv.MemoryFolder)
	f.dataset("dsv_a", numberedRows(2000))
	f.must(f.Close())
	path := filepath.Join(f.location, databaseFile)
	file, err := os.ReadFile(path)
	f.must(err)
	clear(file[len(file)-20*4096:][:4096])
	f.must(os.WriteFile(path, file, 0o600))
	f.open()
	if faults, err := f.Check(f.ctx); len(faults) == 0 {
		f.refused(err, problem.Store, "it is damaged")
	}
}

func migrationKeepsData(f *fixture) {
	b, known := f.finished(Succeeded), migrations()
	format := func() int {
		version, err := f.db.format(f.ctx, f.db)
		f.must(err)
		return version
	}
	next := append(slices.Clone(known), "CREATE TABLE notes (id ROWID, note BYTES); INSERT INTO notes SELECT id, output FROM items")
	f.refused(f.migrate(f.ctx, append(slices.Clone(next), "ALTER TABLE absent ADD COLUMN x BYTES")), problem.Store, "absent")
	f.equal("the format after a failed migration", format(), len(known))

	for range 2 {
		f.must(f.migrate(f.ctx, next))
		f.equal("the format, the new table and the old items", []any{format(), f.rowsIn("notes"), f.states(b)}, []any{len(next), 1, "s"})
	}
	_, err := Open(f.ctx, f.location)
	f.refused(err, problem.Store, "from a newer tranche")
	f.equal("the format after the refusal", format(), len(next))
}

func processesCreateAStoreTogether(f *fixture) {
	location, errs := f.newLocation(f.t), make(chan error)
	for range 4 {
		go func() {
			s, err := Open(f.ctx, location)
			if err == nil {
				err = s.Close()
			}
			errs <- err
		}()
	}
	for range 4 {
		f.equal("an error", <-errs, nil)
	}
}

func TestOpenRefusesWhatIsNoStore(t *testing.T) {
	f := newFixture(t, testenv.MemoryFolder)
	_, err := Open(f.ctx, "mysql://localhost/tranche")
	f.refused(err, problem.Usage, "not a mysql:// one")
	_, err = Open(f.ctx, filepath.Join(f.location, databaseFile))
	f.refused(err, problem.Store, "--store")
	f.sql("PRAGMA user_version = 0")
	_, err = Open(f.ctx, f.location)
	f.refused(err, problem.Store, "some other program's database")
}

func pilotOfFormat1StaysAPilot(f *fixture) {
	b := f.do(f.ready(6, job.Settings{}), job.Start)
	f.must(f.write(f.ctx, func(t *session) error {
		t.exec("DROP TABLE pilot_rows")
		t.exec("UPDATE batches SET status = $1", append([]byte(`{"pilot":[5,2],`), t.encode(&b.Status)[1:]...))
		return f.db.setFormat(f.ctx, t.q, 1)
	}))
	f.must(f.migrate(f.ctx, migrations()[:2]))
	lease := f.lease(b, 100).lease
	f.equal("the pilot and its first lease", []int64{f.now(b).Pilot.Rows, lease.First, lease.Last}, []int64{2, 2, 2})
}
