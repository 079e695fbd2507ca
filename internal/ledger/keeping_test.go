package ledger

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"strings"
	"testing/iotest"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

func requestKey(question string) []byte {
	sum := sha256.Sum256([]byte(question))
	return sum[:20]
}

func (s *holder) answerForReuse(row int64, question, answer string) {
	call := s.send(row)
	call.call.ReuseKey = requestKey(question)
	s.must(call.answer(Succeeded, answer))
}

// reusable is the answer that a batch with this number would take.
func (f *fixture) reusable(before int64, key []byte) string {
	_, err := f.IndexAnswers(f.ctx, before, []string{"test/m"})
	f.must(err)
	found, err := f.Answer(f.ctx, before, key)
	answer := cmp.Or(found, &Answer{}).Value
	f.must(err)
	return string(answer)
}

func answersAreReused(f *fixture) {
	first := f.running(3, job.Settings{})
	first.answerForReuse(1, "a", "first a")
	found, err := f.IndexAnswers(f.ctx, Newest, []string{"other/m"})
	f.equal("answers for another model", []any{found, err}, []any{false, nil})
	f.equal("an earlier answer", f.reusable(Newest, requestKey("a")), "first a")
	f.equal("a batch's own answer", f.reusable(first.batch.Number, requestKey("a")), "")
	f.equal("another request with the same prefix", f.reusable(Newest, append(requestKey("a")[:19:19], 0)), "")
	f.equal("an answer yet to come", f.reusable(Newest, requestKey("b")), "")
	first.answerForReuse(2, "b", "first b")
	f.equal("once it has come", f.reusable(Newest, requestKey("b")), "first b")

	second := f.running(1, job.Settings{})
	second.answerForReuse(1, "a", "second a")
	f.equal("of two batches' answers", f.reusable(Newest, requestKey("a")), "second a")
	_, err = f.Delete(f.ctx, second.batch, false)
	f.must(err)
	f.equal("after the newer is deleted", f.reusable(Newest, requestKey("a")), "first a")

	taker := f.running(1, job.Settings{})
	j := taker.journal(1)
	j.Add(&Entry{Kind: CallEntry, State: Reused})
	j.Item.State, j.Item.Output, j.Item.Reused = job.ItemSucceeded, []byte("first a"), true
	f.must(j.Commit())
	b := f.now(taker.batch)
	f.equal("a batch that reused", []any{b.Counts, b.Books}, []any{job.Counts{Total: 1, Succeeded: 1, Reused: 1}, Books{}})
}

func discardedAnswersAreNotReused(f *fixture) {
	s := f.running(1, job.Settings{})
	s.answerForReuse(1, "a", "rewound")
	f.do(s.batch, job.Rewind)
	f.lease(f.do(s.batch, job.Resume), 1).answerForReuse(1, "a", "kept")
	f.equal("after a rewind", f.reusable(Newest, requestKey("a")), "kept")

	later := f.running(2, job.Settings{})
	later.answerForReuse(1, "b", "b")
	parked := f.reservation()
	parked.Park, parked.ReuseKey = []byte("{}"), requestKey("a")
	_, err := later.journal(2).Reserve(parked)
	f.must(err)
	f.equal("while a later batch awaits the same", f.reusable(Newest, requestKey("a")), "kept")
}

func memoryIsAnItemsOwn(f *fixture) {
	s, elsewhere := f.running(2, job.Settings{}), f.running(2, job.Settings{})
	recall := func(j *Journal, shared bool, name string) string {
		value, found, err := j.Recall(f.ctx, shared, name)
		if f.must(err); !found {
			return "nothing"
		}
		return value
	}
	long, j := strings.Repeat("key ", 5000), s.journal(1)
	j.Remember(false, long, "old")
	f.equal("before its commit", recall(j, false, long), "nothing")
	f.must(j.Commit())
	j.Remember(false, long, "own")
	j.Remember(true, long, "shared")
	j.Remember(false, "empty", "")
	f.must(j.Commit())
	f.equal("the item's", []string{recall(j, false, long), recall(j, true, long), recall(j, false, "empty")}, []string{"own", "shared", ""})
	f.equal("another item's", []string{recall(s.journal(2), false, long), recall(s.journal(2), true, long)}, []string{"nothing", "shared"})
	f.equal("another batch's", []string{recall(elsewhere.journal(1), false, long), recall(elsewhere.journal(1), true, long)}, []string{"nothing", "nothing"})
}

func filesAreWhole(f *fixture) {
	owner := f.ready(2, job.Settings{}).Owner(1)
	read := func(name string) string {
		var content strings.Builder
		f.must(f.CopyFile(f.ctx, owner, name, &content))
		return content.String()
	}
	const name = "out/\x00\xff.bin"
	for _, size := range []int{2*chunkBytes + 1, chunkBytes, 0, 7} {
		content := bytes.Repeat([]byte("\x00\xff2345."), size/7+1)[:size]
		stored, err := f.PutFile(f.ctx, owner, name, bytes.NewReader(content))
		f.equal("the size", []any{stored, err}, []any{int64(size), nil})
		f.equal("the content is the same", read(name) == string(content), true)
	}
	broken := errors.New("the upload broke off")
	_, err := f.PutFile(f.ctx, owner, name, io.MultiReader(bytes.NewReader(make([]byte, chunkBytes+1)), iotest.ErrReader(broken)))
	f.equal("a failed write", []any{errors.Is(err, broken), read(name), f.rowsIn("files")}, []any{true, "\x00\xff2345.", 2})

	for _, other := range []string{"out/B", "outer", "out/a"} {
		_, err := f.PutFile(f.ctx, owner, other, strings.NewReader(other))
		f.must(err)
	}
	names, err := f.FileNames(f.ctx, owner, "out/")
	f.equal("names", []any{names, err}, []any{[]string{name, "out/B", "out/a"}, nil})
	f.refused(f.CopyFile(f.ctx, StoreOwner, name, io.Discard), problem.NotFound, "no file")
	f.must(f.DeleteFile(f.ctx, owner, name))
	f.refused(f.CopyFile(f.ctx, owner, name, io.Discard), problem.NotFound, "no file")
	f.equal("heads and chunks left", f.rowsIn("files"), 6)
}
