package openaibatch

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/control"
	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/control/upkeep"
	"github.com/tranche/tranche/internal/data/dataset"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/chat"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// Ledger is the part of the store that this package uses.
type Ledger interface {
	Batches(ctx context.Context) ([]*ledger.Batch, error)
	CopyFile(ctx context.Context, owner ledger.Owner, name string, w io.Writer) error
	DeleteFile(ctx context.Context, owner ledger.Owner, name string) error
	DropUnfinishedFiles(ctx context.Context, owner ledger.Owner, before time.Time) error
	FileNames(ctx context.Context, owner ledger.Owner, prefix string) (names []string, err error)
	Items(ctx context.Context, b *ledger.Batch, f ledger.Filter) iter.Seq2[*ledger.Item, error]
	PutFile(ctx context.Context, owner ledger.Owner, name string, content io.Reader) (int64, error)
	Reload(ctx context.Context, b *ledger.Batch) (*ledger.Batch, error)
	Rows(ctx context.Context, d *ledger.Dataset, after int64) iter.Seq2[job.Row, error]
}

// Orders keeps the uploaded files, the orders and the notes on their results.
type Orders struct {
	Store     Ledger
	Config    *config.Config
	Resolve   config.Resolver
	Batches   *batches.Service
	Datasets  *datasets.Service
	Lifecycle *lifecycle.Service
}

// NewOrders returns those of a store.
func NewOrders(svc *control.Services) *Orders {
	return &Orders{svc.Store, svc.Config, svc.Resolve, svc.Batches, svc.Datasets, svc.Lifecycle}
}

// maxPlannedModels bounds the names that are looked up when a batch is created. Lines may use more.
const maxPlannedModels = 100

// RequestBatch is a batch that was ordered through OpenAI's Batch API.
type RequestBatch struct {
	ID        string    `json:"id"`
	Order     job.Order `json:"order"`
	CreatedAt time.Time `json:"created_at"`
	// Errors say why the file was refused. Such an order is only a note, and has no Batch.
	Errors []job.RowError `json:"errors"`
	Batch  *ledger.Batch  `json:"-"`
}

// Ended says whether the batch's results are final, unless it is retried.
func (b *RequestBatch) Ended() bool {
	return b.Batch != nil && batches.HasEnded(b.Batch) && b.Batch.Counts.Unfinished() == 0
}

// OrderRequests makes a running batch of an uploaded file's lines, or records why it cannot.
func (s *Orders) OrderRequests(ctx context.Context, order job.Order) (*RequestBatch, error) {
	file, err := s.RequestFile(ctx, order.InputFileID)
	if err != nil {
		return nil, err
	}
	d, err := s.importRequests(ctx, file)
	now := time.Now().UTC()
	id := "batch_" + ledger.NewOrderedID(now)
	if problem.CodeOf(err) == problem.InvalidData {
		refused := &RequestBatch{ID: id, Order: order, CreatedAt: now, Errors: rowErrors(err)}
		return refused, s.putNote(ctx, ledger.StoreOwner, upkeep.RefusedOrders+id, refused)
	}
	if err != nil {
		return nil, err
	}
	plan := &job.Plan{Kind: job.Requests, Definition: job.Definition{Steps: []job.Step{{Name: "request"}}}, Order: &order}
	if plan.Models, err = s.usableModels(ctx, d.Dataset); err != nil {
		return nil, err
	}
	b, err := s.Lifecycle.Create(ctx, ledger.Draft{ID: id, Title: file.Name, Dataset: d.Dataset, Plan: plan}, false)
	if err == nil {
		// A client cannot start a batch, so its leaving now must not strand this one.
		b, err = s.Lifecycle.Launch(context.WithoutCancel(ctx), b, job.Settings{}, false, 0, lifecycle.Draw{})
	}
	if err != nil {
		return nil, err
	}
	return &RequestBatch{ID: id, Order: order, CreatedAt: b.CreatedAt, Batch: b}, nil
}

func (s *Orders) importRequests(ctx context.Context, file *RequestFile) (*datasets.Dataset, error) {
	content, feed := io.Pipe()
	copied := make(chan error, 1)
	go func() {
		err := s.CopyRequestFile(ctx, file.ID, feed)
		feed.CloseWithError(err)
		copied <- err
	}()
	d, err := s.Datasets.Import(ctx, datasets.Source{
		Dataset: job.Dataset{Source: "-", Format: "jsonl", Name: file.Name, Encoding: "utf-8", IdentityField: "custom_id"}, Stdin: content, Uploaded: true,
	})
	content.Close()
	// The store's failure is not the file's fault.
	if copyErr := <-copied; copyErr != nil && !errors.Is(copyErr, io.ErrClosedPipe) {
		return nil, copyErr
	}
	return d, err
}

func rowErrors(err error) []job.RowError {
	if refusal, ok := errors.AsType[*dataset.Refusal](err); ok {
		for i, e := range refusal.Errors {
			// A client has no flags to give.
			refusal.Errors[i].Message, _, _ = strings.Cut(e.Message, ", or name its encoding")
		}
		return refusal.Errors
	}
	fault, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "standard input: "), ";")
	return []job.RowError{{Message: "the file cannot be used: " + fault + "; each line must be a JSON object with custom_id, method, url and body"}}
}

// usableModels resolves the lines' models, leaving out those that this process could not call.
func (s *Orders) usableModels(ctx context.Context, d *ledger.Dataset) (map[string]job.ResolvedModel, error) {
	usable, seen := map[string]job.ResolvedModel{}, map[string]bool{}
	for row, err := range s.Store.Rows(ctx, d, 0) {
		if err != nil || len(seen) == maxPlannedModels {
			return usable, err
		}
		name, failure := chat.ModelOf(row.Data)
		if failure != nil || seen[name] {
			continue
		}
		seen[strings.Clone(name)] = true
		target, err := s.Resolve(name)
		if err == nil {
			_, err = target.Open(ctx)
		}
		if err == nil && job.CheckPriced(name, target.Rates != nil, job.Settings{}, s.Config.ProjectBudget) == nil {
			usable[name] = job.ResolvedModel{Name: target.Traits.Name, Params: target.Params}
		}
	}
	return usable, nil
}

// RequestBatch finds an order by its id.
func (s *Orders) RequestBatch(ctx context.Context, id string) (*RequestBatch, error) {
	b, p, err := s.Batches.Load(ctx, id)
	if err == nil && b.Kind == job.Requests {
		return &RequestBatch{ID: id, Order: *p.Plan.Order, CreatedAt: b.CreatedAt, Batch: b}, nil
	}
	if err != nil && problem.CodeOf(err) != problem.NotFound {
		return nil, err
	}
	refused := &RequestBatch{}
	found, err := s.readNote(ctx, ledger.StoreOwner, upkeep.RefusedOrders+id, refused)
	if err == nil && !found {
		err = problem.New(problem.NotFound, "there is no batch %q", text.Clip(id, 100))
	}
	return refused, err
}

// RequestBatchIDs lists all orders, oldest first.
func (s *Orders) RequestBatchIDs(ctx context.Context) ([]string, error) {
	ids, err := s.namesUnder(ctx, upkeep.RefusedOrders)
	if err != nil {
		return nil, err
	}
	batches, err := s.Store.Batches(ctx)
	for _, b := range batches {
		if b.Kind == job.Requests {
			ids = append(ids, b.ID)
		}
	}
	slices.Sort(ids)
	return ids, err
}
