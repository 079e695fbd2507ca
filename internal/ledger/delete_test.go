package ledger

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"time"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

func (f *fixture) bytesOnDisk() (size int64) {
	if f.Pool() != nil {
		f.must(f.Pool().QueryRow(f.ctx, "SELECT pg_database_size(current_database())").Scan(&size))
		return size
	}
	for _, suffix := range []string{"", "-wal"} {
		if info, err := os.Stat(filepath.Join(f.Folder(), databaseFile+suffix)); err == nil {
			size += info.Size()
		}
	}
	return size
}

// noise cannot be compressed.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func deleteFreesSpace(f *fixture) {
	const megabyte = 1 << 20
	before, rows := f.bytesOnDisk(), numberedRows(2)
	rows[0].Data = noise(2 * megabyte)
	s := f.lease(f.do(f.batchOver(f.dataset("dsv_a", rows), job.Settings{}), job.Start), 2)
	call := s.send(1)
	call.Remember(true, "note", "x")
	call.call.ReuseKey = requestKey("a")
	f.must(call.answer(Succeeded, string(noise(megabyte))))
	f.reusable(Newest, requestKey("a"))
	_, err := f.PutFile(f.ctx, s.batch.Owner(1), "artifact", bytes.NewReader(noise(2*megabyte)))
	f.must(err)
	s.send(2)
	f.equal("the store has grown", f.bytesOnDisk() > before+6*megabyte, true)

	_, err = f.Delete(f.ctx, s.batch, false)
	f.refused(err, problem.IllegalTransition, "tranche cancel")
	f.do(s.batch, job.Pause)
	dropped, err := f.Delete(f.ctx, s.batch, false)
	f.equal("the delete", []any{dropped, err}, []any{true, nil})
	for _, table := range carried[1:] {
		f.equal("rows left in "+table, f.rowsIn(table), 0)
	}
	if after := f.bytesOnDisk(); after > before+megabyte {
		f.Errorf("the store had %d bytes before the batch, and has %d after its delete", before, after)
	}
	f.equal("the project's books", f.projectBooks(), Books{Used: usualBill(), Unconfirmed: worstCase().billable()})
	_, err = f.Delete(f.ctx, s.batch, false)
	f.refused(err, problem.NotFound, "has been deleted")
}

func deleteKeepsWhatOthersUse(f *fixture) {
	first, kept, last := f.finished(Succeeded, job.Refused), f.finished(job.Timeout, Succeeded), f.finished(Succeeded, Succeeded)
	items := f.all(kept, Filter{})
	d, err := f.DatasetOf(f.ctx, kept)
	f.must(err)
	for _, b := range []*Batch{first, last} {
		dropped, err := f.Delete(f.ctx, b, false)
		f.equal("a dataset in use is dropped", []any{dropped, err}, []any{false, nil})
	}
	f.equal("the batch between them", f.all(kept, Filter{}), items)
	f.sound()
	f.refused(f.DeleteDataset(f.ctx, d), problem.IllegalTransition, kept.ID)

	dropped, err := f.Delete(f.ctx, kept, true)
	f.equal("a dataset that is to be kept", []any{dropped, err, len(f.storedRows(d, 0))}, []any{false, nil, 2})
	f.must(f.DeleteDataset(f.ctx, d))
	_, err = f.Create(f.ctx, Draft{ID: "b", Dataset: d, Plan: &job.Plan{}})
	f.refused(err, problem.NotFound, d.VersionID)
	f.equal("rows left", f.rowsIn("dataset_rows"), 0)
}

func shrinkingWaitsForAWrite(f *fixture) {
	shrunk := make(chan error)
	f.must(f.write(f.ctx, func(t *session) error {
		go func() { shrunk <- f.db.shrink(f.ctx) }()
		time.Sleep(30 * time.Millisecond)
		t.nextNumber()
		return nil
	}))
	f.must(<-shrunk)
}

func deletePurgesAnswersByPages(f *fixture) {
	s := f.running(1, job.Settings{})
	call := s.send(1)
	call.call.ReuseKey = requestKey("a")
	f.must(call.answer(Succeeded, "1"))
	s.release()
	f.reusable(Newest, requestKey("a"))
	const others = scanRows + 10
	var values []any
	for n := range int64(2 * others) {
		values = append(values, n, pack(s.batch.Number+n%2, 1), int64(9))
	}
	f.must(f.write(f.ctx, func(t *session) error {
		t.insert(upsertAnswers, values...)
		return nil
	}))

	// This is how a delete that was killed leaves it.
	f.sql("DELETE FROM batches WHERE number = $1", s.batch.Number)
	answer, err := f.Answer(f.ctx, Newest, requestKey("a"))
	f.equal("a deleted batch's answer", []any{answer == nil, err}, []any{true, nil})
	f.must(f.freeSpace(f.ctx))
	f.equal("the answers left", f.rowsIn("answers"), others)
	f.sql("DELETE FROM answers")
}

func settlingFreesSpace(f *fixture) {
	const megabyte = 1 << 20
	before, s := f.bytesOnDisk(), f.running(3, job.Settings{Delivery: new("batch")})
	for row := range int64(3) {
		r := f.reservation()
		r.Profile, r.Park = "m", noise(megabyte)
		_, err := s.journal(row + 1).Reserve(r)
		f.must(err)
	}
	sub := &Submission{Profile: "m"}
	f.must(f.OpenSubmission(f.ctx, s.batch, sub, 3, 9*megabyte))
	f.equal("the store has grown", f.bytesOnDisk() > before+3*megabyte, true)
	f.must(f.SettleRest(f.ctx, s.batch, sub, 3, withdraw))
	f.must(f.CloseSubmission(f.ctx, s.batch, sub))
	if after := f.bytesOnDisk(); after > before+megabyte && !f.IsCluster() {
		f.Errorf("the store had %d bytes before its calls were parked, and has %d after", before, after)
	}
}
