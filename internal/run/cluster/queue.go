package cluster

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/tranche/tranche/internal/ledger"
)

// partitionJob is the River job of one partition.
type partitionJob struct{ ledger.Lease }

func (partitionJob) Kind() string { return "partition" }

// River would repeat, many times a second, what the worker says once of an outage.
var quiet = slog.New(slog.DiscardHandler)

// migrateQueue brings River's tables up to date.
func migrateQueue(ctx context.Context, store *ledger.Store) error {
	migrator, err := rivermigrate.New(riverpgxv5.New(store.Pool()), &rivermigrate.Config{Schema: ledger.PostgresSchema, Logger: quiet})
	if err != nil {
		return err
	}
	if result, err := migrator.Validate(ctx, nil); err == nil && result.OK {
		return nil
	}
	return store.Exclusively(ctx, "queue", func() error {
		_, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		return err
	})
}

// queue is one batch's own, so that only workers that can run the batch get its jobs.
type queue struct {
	*river.Client[pgx.Tx]
	name string
}

// newQueue returns a queue that, once started, gives work up to atOnce partitions at a time.
func newQueue(store *ledger.Store, b *ledger.Batch, atOnce int, work func(ledger.Lease)) (q queue, err error) {
	q.name = "batch-" + b.UID
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[partitionJob]) error {
		work(job.Args.Lease)
		return nil
	}))
	q.Client, err = river.NewClient(riverpgxv5.New(store.Pool()), &river.Config{
		Schema: ledger.PostgresSchema, Logger: quiet, Workers: workers,
		Queues: map[string]river.QueueConfig{q.name: {MaxWorkers: atOnce}},
		// A worker fetches as soon as it has room, so polling serves only an empty queue, and needs no connection of its own.
		PollOnly: true, FetchCooldown: time.Millisecond, FetchPollInterval: tick / 2,
		// Leases stand in for River's timeouts, retries and upkeep: see Store.SweepQueue.
		JobTimeout: -1, MaxAttempts: 1, LeaderElectionDisabled: true,
	})
	return q, err
}

func (q queue) enqueue(ctx context.Context, tx pgx.Tx, leases []ledger.Lease) error {
	jobs := make([]river.InsertManyParams, len(leases))
	for i, lease := range leases {
		jobs[i] = river.InsertManyParams{Args: partitionJob{lease}, InsertOpts: &river.InsertOpts{Queue: q.name}}
	}
	_, err := q.InsertManyTx(ctx, tx, jobs)
	return err
}
