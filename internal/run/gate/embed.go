package gate

import (
	"context"
	"time"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/embedding"
	"github.com/tranche/tranche/model"
)

// textFraming covers the tokens that a model puts around each text.
const textFraming = 8

// embed is the operation of asking for embeddings.
type embed struct {
	*Route
	embedder embedding.Model
	texts    []string
	time     time.Duration
	vectors  [][]float32
}

// TextsPerCall is the most that Embed takes. Its error says that the route's model makes no embeddings.
func (r *Route) TextsPerCall() (int, error) {
	if embedder, ok := r.model.(embedding.Model); ok {
		return embedder.TextsPerCall(), nil
	}
	return 0, problem.New(problem.InvalidJob, "%s makes no embeddings; give `--embed` a model of %s", r.Name, embedding.Providers)
}

// Embed is Do for the embeddings of texts, once TextsPerCall has allowed them.
func (r *Route) Embed(ctx context.Context, j *ledger.Journal, texts []string) (*ledger.Entry, [][]float32, error) {
	op := &embed{Route: r, embedder: r.model.(embedding.Model), texts: texts, time: r.batch.Settings.Timeout()}
	entry, _, err := r.Do(ctx, j, op)
	return entry, op.vectors, err
}

func (e *embed) bytes() (bytes int) {
	for _, text := range e.texts {
		bytes += len(text)
	}
	return bytes
}

func (e *embed) Terms() Terms { return Terms{Input: forecast.Tokens(e.bytes()), Time: e.time} }

func (e *embed) OutputCap() int64 { return 0 }

func (e *embed) Worst(int64) ledger.Tally {
	return Worst(e.Target.Rates, int64(e.bytes()+textFraming*len(e.texts)), 0)
}

func (e *embed) Send(ctx context.Context, _ ledger.Tally) (response *model.Response, err error) {
	e.vectors, response, err = e.embedder.Embed(ctx, e.texts)
	return response, err
}

func (e *embed) Amend(ledger.Tally, *model.Error) (bool, error) { return false, nil }

func (e *embed) Probe(bool) Operation {
	return &embed{Route: e.Route, embedder: e.embedder, texts: []string{"hello"}, time: e.time}
}
