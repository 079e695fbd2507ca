package results

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
)

const exampleRows = 5

// Report is a batch with its failures and what its calls took.
type Report struct {
	*job.Batch
	Failures []FailureGroup `json:"failures"`
	// Fields counts the answers with each label of each closed field.
	Fields map[string]*FieldCounts `json:"fields"`
	Labels *LabelCounts            `json:"-"`
	// GuessAudit is nil unless agree has certified guesses.
	GuessAudit *job.AuditFindings `json:"agreement_audit"`
	// Calls counts calls by how they ended, such as "answered" and "rejected".
	Calls   map[ledger.State]int64 `json:"calls_by_state"`
	ByModel map[string]job.Usage   `json:"usage_by_model"`
	// CacheShare is the share of input tokens read from a prompt cache.
	CacheShare     float64    `json:"cache_share"`
	CacheSavingUSD *price.USD `json:"cache_saving_usd"`
	Latency        Latency    `json:"latency_seconds"`
	// Project is what all batches in the store have spent, deleted ones included. Its cost is that
	// of all calls but the ProjectUnpriced ones, and nil only if those are all there are.
	ProjectUnpriced    int64           `json:"project_unpriced_calls"`
	Project            job.Usage       `json:"project_usage"`
	ProjectUnconfirmed job.Unconfirmed `json:"project_unconfirmed_usage"`
	ProjectBudget      job.Budget      `json:"project_budget"`
}

// FailureGroup is the items that failed with one code.
type FailureGroup struct {
	Code  string `json:"code"`
	Count int64  `json:"count"`
	// Old counts those that had failed in the job's last batch, and were not sent again.
	Old int64 `json:"old_count"`
	// Message is that of the first, and Rows are the first few.
	Message      string  `json:"message"`
	Rows         []int64 `json:"rows"`
	RetryCommand string  `json:"retry_command"`
}

// Latency describes how long answered calls took, to within 2%.
type Latency struct {
	Median float64 `json:"p50"`
	P95    float64 `json:"p95"`
	P99    float64 `json:"p99"`
	Max    float64 `json:"max"`
}

// Failures groups a batch's failed items by cause, the commonest first.
func (s *Service) Failures(ctx context.Context, id string) ([]FailureGroup, error) {
	b, err := s.Store.Batch(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.failures(ctx, b, b.Counts.Failed)
}

// VisitFailed shows visit the first failed items, up to a limit.
func (s *Service) VisitFailed(ctx context.Context, b *ledger.Batch, limit int64, visit func(*ledger.Item)) error {
	if limit = min(limit, b.Counts.Failed); limit == 0 {
		return nil
	}
	for item, err := range s.Store.Items(ctx, b, ledger.Filter{State: job.ItemFailed}) {
		if err != nil {
			return err
		}
		visit(item)
		if limit--; limit == 0 {
			break
		}
	}
	return nil
}

// ProjectBooks is what the batches with one title have spent or, for "", all that the store has ever held.
func (s *Service) ProjectBooks(ctx context.Context, title string) (books ledger.Books, err error) {
	if title == "" {
		return s.Store.ProjectBooks(ctx)
	}
	all, err := s.Store.Batches(ctx)
	for _, b := range all {
		if b.Title == title {
			books.Used.Add(b.Books.Used)
			books.Unconfirmed.Add(b.Books.Unconfirmed)
		}
	}
	return books, err
}

func (s *Service) failures(ctx context.Context, b *ledger.Batch, limit int64) ([]FailureGroup, error) {
	groups := []FailureGroup{}
	err := s.VisitFailed(ctx, b, limit, func(item *ledger.Item) {
		fault := cmp.Or(item.Fault, &job.Fault{})
		at := slices.IndexFunc(groups, func(group FailureGroup) bool { return group.Code == fault.Code })
		if at < 0 {
			at = len(groups)
			groups = append(groups, FailureGroup{Code: fault.Code, Message: fault.Message, RetryCommand: "tranche retry " + b.ID + " --error-code " + fault.Code})
		}
		group := &groups[at]
		if group.Count++; item.Position.FailedBefore {
			group.Old++
		} else if group.Count-group.Old == 1 {
			// New failures are the better examples.
			group.Message, group.Rows = fault.Message, nil
		}
		if len(group.Rows) < exampleRows {
			group.Rows = append(group.Rows, item.Number)
		}
	})
	slices.SortStableFunc(groups, func(a, b FailureGroup) int { return cmp.Compare(b.Count, a.Count) })
	return groups, err
}

// Report reads all of a batch's calls.
func (s *Service) Report(ctx context.Context, id string) (*Report, error) {
	b, err := s.Store.Batch(ctx, id)
	if err != nil {
		return nil, err
	}
	r := &Report{Calls: map[ledger.State]int64{}, ByModel: map[string]job.Usage{}, ProjectBudget: s.Config.ProjectBudget}
	if r.Batch, err = s.Batches.View(ctx, b); err != nil {
		return nil, err
	}
	if r.Failures, err = s.failures(ctx, b, b.Counts.Failed); err != nil {
		return nil, err
	}
	if r.GuessAudit, err = s.AuditFindings(ctx, id); err != nil {
		return nil, err
	}
	if r.Labels, err = s.CountLabels(ctx, id, Query{}); err != nil {
		return nil, err
	}
	r.Fields = r.Labels.Fields
	project, err := s.ProjectBooks(ctx, "")
	if err != nil {
		return nil, err
	}
	r.Project, r.ProjectUnconfirmed = project.Used.Usage(), project.Unconfirmed.Unconfirmed()
	if r.ProjectUnpriced = project.Used.Unpriced; project.Used.Cost > 0 {
		r.Project.CostUSD = new(price.USD(project.Used.Cost))
	}
	if used := b.Books.Used; used.Input > 0 {
		if r.CacheShare = float64(used.CacheRead) / float64(used.Input); used.Unpriced == 0 {
			r.CacheSavingUSD = new(price.USD(used.CacheSaving))
		}
	}

	times, spent := histogram{}, map[string]ledger.Tally{}
	err = s.Store.VisitEntries(ctx, b, func(_ int64, e *ledger.Entry) {
		if e.Kind != ledger.CallEntry {
			return
		}
		tally := spent[e.Model]
		tally.Add(e.Usage)
		spent[e.Model] = tally
		if e.Part.Place > 1 {
			return // The call is counted with its pack's first row.
		}
		if r.Calls[e.State]++; e.HasReply() && e.Usage.Time > 0 {
			times.add(e.Took())
		}
	})
	for name, tally := range spent {
		r.ByModel[name] = tally.Usage()
	}
	r.Latency = Latency{Median: times.quantile(0.5), P95: times.quantile(0.95), P99: times.quantile(0.99), Max: times.quantile(1)}
	return r, err
}

// histogram counts durations in bands that each end 2% above the last.
type histogram map[int]int64

const bandRatio = 1.02

func (h histogram) add(d time.Duration) {
	h[int(math.Round(math.Log(d.Seconds())/math.Log(bandRatio)))]++
}

func (h histogram) quantile(q float64) float64 {
	var total, seen int64
	for _, count := range h {
		total += count
	}
	for _, band := range slices.Sorted(maps.Keys(h)) {
		if seen += h[band]; float64(seen) >= q*float64(total) {
			return math.Round(math.Pow(bandRatio, float64(band))*1e4) / 1e4
		}
	}
	return 0
}
