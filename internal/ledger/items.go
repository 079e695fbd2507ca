package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"iter"
	"path/filepath"
	"strings"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// Item is one row's work. It has a row of its own only once work has begun.
type Item struct {
	job.Row
	State    job.ItemState
	Attempts int64
	// Entries counts the item's entries, and so numbers the next.
	Entries int64
	Model   string
	Fault   *job.Fault
	// Usage covers the item's life; Allowance is what its own budget has been charged.
	Usage, Allowance Tally
	// Saved is what the answers that it took from other batches would have taken to ask for.
	Saved Tally
	// Surplus is what it took beyond what it would have in full packs and at the peak price. It is for forecasts, and is not stored.
	Surplus forecast.Observation
	// TookPlain says that a step which packs took the answer of a plain call, and PassedOver that it
	// could have and did not. They too are for forecasts, and are not stored.
	TookPlain, PassedOver bool
	Position              Position
	// Output is the answer, or all that a pipeline's steps have added so far.
	Output []byte
	// Confidence is the model's, in the fields of Output that have one.
	Confidence job.Confidence
	// Correction is nil unless a person has had a say.
	Correction *Correction
	// Retried is set from a retry until a host has started the item afresh.
	// Redone is set for good by a retry or a rewind, and TookAnswer by an earlier batch's answer.
	// Reused is set for an item that succeeded with no other answers.
	Retried, Redone, Reused, TookAnswer bool
}

// isPartlyReused says whether the item succeeded with some earlier answers, and paid for others.
func (i *Item) isPartlyReused() bool {
	return i.State == job.ItemSucceeded && i.TookAnswer && !i.Reused
}

const (
	flagRetried = 1 << iota
	flagRedone
	flagReused
	flagTookAnswer
	flagRanErrand
)

// Position is how far an item has come through its pipeline.
type Position struct {
	Step int `json:"step,omitempty"`
	// Since is the first entry of the present run of the step.
	Since int64 `json:"since,omitempty"`
	// Snapshot names the workspace's files as they were last recorded.
	Snapshot string `json:"snapshot,omitempty"`
	// Before is the snapshot with which the present run of the step began.
	Before    string `json:"before,omitempty"`
	LastError string `json:"last_error,omitempty"`
	// Replay is set once a conversation of a library's step has taken a snapshot.
	Replay *Replay `json:"replay,omitempty"`
	// Chained says that the item's output is the record of its last step entry. The next need
	// then hold only changes, and the output is not stored again at each commit while the item runs.
	Chained bool `json:"chained,omitempty"`
	// Rewinds counts, by step, how often that step has sent the item back.
	Rewinds map[int]int `json:"rewinds,omitempty"`
	// Tried marks the steps that have been tried before, and so use the fallback.
	Tried map[int]bool `json:"stumbled,omitempty"`
	// Failing is the item's fault while its failure hooks run, and Hooks counts those that have had their turn.
	// Hooked says that one of them did run, and so may have undone the steps' work.
	Failing   *job.Fault `json:"failing,omitempty"`
	Hooks     int        `json:"hooks,omitempty"`
	Hooked    bool       `json:"hooked,omitempty"`
	Artifacts []string   `json:"artifacts,omitempty"`
	// Errand is set once the item has been on one, and Guessed if its answer is a certified guess.
	Errand  *Errand `json:"errand,omitempty"`
	Guessed bool    `json:"guessed,omitempty"`
	// FailedBefore says that the item took over its fault from the job's last batch.
	FailedBefore bool `json:"failed_before,omitempty"`
	// HeldBack says that the item failed untried, since it might repeat an earlier batch's edit.
	HeldBack bool `json:"held_back,omitempty"`
}

// Replay holds the snapshots through which an interrupted step of Go code passes when it runs again.
type Replay struct {
	// Since is that of the step's run, and Start the files that it began with.
	Since int64  `json:"since"`
	Start string `json:"start"`
	// Left gives the files as each conversation last left them, by its thread.
	Left map[int64]string `json:"left"`
}

func (p *Position) isZero() bool {
	return p.Step == 0 && p.Since == 0 && p.Snapshot == "" && p.Before == "" && p.Replay == nil && p.LastError == "" && !p.Chained && p.Rewinds == nil &&
		p.Tried == nil && p.Failing == nil && p.Hooks == 0 && !p.Hooked && p.Artifacts == nil && p.Errand == nil && !p.Guessed && !p.FailedBefore && !p.HeldBack
}

// TraceID is the same for all of an item's attempts, and has OpenTelemetry's form.
func (b *Batch) TraceID(row int64) string {
	var seed [32]byte
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(append(seed[:0], b.UID...), uint64(row)))
	return hex.EncodeToString(sum[:16])
}

// Result is the item's effective output: the model's, with any correction. All that shows or exports results goes through it.
func (i *Item) Result() []byte {
	if i.IsReviewed() {
		return i.Correction.Over(i.ModelResult())
	}
	return i.ModelResult()
}

