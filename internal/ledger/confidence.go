package ledger

import (
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

// standing is what an item's position column holds.
type standing struct {
	*Position
	Confidence job.Confidence `json:"confidence,omitempty"`
}

// shownConfidence leaves out the fields that a person has changed, since the model was sure of another value.
func (i *Item) shownConfidence(corrected bool) job.Confidence {
	switch {
	case len(i.Confidence) == 0 || i.State != job.ItemSucceeded:
		return nil
	case corrected:
		return i.Confidence.Unchanged(record.Parse(i.ModelResult()), record.Parse(i.Result()))
	}
	return i.Confidence
}
