package worker

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
	"go.opentelemetry.io/otel/metric"

	"github.com/tenantry/tenantry/internal/store"
)

const (
	heartbeatEvery = time.Second
	recallEvery    = 50 * time.Millisecond
	// silence is how long a replica may miss its heartbeat before its jobs are taken over.
	silence = 5 * time.Second
	// drainFor is how long calls may go on after the signal to stop. Kubernetes waits 30 s.
	drainFor = 20 * time.Second
)

// Pool runs River's jobs on this replica, and adds the heartbeat that River lacks.
type Pool struct {
	river.MiddlewareDefaults
	worker *Worker
	// Workers takes the workers of other features, before Run.
	Workers *river.Workers
	// Queues are those that other features want besides those of requests.
	Queues map[string]river.QueueConfig

	mu     sync.Mutex
	active map[int64]bool
	// lately is what was active at the last heartbeat.
	lately []int64
}

// NewPool returns a pool that runs requests.
func NewPool(w *Worker) *Pool {
	pool := &Pool{
		worker: w, Workers: river.NewWorkers(), active: map[int64]bool{},
		Queues: map[string]river.QueueConfig{},
	}
	for queue := range w.shares {
		pool.Queues[queue] = river.QueueConfig{MaxWorkers: w.Workers}
	}
	river.AddWorker(pool.Workers, w)
	return pool
}

// Work implements rivertype.WorkerMiddleware, to know which jobs are really running here.
func (p *Pool) Work(ctx context.Context, job *rivertype.JobRow, work func(context.Context) error) error {
	p.mu.Lock()
	p.active[job.ID] = true
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.active, job.ID)
	}()
	return work(ctx)
}

// held returns the jobs that run here, or did at the last heartbeat. River records
// the ends of jobs in batches, so one that has just ended would else look lost.
func (p *Pool) held() []int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.lately
	p.lately = slices.Collect(maps.Keys(p.active))
	return slices.Concat(before, p.lately)
}

// Run works until ctx ends, and then drains.
func (p *Pool) Run(ctx context.Context) error {
	w, replica := p.worker, uuid.NewString()
	client, err := w.Store.NewRiver(&river.Config{
		ID: replica, Workers: p.Workers, Queues: p.Queues, Middleware: []rivertype.Middleware{p},
		// A job inserted just after another sends no notice, and would wait for the next poll.
		FetchCooldown: store.FetchCooldown, FetchPollInterval: 50 * time.Millisecond,
		// The requests and events are the record, so a finished job is only weight.
		CompletedJobRetentionPeriod: time.Second,
		// River's own rescue runs a job again under the same id, which the fence could not tell apart.
		RescueStuckJobsAfter: 365 * 24 * time.Hour,
		Logger:               slog.New(atLeast{w.Logger.Handler(), slog.LevelWarn}),
	})
	if err != nil {
		return err
	}
	rescued, err := w.MeterProvider.Meter("tenantry").Int64Counter("tenantry.jobs.rescued", metric.WithDescription("Jobs taken over from a replica that went silent."))
	if err != nil {
		return err
	}

	// The heart beats on while the pool drains, so that nobody takes over what is about to finish.
	alive, die := context.WithCancel(context.WithoutCancel(ctx))
	var beating sync.WaitGroup
	defer beating.Wait()
	defer die()
	repeat := func(pause time.Duration, name string, chore func(context.Context) error) {
		beating.Go(func() {
			Every(alive, pause, w.Logger, name, func(ctx context.Context) error {
				// A connection that a failover has cut gives no sign, and would stop the chore for minutes.
				ctx, cancel := context.WithTimeout(ctx, silence)
				defer cancel()
				return chore(ctx)
			})
		})
	}
	repeat(heartbeatEvery, "heartbeat", func(ctx context.Context) error {
		count, err := w.Store.Heartbeat(ctx, replica, p.held(), silence)
		rescued.Add(ctx, count)
		return err
	})
	repeat(recallEvery, "recalling deferred jobs", w.recall)
	repeat(silence/2, "recalling a silent replica's deferred jobs", func(ctx context.Context) error { return w.Store.RecallOrphans(ctx, silence) })
	// River will not start while the database is away, which is no reason for the replica to exit.
	starting, started := context.WithCancel(ctx)
	Every(starting, time.Second, w.Logger, "starting the workers", func(context.Context) error {
		err := client.Start(alive)
		if err == nil {
			started()
		}
		return err
	})
	started()

	<-ctx.Done()
	w.Drain()
	patience, cancel := context.WithTimeout(alive, drainFor)
	defer cancel()
	if err := client.Stop(patience); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	patience, cancel = context.WithTimeout(alive, 5*time.Second)
	defer cancel()
	return client.StopAndCancel(patience)
}

// Every calls chore now and then after each pause, until ctx ends. Of failures in a row it logs the first.
func Every(ctx context.Context, pause time.Duration, log *slog.Logger, name string, chore func(context.Context) error) {
	for failing := false; ctx.Err() == nil; {
		err := chore(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.WarnContext(ctx, "a background chore failed, and will be tried again", "chore", name, "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// atLeast keeps River's chatter out of the log.
type atLeast struct {
	slog.Handler
	level slog.Level
}

func (h atLeast) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= h.level && h.Handler.Enabled(ctx, level)
}