// ModelResult is the model's own output, and nil unless the item has succeeded. It is what scores judge.
func (i *Item) ModelResult() []byte {
	if i.State != job.ItemSucceeded {
		return nil
	}
	return i.Output
}

// View returns the item as users see it.
func (i *Item) View(b *Batch) *job.Item {
	view := &job.Item{
		Row: i.Number, Key: hex.EncodeToString(i.Key[:]), ID: i.ID, State: i.State, Input: i.Data, Output: i.Result(), Error: i.Fault,
		Attempts: int(i.Attempts), Model: i.Model, Usage: i.Usage.Usage(), TraceID: b.TraceID(i.Number), Artifacts: b.artifacts(i),
	}
	if view.Reviewed, view.Corrected = i.IsReviewed(), i.IsCorrected(); view.Corrected {
		view.ModelOutput = i.ModelResult()
	}
	view.Confidence = i.shownConfidence(view.Corrected)
	return view
}

// artifacts gives the paths of an item's files, also if the run folder has moved since they were noted.
func (b *Batch) artifacts(i *Item) []string {
	paths := append([]string{}, i.Position.Artifacts...)
	for at, path := range paths {
		if _, within, found := strings.Cut(path, filepath.Base(b.RunFolder)); found && b.RunFolder != "" {
			paths[at] = b.RunFolder + within
		}
	}
	return paths
}

var upsertItems = upsert("items", 1, "id", "state", "attempts", "entries", "flags", "model", "error_code", "error_message", "usage", "allowance", "position", "output")

func (s *session) itemValues(values []any, batch int64, i *Item) []any {
	var flags int64
	for bit, set := range [...]bool{i.Retried, i.Redone, i.Reused, i.TookAnswer, i.Position.Errand != nil} {
		if set {
			flags |= 1 << bit
		}
	}
	var fault job.Fault
	if i.Fault != nil {
		fault = *i.Fault
	}
	var position []byte
	if !i.Position.isZero() || len(i.Confidence) > 0 {
		position = s.encode(&standing{&i.Position, i.Confidence})
	}
	usage, output := i.Usage.packed(), i.Output
	if i.Position.Chained && i.State == job.ItemRunning {
		output = nil
	}
	if i.Saved != (Tally{}) {
		usage = i.Saved.appendTo(i.Usage.appendTo(nil))
	}
	return append(values, pack(batch, i.Number), string(i.State), i.Attempts, i.Entries, flags, i.Model,
		fault.Code, bytesOf(fault.Message), usage, i.Allowance.packed(), position, output)
}

// Filter chooses items. Its zero value chooses all.
type Filter struct {
	// ResultsOnly chooses the succeeded items, and reads no more of them than Result needs, which is several times faster.
	ResultsOnly bool
	// After and Through bound the rows' numbers; Through is 0 for no bound.
	After, Through int64
	State          job.ItemState
	ErrorCode      string
	// Pilot and Round leave out the rows that are not in the batch's pilot, or in its round.
	Pilot, Round bool

	// rows, if set, lists the only ones to read.
	rows []int32
}

const (
	pageRows  = 500
	pageBytes = 4 << 20
	// A filtered page looks at no more rows than this, so that no read is open for long.
	scanRows = 20_000
)

