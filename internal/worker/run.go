package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	// parked is the wait of a request that needs no job: it is over, or will be woken.
	parked = time.Duration(-1)
	// stepsAtOnce is how many of one request's steps are in calls at the same time.
	stepsAtOnce = 16
)

// errFenced says that a newer job has the request.
var errFenced = errors.New("a newer job has taken the request over")

// run is one job's work on one request.
type run struct {
	*Worker
	id  governance.RequestID
	job int64

	updates atomic.Int64
	mu      sync.Mutex
	latest  snapshot
}

// snapshot is the request as one of the run's commits left it.
type snapshot struct {
	request *governance.Request
	// skew is how far the database's clock is ahead of this machine's.
	skew   time.Duration
	serial int64
}

func (r *run) snapshot() snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest
}

// update changes the request, unless it is over or a newer job has it. In those
// cases only otherwise runs, if it is given.
func (r *run) update(ctx context.Context, position int, change, otherwise func(governance.Ledger, *governance.Request)) error {
	about := store.Of(r.id)
	if known := r.snapshot().request; known != nil {
		about.Content, about.Assignments = &known.Content, []governance.AssignmentID{known.Progress[position].Assignment}
	}
	var after snapshot
	var fenced, ended bool
	// What ARM has done must be recorded even as the process is stopping.
	err := r.Store.Update(context.WithoutCancel(ctx), about, func(l governance.Ledger) error {
		request := l.Request(r.id)
		if fenced, ended = request.Job > r.job, false; !fenced && !governance.Final(request.Status) {
			change(l, request)
			ended = governance.Final(request.Status)
		} else if otherwise != nil {
			otherwise(l, request)
		}
		after = snapshot{request, time.Until(l.Now()), r.updates.Add(1)}
		return nil
	})
	if err != nil {
		return err
	}
	if fenced {
		return errFenced
	}
	if request := after.request; ended {
		r.duration.Record(ctx, request.FinishedAt.Sub(request.QueuedAt).Seconds(),
			metric.WithAttributes(attribute.String("kind", string(request.Kind)), attribute.String("status", string(request.Status))))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if after.serial > r.latest.serial {
		r.latest = after
	}
	return nil
}

// proceed runs steps until none is ready, and returns how long it is until one will be.
func (r *run) proceed(ctx context.Context) (time.Duration, error) {
	if err := r.update(ctx, 0, r.claim, nil); err != nil {
		return 0, err
	}
	request := r.snapshot().request
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": request.TraceParent})
	ctx, span := r.tracer.Start(ctx, "run "+string(request.Kind), trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithAttributes(attribute.String("tenantry.request.id", r.id.String())))
	defer span.End()

	type result struct {
		position int
		err      error
	}
	results, inFlight := make(chan result), map[int]bool{}
	var failure error
	for {
		ready, wait := r.snapshot().ready(inFlight)
		if stopping := failure != nil || r.draining.Load(); stopping && len(ready) > 0 {
			ready, wait = nil, 0
		}
		// Most requests have one step at a time, and a thousand more stacks would show in the replica's memory.
		if len(ready) == 1 && len(inFlight) == 0 && wait == parked {
			failure = r.attemptSafely(ctx, ready[0])
			continue
		}
		for _, position := range ready[:min(len(ready), stepsAtOnce-len(inFlight))] {
			inFlight[position] = true
			go func() { results <- result{position, r.attemptSafely(ctx, position)} }()
		}
		if len(inFlight) == 0 {
			return wait, failure
		}
		var due <-chan time.Time
		if wait > 0 {
			due = time.After(wait)
		}
		select {
		case done := <-results:
			delete(inFlight, done.position)
			failure = errors.Join(failure, done.err)
		case <-due:
		}
	}
}

func (r *run) attemptSafely(ctx context.Context, position int) (err error) {
	defer func() {
		// River recovers only its own goroutine.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in step %d: %v\n%s", position, cause, debug.Stack())
		}
	}()
	return r.attempt(ctx, position)
}

// ready returns the steps that can be tried now, and how long it is until the next one can.
func (s snapshot) ready(inFlight map[int]bool) (ready []int, wait time.Duration) {
	r, now := s.request, time.Now().Add(s.skew)
	if wait = r.NextPass(now); wait > 0 {
		return nil, wait
	}
	if wait = parked; r.Status != api.RequestStatusRunning {
		return nil, wait
	}
	unfinished := func(position int) bool { return r.Progress[position].Status != api.StepStatusSucceeded }
	for position, step := range r.Steps() {
		progress := &r.Progress[position]
		switch {
		case progress.Status != api.StepStatusPending && progress.Status != api.StepStatusRunning:
		case inFlight[position] || slices.ContainsFunc(step.Needs, unfinished):
		case r.Stop != nil && progress.Phase == "":
		case position >= len(r.Plan.Steps) && !r.Unwound: // only a forecast so far
		case progress.Wait == nil || !progress.Wait.Until.After(now):
			ready = append(ready, position)
		case wait == parked || progress.Wait.Until.Sub(now) < wait:
			wait = progress.Wait.Until.Sub(now)
		}
	}
	return ready, wait
}
