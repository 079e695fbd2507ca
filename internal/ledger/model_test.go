package ledger

import (
	"bytes"
	"errors"
	"slices"

	"pgregory.net/rapid"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// batchModel is all that a batch is, as far as commands can tell, beside the real one.
type batchModel struct {
	*fixture
	batch    *Batch
	state    job.State
	revision int64
	// items holds the first letter of each item's state.
	items []byte
	codes []string
	begun []bool
	// held are the leases that still hold, and flights the calls that await a reply, whoever sent them.
	held           []*holder
	flights        []modelFlight
	answered, lost int
}

type modelFlight struct {
	flight
	from *holder
}

func (f *fixture) within(t *rapid.T) *fixture {
	inner := *f
	inner.reporter = t
	return &inner
}

func takeAny[T any](t *rapid.T, from *[]T) T {
	if len(*from) == 0 {
		t.Skip()
	}
	at := rapid.IntRange(0, len(*from)-1).Draw(t, "which")
	taken := (*from)[at]
	*from = slices.Delete(*from, at, at+1)
	return taken
}

func commandsMatchAModel(f *fixture) {
	rapid.Check(f.t, func(t *rapid.T) {
		rows := rapid.IntRange(1, 6).Draw(t, "rows")
		m := &batchModel{fixture: f.within(t), state: job.Ready, revision: 1, items: bytes.Repeat([]byte("p"), rows), codes: make([]string, rows), begun: make([]bool, rows)}
		m.batch = m.ready(rows, job.Settings{})
		t.Repeat(map[string]func(*rapid.T){
			"": m.compare, "any command": m.anyCommand, "go on": m.goOn, "lease": m.takeLease, "send": m.sendCall, "reply": m.reply, "release": m.giveBack,
		})
	})
}

func (m *batchModel) compare(t *rapid.T) {
	b := m.now(m.batch)
	m.equal("the batch", []any{b.State, b.Revision, m.states(b)}, []any{m.state, m.revision, string(m.items)})
	live := bytes.Count(m.items, []byte("r"))
	m.equal("the books", b.Books, Books{Used: times(m.answered, usualBill()), Unconfirmed: times(m.lost, worstCase().billable()), Live: times(live, worstCase())})
	m.must(m.read(m.ctx, func(r *session) error {
		r.checkBatch(b, t.Errorf)
		return nil
	}))
}

func (m *batchModel) anyCommand(t *rapid.T) {
	c := Command{Action: rapid.SampledFrom(userActions()).Draw(t, "action")}
	c.ExpectedRevision = rapid.SampledFrom([]*int64{nil, nil, new(m.revision), new(m.revision), new(m.revision - 1)}).Draw(t, "revision")
	if c.Action == job.Retry || c.Action == job.Rewind {
		c.Rows = rapid.SliceOfN(rapid.Int64Range(1, int64(len(m.items))), 0, 2).Draw(t, "rows")
	}
	if c.Action == job.Retry {
		c.ErrorCode = rapid.SampledFrom([]string{"", "", job.Refused}).Draw(t, "code")
	}
	m.command(c)
}

// goOn gives the command that leads towards running, and there starts a call, so that sequences reach deep states.
func (m *batchModel) goOn(t *rapid.T) {
	for m.state != job.Running {
		m.command(Command{Action: map[job.State]job.Action{job.Ready: job.Start, job.Paused: job.Resume, job.Cancelled: job.Retry, job.Completed: job.Rewind}[m.state]})
	}
	if m.takeLease(t); len(m.held) > 0 {
		m.sendFrom(t, m.held[len(m.held)-1])
	}
}

func (m *batchModel) command(c Command) {
	_, err := m.Apply(m.ctx, m.batch, c)
	if want := m.expect(c); problem.CodeOf(err) != want {
		m.Fatalf("%+v gave %v, want the code %q", c, err, want)
	}
}

// expect carries a command out on the model, or returns why it cannot be.
func (m *batchModel) expect(c Command) problem.Code {
	next, legal := legalMoves(m.state)[c.Action]
	if c.ExpectedRevision != nil && *c.ExpectedRevision != m.revision {
		return problem.StaleRevision
	}
	if !legal {
		return problem.IllegalTransition
	}
	var moved []int
	for i, state := range m.items {
		may := map[job.Action]bool{job.Retry: state == 'f' || state == 'c', job.Rewind: m.begun[i], job.Cancel: state == 'p' || state == 'r'}[c.Action]
		named := slices.Contains(c.Rows, int64(i+1))
		if named && !may {
			return problem.IllegalTransition
		}
		if may && (named || len(c.Rows) == 0) && (c.ErrorCode == "" || state == 'f' && m.codes[i] == c.ErrorCode) {
			moved = append(moved, i)
		}
	}
	if c.ErrorCode != "" && moved == nil {
		return problem.NotFound
	}
	for (c.Action == job.Cancel || c.Action == job.Rewind) && len(m.held) > 0 {
		m.drop(m.held[0])
	}
	for _, i := range moved {
		if m.items[i] = 'p'; c.Action == job.Cancel {
			m.items[i] = 'c'
		}
	}
	m.state = next
	m.revision++
	return ""
}

func (m *batchModel) drop(s *holder) {
	m.held = slices.DeleteFunc(m.held, func(other *holder) bool { return other == s })
	for i := s.lease.First - 1; i < s.lease.Last; i++ {
		if m.items[i] == 'r' {
			m.items[i] = 'p'
			m.lost++
		}
	}
}

func (m *batchModel) completeIfDone() {
	if m.state == job.Running && !bytes.ContainsAny(m.items, "pr") {
		m.state = job.Completed
		m.revision++
	}
}

func (m *batchModel) takeLease(t *rapid.T) {
	b, size := m.now(m.batch), rapid.Int64Range(1, 4).Draw(t, "size")
	lease, _, err := m.OpenPartition(m.ctx, b, size, "")
	m.must(err)
	m.completeIfDone()
	var want *Lease
	for row := int64(1); row <= int64(len(m.items)) && m.state == job.Running; row++ {
		taken := slices.ContainsFunc(m.held, func(s *holder) bool { return s.lease.First <= row && row <= s.lease.Last })
		if want != nil && (taken || row == want.First+size) {
			break
		}
		if want == nil && !taken && m.items[row-1] == 'p' {
			want = &Lease{Batch: b.Number, First: row, Epoch: b.Epoch + 1}
		}
		if want != nil {
			want.Last = row
		}
	}
	if m.equal("the lease", lease, want); lease != nil {
		m.held = append(m.held, &holder{m.fixture, b, *lease})
	}
}

func (m *batchModel) sendCall(t *rapid.T) { m.sendFrom(t, takeAny(t, new(slices.Clone(m.held)))) }

func (m *batchModel) sendFrom(t *rapid.T, s *holder) {
	row := rapid.Int64Range(s.lease.First, s.lease.Last).Draw(t, "row")
	if m.items[row-1] != 'p' {
		return
	}
	j := s.journal(row)
	call, err := j.Reserve(m.reservation())
	if s.batch.Revision != m.revision {
		m.equal("a call under an old revision", err, ErrStopped)
		return
	}
	m.must(err)
	m.items[row-1], m.begun[row-1] = 'r', true
	m.flights = append(m.flights, modelFlight{flight{j, call}, s})
}

func (m *batchModel) reply(t *rapid.T) {
	c := takeAny(t, &m.flights)
	outcome, i := rapid.SampledFrom([]string{Succeeded, job.Refused, job.Timeout}).Draw(t, "outcome"), c.Item.Number-1
	err := c.answer(outcome, "1")
	m.answered++
	if slices.Contains(m.held, c.from) {
		m.must(err)
		m.items[i], m.codes[i] = c.Item.State[0], outcome
	} else {
		m.equal("a late reply is fenced", errors.Is(err, ErrFenced), true)
		m.lost--
	}
	m.completeIfDone()
}

func (m *batchModel) giveBack(t *rapid.T) {
	s := takeAny(t, &m.held)
	s.release()
	m.drop(s)
}