// itemPage returns the next items, and the number of the last row looked at.
func (s *session) itemPage(b *Batch, f Filter) (page []*Item, through int64) {
	// A negative number would reach into other datasets' ids.
	f.After = max(f.After, 0)
	size := 0
	if f.ResultsOnly {
		through = min(f.After+pageRows, cmp.Or(f.Through, b.Counts.Total))
		for scan := range s.rows("SELECT id, output FROM items WHERE id > $1 AND id <= $2 AND state = 'succeeded' ORDER BY id", pack(b.Number, f.After), pack(b.Number, through)) {
			item := &Item{State: job.ItemSucceeded}
			scan(&item.Number, &item.Output)
			item.Number &= lastRow
			if page, size = append(page, item), size+len(item.Output); size > pageBytes {
				return s.withCorrections(b, page), item.Number
			}
		}
		return s.withCorrections(b, page), through
	}
	rest := job.ItemPending
	if b.RestCancelled {
		rest = job.ItemCancelled
	}
	if f.ErrorCode != "" && f.State == "" {
		f.State = job.ItemFailed
	}
	from := "dataset_rows r LEFT JOIN items i ON i.id = r.id + $3 AND i.id BETWEEN $1 + $3 AND $2 + $3 WHERE r.id BETWEEN $1 AND $2"
	order, span := "r.id", int64(scanRows)
	switch f.State {
	case "":
		span = pageRows
	case rest:
		from += fmt.Sprintf(" AND (i.state IS NULL OR i.state = '%s')", rest)
	default:
		if b.Counts.Of(f.State) == nil {
			return nil, lastRow
		}
		// The state is spelt out so that the index of failed items can serve.
		from = fmt.Sprintf("items i CROSS JOIN dataset_rows r WHERE r.id = i.id - $3 AND r.id BETWEEN $1 AND $2 AND i.id BETWEEN $1 + $3 AND $2 + $3 AND i.state = '%s'", f.State)
		order = "i.id"
	}
	if f.Pilot || f.Round {
		chosen := "pilot_rows"
		if f.Round {
			chosen = "round_rows"
		}
		from, span = from+" AND r.id IN (SELECT id - $3 FROM "+chosen+" WHERE id BETWEEN $1 + $3 AND $2 + $3)", scanRows
	}
	through = min(f.After+span, b.Counts.Total)
	if f.Through > 0 {
		through = min(through, f.Through)
	}
	from, listed := typed(from), []any(nil)
	if f.rows != nil {
		from, listed, through = from+amongRows, among(b, f.rows), f.Through
	}
	args := append([]any{pack(b.Dataset, f.After+1), pack(b.Dataset, through), pack(b.Number, 0) - pack(b.Dataset, 0)}, listed...)
	for scan := range s.rows(`SELECT r.id, r.line, r.item_key, r.identity, r.invalid, r.data, COALESCE(i.state, ''), COALESCE(i.attempts, 0),
		COALESCE(i.entries, 0), COALESCE(i.flags, 0), COALESCE(i.model, ''), COALESCE(i.error_code, ''), i.error_message, i.usage, i.allowance, i.position, i.output
		FROM `+from+" ORDER BY "+order, args...) {
		item := s.scanItem(scan, rest)
		if f.ErrorCode != "" && (item.Fault == nil || item.Fault.Code != f.ErrorCode) {
			continue
		}
		page = append(page, item)
		if size += len(item.Data) + len(item.Output); len(page) == pageRows || size > pageBytes {
			through = item.Number
			break
		}
	}
	for _, item := range page {
		if item.Position.Chained && item.Output == nil {
			item.Output = s.lastVersion(b, item.Number, func(e *Entry) bool { return e.Seq < item.Entries }).Output
		}
	}
	return s.withCorrections(b, page), through
}

func (s *session) scanItem(scan scanner, rest job.ItemState) *Item {
	item := &Item{}
	var cell struct {
		flags                                             int64
		state, code                                       string
		key, invalid, message, usage, allowance, position []byte
	}
	scan(&item.Number, &item.Line, &cell.key, &item.ID, &cell.invalid, &item.Data, &cell.state, &item.Attempts,
		&item.Entries, &cell.flags, &item.Model, &cell.code, &cell.message, &cell.usage, &cell.allowance, &cell.position, &item.Output)
	item.Number &= lastRow
	copy(item.Key[:], cell.key)
	item.Invalid = string(cell.invalid)
	if item.State = job.ItemState(cell.state); cell.state == "" {
		item.State = rest
	} else if new(job.Counts).Of(item.State) == nil {
		s.fail(errDamaged)
		item.State = rest
	}
	if cell.code != "" {
		item.Fault = &job.Fault{Code: cell.code, Message: string(cell.message)}
	}
	item.Retried, item.Redone, item.Reused = cell.flags&flagRetried != 0, cell.flags&flagRedone != 0, cell.flags&flagReused != 0
	item.TookAnswer = cell.flags&flagTookAnswer != 0
	s.readTally(s.readTally(cell.usage, &item.Usage), &item.Saved)
	s.readTally(cell.allowance, &item.Allowance)
	if len(cell.position) > 0 {
		stored := standing{Position: &item.Position}
		s.decode(cell.position, &stored)
		item.Confidence = stored.Confidence
	}
	return item
}

func (s *session) item(b *Batch, row int64) *Item {
	if 1 <= row && row <= b.Counts.Total {
		if page, _ := s.itemPage(b, Filter{After: row - 1, Through: row}); len(page) == 1 {
			return page[0]
		}
	}
	s.fail(problem.New(problem.NotFound, "batch %s has no row %d; its rows are numbered from 1 to %d", b.ID, row, b.Counts.Total))
	return &Item{State: job.ItemPending}
}

// Item returns the item of one row.
func (s *Store) Item(ctx context.Context, b *Batch, row int64) (item *Item, err error) {
	err = s.read(ctx, func(r *session) error {
		item = r.item(b, row)
		return nil
	})
	return item, err
}

// Items yields items in row order. It reads a page at a time and holds no
// transaction in between, so later pages may show later progress.
func (s *Store) Items(ctx context.Context, b *Batch, f Filter) iter.Seq2[*Item, error] {
	return func(yield func(*Item, error) bool) {
		f := f
		for f.After < b.Counts.Total && (f.Through == 0 || f.After < f.Through) {
			var page []*Item
			err := s.read(ctx, func(r *session) error {
				page, f.After = r.itemPage(b, f)
				return nil
			})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

// Views is Items as users see them.
func (s *Store) Views(ctx context.Context, b *Batch, f Filter) iter.Seq2[*job.Item, error] {
	return func(yield func(*job.Item, error) bool) {
		for item, err := range s.Items(ctx, b, f) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(item.View(b), nil) {
				return
			}
		}
	}
}
