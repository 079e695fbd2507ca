package review

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// maxSuggestions is how many other jobs' batches are tried for corrections that would fit.
const maxSuggestions = 3

// Incoming is the corrections that a batch would take from others.
type Incoming struct {
	From []string `json:"from_batch_ids"`
	Rows int64    `json:"rows"`
	// Unfit counts those that the batch's schema refuses, and Gone those whose row has changed or is not there.
	Unfit int64 `json:"unfit_rows"`
	Gone  int64 `json:"gone_rows"`

	kind  ledger.ChangeKind
	byRow map[int64]*ledger.Correction
}

// sharedColumns are those that must be the same for a row of one batch to count as unchanged in the other:
// those that go into prompts or, where commands or tools may read any, all that both have.
func sharedColumns(a, b *Subject) []string {
	used := slices.Concat(a.Pipeline.Used, b.Pipeline.Used)
	byPrompts := len(used) > 0 && len(a.Pipeline.Prompts) == len(a.Pipeline.Steps) && !a.Pipeline.UsesTools()
	return slices.DeleteFunc(a.Dataset.ColumnNames(), func(name string) bool {
		return !slices.Contains(b.Dataset.ColumnNames(), name) || byPrompts && !slices.Contains(used, name)
	})
}

func contentOf(item *ledger.Item, columns []string) string {
	return string(record.Parse(item.Data).Texts(columns))
}

func (s *Service) loadAttached(ctx context.Context, subjects ...*Subject) error {
	for _, sub := range subjects {
		if sub.Attached == nil {
			attached, err := s.Store.Attached(ctx, sub.Batch)
			if err != nil {
				return err
			}
			sub.Attached = &attached
		}
	}
	return nil
}

// counterpart is the item of a batch that has another's key, content and attachments, or nil.
func (s *Service) counterpart(ctx context.Context, from, to *Subject, of *ledger.Item, columns []string) (*ledger.Item, error) {
	if err := s.loadAttached(ctx, from, to); err != nil {
		return nil, err
	}
	item, err := s.Store.ItemWithKey(ctx, to.Batch, of.Key)
	if err != nil || item == nil || contentOf(item, columns) != contentOf(of, columns) || !from.Attached.Same(of.Number, *to.Attached, item.Number) {
		return nil, err
	}
	return item, nil
}

// matchRows shows visit each corrected item of one batch with its unchanged row in another, and counts the reviewed ones that have none.
func (s *Service) matchRows(ctx context.Context, from, to *Subject, visit func(was, now *ledger.Item)) (gone int64, _ error) {
	rows, err := s.Store.CorrectedRows(ctx, from.Batch)
	if err != nil {
		return 0, err
	}
	columns, taken, strays := sharedColumns(from, to), map[int64]bool{}, map[string][]*ledger.Item{}
	for was, err := range s.Store.ItemsAt(ctx, from.Batch, rows) {
		var now *ledger.Item
		if err == nil {
			now, err = s.counterpart(ctx, from, to, was, columns)
		}
		switch {
		case err != nil:
			return 0, err
		case now != nil:
			taken[now.Number] = true
			visit(was, now)
			continue
		case len(columns) > 0 && (was.ID == nil || from.Dataset.IdentityField != to.Dataset.IdentityField):
			// With no id, a row's key changes with any column, also one that no prompt reads.
			content := contentOf(was, columns)
			strays[content] = append(strays[content], was)
		}
		if was.IsReviewed() {
			gone++
		}
	}
	for now, err := range s.Store.Items(ctx, to.Batch, ledger.Filter{}) {
		if err != nil || len(strays) == 0 {
			return gone, err
		}
		content := contentOf(now, columns)
		waiting := strays[content]
		if waiting == nil || taken[now.Number] || !from.Attached.Same(waiting[0].Number, *to.Attached, now.Number) {
			continue
		}
		if visit(waiting[0], now); waiting[0].IsReviewed() {
			gone--
		}
		if strays[content] = waiting[1:]; len(waiting) == 1 {
			delete(strays, content)
		}
	}
	return gone, nil
}

// fit keeps of a correction what another batch's schema allows, and says whether it had to drop a value of a field that both have.
func (sub *Subject) fit(c *ledger.Correction) (_ *ledger.Correction, dropped bool) {
	fitted, fields := &ledger.Correction{DecidedAt: c.DecidedAt}, sub.fieldsOf(c.Whole)
	var kept record.Record
	for _, given := range record.Parse(c.Fields) {
		if at := slices.IndexFunc(fields, func(f Field) bool { return f.Name == given.Name }); at >= 0 {
			if value, err := fields[at].Check(given.Value); err == nil {
				kept.Set(given.Name, value)
			} else {
				dropped = true
			}
		}
	}
	if kept != nil {
		fitted.Fields = kept.JSON()
		fitted.Whole, _ = sub.Pipeline.Answers().Check(c.Whole) // Without it, the values wait for the model's answer.
	}
	return fitted, dropped || kept == nil && c.Fields != nil
}

