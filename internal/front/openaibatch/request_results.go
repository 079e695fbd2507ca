package openaibatch

import (
	"context"
	"fmt"
	"iter"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/chat"
	"github.com/tranche/tranche/internal/spec/job"
)

// The notes that a batch of requests keeps on its results.
const (
	resultPrefix    = "requests/result/"
	reasoningPrefix = "requests/reasoning/"
)

// RequestItems yields the items of a batch that has ended. It ends with an error
// if the batch was retried meanwhile, since they may then be of two moments.
func (s *Orders) RequestItems(ctx context.Context, b *RequestBatch) iter.Seq2[*ledger.Item, error] {
	return func(yield func(*ledger.Item, error) bool) {
		for item, err := range s.Store.Items(ctx, b.Batch, ledger.Filter{}) {
			if !yield(item, err) || err != nil {
				return
			}
		}
		now, err := s.Store.Reload(ctx, b.Batch)
		if err == nil && now.Revision != b.Batch.Revision {
			err = problem.New(problem.StaleRevision, "batch %s has been retried; ask for its files again when it has ended", b.ID)
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// ResultNote is what is kept of a result file, whose content is made from the ledger each time.
type ResultNote struct {
	// Bytes is 0 until the file has been measured.
	Bytes   int64
	Deleted bool
}

// ResultNote reads the note on one of a batch's files.
func (s *Orders) ResultNote(ctx context.Context, b *RequestBatch, fileID string) (note ResultNote, err error) {
	_, err = s.readNote(ctx, b.Batch.Owner(0), resultPrefix+fileID, &note.Bytes)
	if err == nil {
		_, err = s.readNote(ctx, b.Batch.Owner(0), resultPrefix+fileID+"/deleted", &note.Deleted)
	}
	return note, err
}

// NoteResultSize records how large a result file is.
func (s *Orders) NoteResultSize(ctx context.Context, b *RequestBatch, fileID string, size int64) error {
	return s.putNote(ctx, b.Batch.Owner(0), resultPrefix+fileID, size)
}

// DeleteResult stops offering a result file. The batch keeps its items.
func (s *Orders) DeleteResult(ctx context.Context, b *RequestBatch, fileID string) error {
	return s.putNote(ctx, b.Batch.Owner(0), resultPrefix+fileID+"/deleted", true)
}

// ReasoningTokens adds up what the answered lines report, and is 0 until the batch
// has ended. The ledger counts reasoning only as output, so the lines are read, once.
func (s *Orders) ReasoningTokens(ctx context.Context, b *RequestBatch) (tokens int64, err error) {
	if !b.Ended() {
		return 0, nil
	}
	owner, name := b.Batch.Owner(0), fmt.Sprint(reasoningPrefix, b.Batch.Revision)
	if found, err := s.readNote(ctx, owner, name, &tokens); found || err != nil {
		return tokens, err
	}
	for item, err := range s.Store.Items(ctx, b.Batch, ledger.Filter{State: job.ItemSucceeded}) {
		if err != nil {
			return 0, err
		}
		tokens += chat.ReasoningTokens(item.Output)
	}
	return tokens, s.putNote(ctx, owner, name, tokens)
}
