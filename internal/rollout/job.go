package rollout

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	// The wait between two looks at a rollout grows with how long nothing has happened, within these bounds.
	shortestWait = 100 * time.Millisecond
	longestWait  = 2 * time.Second
	// A look costs more the more targets are running, so it also waits this long for each.
	waitPerTarget = 400 * time.Microsecond

	endedAtOnce = 250
)

// errMoved says that someone else has decided something since the rollout was read.
var errMoved = errors.New("the rollout has moved on")

// Advance is the job that carries a rollout forward.
type Advance struct {
	ID governance.RolloutID `json:"id"`
}

// Kind implements river.JobArgs.
func (Advance) Kind() string { return "rollout" }

// wake has a new job take up the rollout, in place of any that had it.
func wake(l store.RolloutLedger, r *store.Rollout) { l.Schedule(Advance{r.ID}, nil) }

// Worker is the River worker for Advance.
type Worker struct {
	river.WorkerDefaults[Advance]
	*Service
}

// Timeout implements river.Worker. Each call to ARM or the database has a limit of its own.
func (*Worker) Timeout(*river.Job[Advance]) time.Duration { return -1 }

// Work implements river.Worker. It returns no error, for River would give up after some.
func (w *Worker) Work(ctx context.Context, job *river.Job[Advance]) error {
	t := &turn{Service: w.Service, job: job.ID}
	err := t.take(ctx, job.Args.ID)
	switch r := t.rollout; {
	case errors.Is(err, errMoved):
		return river.JobSnooze(shortestWait)
	case err != nil:
		w.Logger.WarnContext(ctx, "a rollout could not go on, and will be taken up again", "rollout", job.Args.ID, "error", err)
		return river.JobSnooze(longestWait)
	case r == nil || r.Job > job.ID || final(r) || (r.Status == api.RolloutStatusPaused && r.Counts.Running == 0):
		return nil
	case r.Status == api.RolloutStatusAwaitingApproval && r.Counts.Running == 0:
		return river.JobSnooze(max(time.Until(r.LapsesAt), shortestWait))
	case waitsFor(r, waitBetween) && r.Counts.Running == 0:
		return river.JobSnooze(max(time.Until(r.NotBefore), shortestWait))
	default:
		return river.JobSnooze(min(max(time.Since(r.MovedAt)/4, time.Duration(r.Counts.Running)*waitPerTarget, shortestWait), longestWait))
	}
}

// turn is one look at a rollout.
type turn struct {
	*Service
	job int64
	// rollout is as it was read, or as the turn's last commit left it.
	rollout *store.Rollout
	// baseline is read when it is first needed.
	baseline *baseline
}

// update changes the rollout, unless a newer job or a person has since it was read.
func (t *turn) update(ctx context.Context, about store.Change, change func(store.RolloutLedger, *store.Rollout) ([]*store.RolloutTarget, error)) error {
	about.Tenants = append(slices.Clip(about.Tenants), t.rollout.Tenant)
	var r *store.Rollout
	err := t.Store.UpdateRollout(ctx, about, func(l store.RolloutLedger) error {
		if r = l.LockRollout(t.rollout.ID); r.Job != t.rollout.Job || r.Revision != t.rollout.Revision {
			return errMoved
		}
		targets, err := change(l, r)
		if err == nil {
			save(l, r, targets...)
		}
		return err
	})
	if err == nil {
		t.rollout = r
	}
	return err
}

// alter is update for a change to the rollout alone.
func (t *turn) alter(ctx context.Context, change func(store.RolloutLedger, *store.Rollout)) error {
	return t.update(ctx, store.Change{}, func(l store.RolloutLedger, r *store.Rollout) ([]*store.RolloutTarget, error) {
		change(l, r)
		return nil, nil
	})
}

func (t *turn) take(ctx context.Context, id governance.RolloutID) (err error) {
	if t.rollout, err = t.Store.Rollout(ctx, id); t.rollout == nil || t.rollout.Job > t.job || final(t.rollout) {
		return err
	}
	// All that is read after this is as no older job can change it.
	if t.rollout.Job < t.job {
		if err := t.alter(ctx, func(_ store.RolloutLedger, r *store.Rollout) { r.Job = t.job }); err != nil {
			return err
		}
	}
	running, err := t.settle(ctx)
	switch r := t.rollout; {
	case err != nil || final(r) || r.Status == api.RolloutStatusPaused:
		return err
	case r.Status == api.RolloutStatusAwaitingApproval:
		return t.alter(ctx, lapseIfDue)
	case r.Stop != nil:
		return t.cancel(ctx, running)
	default:
		return t.proceed(ctx, running)
	}
}

func lapseIfDue(l store.RolloutLedger, r *store.Rollout) {
	if !r.LapsesAt.After(l.Now()) {
		stop(l, r, governance.Canceled(governance.Expiry.Actor(), "Lapsed", "The rollout still awaited approval when its time ran out. Submit it again if it is still wanted."))
	}
}