// gather works out what a batch would take from others. For each row, the latest word wins.
func (s *Service) gather(ctx context.Context, to *Subject, sources ...string) (*Incoming, error) {
	in := &Incoming{From: []string{}, kind: ledger.Followed, byRow: map[int64]*ledger.Correction{}}
	present, giver := map[int64]*ledger.Correction{}, map[int64]string{}
	for _, id := range sources {
		from, err := s.load(ctx, id)
		if err != nil {
			return nil, err
		}
		gone, err := s.matchRows(ctx, from, to, func(was, now *ledger.Item) {
			if !isLater(was.Correction, cmp.Or(in.byRow[now.Number], now.Correction)) {
				return
			}
			fitted, dropped := to.fit(was.Correction)
			if dropped {
				in.Unfit++
			}
			if fitted.Fields != nil || !dropped {
				in.byRow[now.Number], present[now.Number], giver[now.Number] = fitted, now.Correction, id
			}
		})
		if err != nil {
			return nil, err
		}
		in.Gone = max(in.Gone, gone)
	}
	for row, c := range in.byRow {
		if adopt(c, present[row]) == nil {
			delete(in.byRow, row)
		} else if in.Rows++; !slices.Contains(in.From, giver[row]) {
			in.From = append(in.From, giver[row])
		}
	}
	slices.Sort(in.From)
	return in, nil
}

func isLater(c, than *ledger.Correction) bool { return than == nil || c.DecidedAt > than.DecidedAt }

// adopt returns what a row is to have in place of its present correction, or nil to keep that. Blind answers belong to their own batch's audit.
func adopt(c, present *ledger.Correction) *ledger.Correction {
	adopted := *c
	if present != nil {
		adopted.Blind = present.Blind
	}
	if !isLater(c, present) || adopted.SaysSame(present) {
		return nil
	}
	return &adopted
}

// Expect works out what a batch, which may not exist yet, would take from the batches of its job and from the one that is
// named, if any. If that is nothing, offer may be what it could take from another job's batch over the same source.
func (s *Service) Expect(ctx context.Context, to *Subject, named string) (in, offer *Incoming, _ error) {
	all, err := s.Store.Batches(ctx)
	if err != nil {
		return nil, nil, err
	}
	// A batch that only took corrections has the last copy of them if their own has been deleted.
	var sources, others, heirs []string
	inherited := map[string]bool{}
	if named != "" && named != to.Batch.ID {
		sources = append(sources, named)
	}
	plan := to.Pipeline.Plan
	for _, b := range all {
		if b.Review.Changes == 0 || b.Number == to.Batch.Number || b.ID == named {
			continue
		}
		stored, err := s.Store.Plan(ctx, b)
		if err != nil {
			return nil, nil, err
		}
		stored.AttachmentDigest = plan.AttachmentDigest
		switch isSameJob := len(plan.Differences("", stored, "")) == 0; {
		case isSameJob && b.Review.Own > 0:
			sources = append(sources, b.ID)
		case isSameJob && !inherited[stored.Series()]:
			heirs, inherited[stored.Series()] = append(heirs, b.ID), true
		case !isSameJob && b.Review.Own > 0 && (b.Dataset == to.Batch.Dataset || stored.Source == plan.Source && plan.Source != ""):
			others = append(others, b.ID)
		}
	}
	if in, err = s.gather(ctx, to, append(sources, heirs...)...); err != nil {
		return nil, nil, err
	}
	if slices.Contains(in.From, named) {
		in.kind = ledger.Brought
	}
	for _, id := range others[:min(len(others), maxSuggestions)] {
		if named != "" || in.Rows > 0 {
			break
		}
		if offer, err = s.gather(ctx, to, id); err != nil || offer.Rows > 0 {
			return in, offer, err
		}
	}
	return in, nil, nil
}

// Take records in a batch what Expect found for it.
func (s *Service) Take(ctx context.Context, b *ledger.Batch, in *Incoming) (*Change, error) {
	change := Change{Kind: in.kind, Source: strings.Join(in.From, ", ")}
	if in.Rows == 0 {
		return &change, nil
	}
	return s.Store.Correct(ctx, b, change, slices.Sorted(maps.Keys(in.byRow)), func(item *ledger.Item) (*ledger.Correction, error) {
		return adopt(in.byRow[item.Number], item.Correction), nil
	})
}

// Warnings says which corrections are left behind.
func (in *Incoming) Warnings() []problem.Message {
	warnings := []problem.Message{}
	if in.Unfit > 0 {
		warnings = append(warnings, problem.Messagef("the corrections of %s do not fit the new schema, and are left behind", text.Count(in.Unfit, "row")))
	}
	if in.Gone > 0 {
		warnings = append(warnings, problem.Messagef("the corrections of %s are left behind, since the input has changed or is gone", text.Count(in.Gone, "row")))
	}
	return warnings
}

// Bring gives a batch another's corrections, for the rows that are unchanged.
func (s *Service) Bring(ctx context.Context, id, from string) (*Recorded, error) {
	to, err := s.load(ctx, id)
	if err != nil {
		return nil, err
	}
	in, err := s.gather(ctx, to, from)
	if err != nil {
		return nil, err
	}
	in.kind = ledger.Brought
	change, err := s.Take(ctx, to.Batch, in)
	return &Recorded{Change: change, Warnings: in.Warnings()}, err
}
