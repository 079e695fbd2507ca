package observe

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
)

// Metrics serves the store's figures, which cover all of its hosts, beside this process's own.
type Metrics struct {
	http.Handler
	finished *prometheus.CounterVec
	working  prometheus.Histogram
	requests *prometheus.HistogramVec
}

// NewMetrics returns the metrics of a store.
func NewMetrics(store *ledger.Store) *Metrics {
	m := &Metrics{
		finished: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tranche_items_finished_total", Help: "Items that this process has finished, by outcome: succeeded, skipped, or an error code.",
		}, []string{"outcome"}),
		working: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "tranche_item_active_seconds", Help: "Working time of the items that this process has finished.", Buckets: prometheus.ExponentialBuckets(0.05, 2, 15),
		}),
		requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "tranche_http_request_seconds", Help: "Time taken to answer HTTP requests.", Buckets: prometheus.ExponentialBuckets(0.005, 4, 7),
		}, []string{"route", "status"}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.finished, m.working, m.requests, storeCollector{store},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.Handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

func (m *Metrics) count(item *ledger.Item) {
	outcome := string(item.State)
	if item.Fault != nil {
		outcome = item.Fault.Code
	}
	m.finished.WithLabelValues(outcome).Inc()
	m.working.Observe(item.Usage.Time.Seconds())
}

// Answered counts a request under the pattern that it matched, never under its own path.
func (m *Metrics) Answered(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Observe(took.Seconds())
}

var (
	batchesDesc     = prometheus.NewDesc("tranche_batches", "Batches in the store.", []string{"state"}, nil)
	itemsDesc       = prometheus.NewDesc("tranche_items", "Items in the store.", []string{"state"}, nil)
	batchItemsDesc  = prometheus.NewDesc("tranche_batch_items", "Items of each batch that is running or paused.", []string{"batch_id", "state"}, nil)
	batchCostDesc   = prometheus.NewDesc("tranche_batch_cost_usd", "Known cost of each batch that is running or paused.", []string{"batch_id"}, nil)
	batchPausedDesc = prometheus.NewDesc("tranche_batch_paused", "1 for each paused batch, with the code of its reason.", []string{"batch_id", "code"}, nil)
	tokensDesc      = prometheus.NewDesc("tranche_tokens_total", "Tokens used by all batches, deleted ones included.", []string{"direction"}, nil)
	callsDesc       = prometheus.NewDesc("tranche_model_calls_total", "Model calls of all batches, deleted ones included.", nil, nil)
	costDesc        = prometheus.NewDesc("tranche_cost_usd_total", "Known cost of all batches, deleted ones included.", nil, nil)
	unconfirmedDesc = prometheus.NewDesc("tranche_unconfirmed_cost_usd", "Most that calls which reported no usage may have cost.", nil, nil)
)

// storeCollector reads the ledger's counters at each scrape, so running items pay nothing for it.
type storeCollector struct{ store *ledger.Store }

// Describe sends nothing, which lets the set of batches change between scrapes.
func (storeCollector) Describe(chan<- *prometheus.Desc) {}

func (c storeCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	batches, err := c.store.Batches(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(batchesDesc, err)
		return
	}
	collectBatches(out, batches)
	books, err := c.store.ProjectBooks(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(costDesc, err)
		return
	}
	out <- prometheus.MustNewConstMetric(tokensDesc, prometheus.CounterValue, float64(books.Used.Input), "input")
	out <- prometheus.MustNewConstMetric(tokensDesc, prometheus.CounterValue, float64(books.Used.Output), "output")
	out <- prometheus.MustNewConstMetric(callsDesc, prometheus.CounterValue, float64(books.Used.Calls))
	out <- prometheus.MustNewConstMetric(costDesc, prometheus.CounterValue, dollars(books.Used))
	out <- prometheus.MustNewConstMetric(unconfirmedDesc, prometheus.GaugeValue, dollars(books.Unconfirmed))
}

func dollars(t ledger.Tally) float64 { return price.USD(t.Cost).Dollars() }

func collectBatches(out chan<- prometheus.Metric, batches []*ledger.Batch) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	states := map[job.State]float64{job.Ready: 0, job.Running: 0, job.Paused: 0, job.Completed: 0, job.Cancelled: 0}
	items := map[job.ItemState]float64{}
	for _, state := range job.ItemStates() {
		items[state] = 0
	}
	for _, b := range batches {
		states[b.State]++
		// Ended batches get no series of their own, or a store would gather them without limit.
		active := b.State == job.Running || b.State == job.Paused
		for state := range items {
			count := float64(*b.Counts.Of(state))
			if items[state] += count; active {
				gauge(batchItemsDesc, count, b.ID, string(state))
			}
		}
		if active {
			gauge(batchCostDesc, dollars(b.Books.Used), b.ID)
		}
		if b.Pause != nil {
			gauge(batchPausedDesc, 1, b.ID, b.Pause.Code)
		}
	}
	for state, count := range states {
		gauge(batchesDesc, count, string(state))
	}
	for state, count := range items {
		gauge(itemsDesc, count, string(state))
	}
}
