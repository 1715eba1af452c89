package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/riverqueue/river"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/cache"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
)

// Options are what the worker works with.
type Options struct {
	Store   *store.Store
	Planner *kinds.Planner
	Rules   *auth.Source
	// Workers is how many jobs run at once in each queue of requests.
	Workers int
	// Doubt is how long after a write that got no answer its assignment is read again.
	Doubt time.Duration
	// PatienceScale multiplies every deadline for waiting on ARM.
	PatienceScale  float64
	Logger         *slog.Logger
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
}

// Worker is the River worker that carries requests forward.
type Worker struct {
	river.WorkerDefaults[store.RunRequest]
	Options
	tracer   trace.Tracer
	duration metric.Float64Histogram
	draining atomic.Bool
	// noted are the subscriptions that this process has told the store of.
	noted cache.Cache[azure.Subscription, struct{}]
	// shares are those of each queue of requests.
	shares map[string]*shares
}

// New returns a worker.
func New(opts Options) (*Worker, error) {
	duration, err := opts.MeterProvider.Meter("tenantry").Float64Histogram("tenantry.request.duration", metric.WithUnit("s"),
		metric.WithDescription("Time from a request being queued to its end."),
		metric.WithExplicitBucketBoundaries(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600))
	opts.PatienceScale = cmp.Or(opts.PatienceScale, 1)
	return &Worker{
		Options: opts, tracer: opts.TracerProvider.Tracer("tenantry/worker"), duration: duration,
		shares: map[string]*shares{river.QueueDefault: newShares(opts.Workers), store.EndingQueue: newShares(opts.Workers)},
		noted:  cache.New[azure.Subscription, struct{}](20_000, 0),
	}, err
}

// Drain makes running jobs finish the calls that they are in and start no more.
func (w *Worker) Drain() { w.draining.Store(true) }

// Timeout implements river.Worker. Every call of a job has a limit of its own.
func (*Worker) Timeout(*river.Job[store.RunRequest]) time.Duration { return -1 }

// Work implements river.Worker. It returns no error, for River would give up
// after some, and an accepted request must be seen through.
func (w *Worker) Work(ctx context.Context, job *river.Job[store.RunRequest]) error {
	tenant, shares := job.Args.ID.Tenant, w.shares[job.Queue]
	if !shares.enter(tenant, job.ID) {
		return river.JobSnooze(store.Deferred)
	}
	defer shares.leave(tenant)

	run := &run{Worker: w, id: job.Args.ID, job: job.ID}
	wait, err := run.proceed(ctx)
	switch {
	case errors.Is(err, errFenced):
		return nil
	case err != nil:
		w.Logger.WarnContext(ctx, "a request could not go on, and will be taken up again", "request", run.id, "error", err)
		return river.JobSnooze(time.Second + rand.N(time.Second))
	case wait == parked:
		return nil
	default:
		return river.JobSnooze(wait)
	}
}

// recall has the deferred jobs run for which there is room by now.
func (w *Worker) recall(ctx context.Context) (failure error) {
	for _, shares := range w.shares {
		if due := shares.due(); len(due) > 0 {
			left, err := w.Store.RecallJobs(ctx, slices.Collect(maps.Keys(due)))
			shares.putBack(due, left)
			failure = errors.Join(failure, err)
		}
	}
	return failure
}

// noteSubscription lets a tenant's list show a subscription as soon as work has been done there.
func (w *Worker) noteSubscription(ctx context.Context, s azure.Subscription) {
	if _, noted := w.noted.Get(s); noted || s.ID == uuid.Nil {
		return
	}
	w.noted.Set(s, struct{}{})
	if err := w.Store.SaveSubscriptions(ctx, s.TenantID, []api.Subscription{s.View()}); err != nil {
		w.noted.Delete(s)
	}
}