// settle notes the targets whose requests have all ended, and returns the others.
func (t *turn) settle(ctx context.Context) (running []*store.RunningTarget, err error) {
	all, err := t.Store.RunningTargets(ctx, t.rollout.ID)
	if err != nil {
		return nil, err
	}
	var ended []*store.RunningTarget
	for _, target := range all {
		if target.Ended {
			ended = append(ended, target)
		} else {
			running = append(running, target)
		}
	}
	for chunk := range slices.Chunk(ended, endedAtOnce) {
		err := t.update(ctx, about(chunk), func(_ store.RolloutLedger, r *store.Rollout) (targets []*store.RolloutTarget, _ error) {
			for _, target := range chunk {
				switch setback := target.Setback; {
				case setback == nil:
					targets = append(targets, moved(r, target.RolloutTarget, api.RolloutTargetStatusSucceeded, nil))
				case setback.Status == api.RequestStatusCanceled && r.Stop != nil:
					targets = append(targets, moved(r, target.RolloutTarget, api.RolloutTargetStatusCanceled, setback.Failure))
				default:
					targets = append(targets, moved(r, target.RolloutTarget, api.RolloutTargetStatusFailed, setback.Failure))
				}
			}
			return targets, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return running, nil
}

func about(targets []*store.RunningTarget) (change store.Change) {
	for _, target := range targets {
		change.Tenants = append(change.Tenants, target.Tenant)
	}
	return change
}

// cancel stops the requests of a rollout that has been canceled. That is for good, so it needs no lock on the rollout.
func (t *turn) cancel(ctx context.Context, running []*store.RunningTarget) error {
	outcome := governance.Canceled(t.rollout.Stop.By, "Canceled", "Its rollout was canceled.")
	for chunk := range slices.Chunk(running, atOnce(t.rollout)) {
		change := about(chunk)
		for _, target := range chunk {
			change.Requests = append(change.Requests, target.Made()...)
		}
		err := t.Store.UpdateRollout(ctx, change, func(l store.RolloutLedger) error {
			for _, id := range slices.Backward(change.Requests) {
				if request := l.Request(id); !governance.Final(request.Status) && request.Stop == nil {
					governance.Cancel(l, request, outcome)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// proceed starts as many of the wave's targets as there is room for, or else the next wave.
func (t *turn) proceed(ctx context.Context, running []*store.RunningTarget) error {
	r := t.rollout
	if r.NotBefore.After(time.Now()) {
		return nil
	}
	if !r.RollbackOf.IsZero() {
		if undone, err := t.Store.Rollout(ctx, r.RollbackOf); err != nil || !final(undone) {
			return err
		}
	}
	if r.Replanning || r.Plan.Hash == "" {
		return t.replan(ctx)
	}
	if r.Starting && approvalHasLapsed(r, time.Now()) {
		return t.alter(ctx, func(l store.RolloutLedger, r *store.Rollout) { renewIfLapsed(l, r) })
	}
	w, err := t.window(ctx, running)
	if err != nil {
		return err
	}
	found, err := t.fill(ctx, w)
	if err != nil {
		return err
	}

	switch awaits := w.unfinished == 0; {
	case t.rollout.Status == api.RolloutStatusRunning && !awaits:
		return t.sayWhatTargetsWaitFor(ctx, running)
	case found:
		return nil
	case r.Counts.Running == 0:
		return t.alter(ctx, func(l store.RolloutLedger, r *store.Rollout) { nextWave(l, r) })
	case awaits && r.Status != api.RolloutStatusAwaitingCustomer:
		return t.alter(ctx, func(_ store.RolloutLedger, r *store.Rollout) {
			r.Status, r.Waiting = api.RolloutStatusAwaitingCustomer, nil
		})
	case !awaits:
		return t.alter(ctx, func(l store.RolloutLedger, r *store.Rollout) { run(r, l.Now()) })
	default:
		return nil
	}
}

// fill starts the wave's targets for which the window has room, and reports whether there were any.
func (t *turn) fill(ctx context.Context, w window) (found bool, err error) {
	r, room := t.rollout, w.room()
	if r.Counts.Pending == 0 || room <= 0 {
		return false, nil
	}
	pending, err := t.Store.PendingTargets(ctx, r.ID, r.WaveEnds[r.Wave])
	if err != nil {
		return false, err
	}
	for next := w.order(pending); len(next) > 0 && room > 0 && (!found || t.rollout.Status == api.RolloutStatusRunning); found = true {
		count := min(room, atOnce(r), len(next))
		filter := store.TargetFilter{Status: api.RolloutTargetStatusPending, Positions: next[:count], Plans: true}
		targets, _, err := t.Store.RolloutTargets(ctx, r.ID, filter, store.Page{Limit: count})
		if err != nil {
			return false, err
		}
		unchanged := t.rollout.Unchanged
		if err := t.start(ctx, targets); err != nil {
			return false, err
		}
		// Targets that had nothing to do take no room.
		room, next = room-count+t.rollout.Unchanged-unchanged, next[count:]
	}
	return found, nil
}

func (t *turn) sayWhatTargetsWaitFor(ctx context.Context, running []*store.RunningTarget) error {
	waiting := targetsWaiting(running)
	if reflect.DeepEqual(waiting, t.rollout.Waiting) {
		return nil
	}
	return t.alter(ctx, func(_ store.RolloutLedger, r *store.Rollout) { r.Waiting = waiting })
}
