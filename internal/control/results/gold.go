package results

import (
	"context"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// CorrectionsAsGold stands in place of a gold column for what people have corrected or accepted.
// With :ID after it, it means those of another batch over the same data.
const CorrectionsAsGold = "corrections"

// findGold settles where the right answers come from. peers are the batches that are being judged together.
func (s *Service) findGold(ctx context.Context, l *answerReader, peers []string) error {
	d, err := s.Store.DatasetOf(ctx, l.batch)
	if err != nil {
		return err
	}
	if column, found := record.FindName(d.ColumnNames(), l.gold); found {
		l.gold = column
		return nil
	}
	word, other, named := strings.Cut(l.gold, ":")
	if word != CorrectionsAsGold {
		return problem.New(problem.Usage, "the data of batch %s has no column %q; %s", l.batch.ID, l.gold, text.Suggest(l.gold, append(d.ColumnNames(), CorrectionsAsGold)))
	}
	if named {
		peers = []string{other}
	}
	l.verdicts = map[int64]verdict{}
	for _, id := range peers {
		b, err := s.Store.Batch(ctx, id)
		if err != nil {
			return err
		}
		if b.Dataset == l.batch.Dataset {
			err = s.readVerdicts(ctx, l, b)
		} else if named {
			err = problem.New(problem.Usage, "batches %s and %s ran on different data; bring the corrections over first, with: `tranche correct %[1]s --corrections %[2]s`", l.batch.ID, id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// verdict is a person's value for a row, or "" if they have taken it back.
type verdict struct {
	value     record.Value
	decidedAt int64
}

func (s *Service) readVerdicts(ctx context.Context, l *answerReader, b *ledger.Batch) error {
	rows, err := s.Store.CorrectedRows(ctx, b)
	if err != nil {
		return err
	}
	for item, err := range s.Store.ItemsAt(ctx, b, rows) {
		if err != nil {
			return err
		}
		if c := item.Correction; c.DecidedAt > l.verdicts[item.Number].decidedAt {
			value, given := record.Parse(c.Fields).Get(l.field)
			if !given && l.field == ledger.WholeAnswer && item.IsReviewed() {
				value = record.Value(item.Result())
			}
			l.verdicts[item.Number] = verdict{value, c.DecidedAt}
		}
	}
	return nil
}

// goldOf is "" for a row that has no gold value.
func (l *answerReader) goldOf(item *ledger.Item) record.Value {
	if l.verdicts != nil {
		return l.verdicts[item.Number].value
	}
	value, _ := record.Parse(item.Data).Get(l.gold)
	if l.gold == "" || value == record.Null || strings.TrimSpace(value.Text()) == "" {
		return ""
	}
	return value
}
