package drift

import (
	"context"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	// CheckEvery is how often the chore from Checks should run.
	CheckEvery = 100 * time.Millisecond
	// A group is listed once its writes have paused for quiet or, while they go on, every gatherFor.
	quiet     = 120 * time.Millisecond
	gatherFor = 1500 * time.Millisecond
	// checkAhead lets what is nearly due share a listing with what is.
	checkAhead   = 2 * time.Second
	checksAtOnce = 5000
	// askAgainAfter is when a group that is still due is given a job again, in case its job failed.
	askAgainAfter = 5 * time.Second
	// readFor leaves a job time to record its findings within River's minute.
	readFor = 40 * time.Second

	// The pause before another look grows with the age of the write, between these bounds.
	shortestPause = 400 * time.Millisecond
	longestPause  = time.Minute
)

// checkJob reads one group back.
type checkJob struct{ store.DueGroup }

func (checkJob) Kind() string                 { return "check" }
func (checkJob) InsertOpts() river.InsertOpts { return once(checkQueue) }

// Checks returns the chore that gives a job to each group with a write to
// confirm or a doubt to settle. Any number of replicas may run one.
func (s *Service) Checks() func(context.Context) error {
	// Inserting a job twice does no harm. This only saves doing so on every round while the queue is long.
	var asked map[store.DueGroup]time.Time
	return func(ctx context.Context) error {
		groups, err := s.Store.DueGroups(ctx, quiet, gatherFor, checksAtOnce)
		if err != nil {
			return err
		}
		var jobs []river.InsertManyParams
		stillDue := make(map[store.DueGroup]time.Time, len(groups))
		for _, group := range groups {
			if stillDue[group] = asked[group]; time.Since(asked[group]) > askAgainAfter {
				stillDue[group], jobs = time.Now(), append(jobs, river.InsertManyParams{Args: checkJob{group}})
			}
		}
		if err := s.Store.Enqueue(ctx, jobs); err != nil {
			return err
		}
		asked = stillDue
		return nil
	}
}

func (s *Service) check(ctx context.Context, job *river.Job[checkJob]) error {
	assignments, err := s.Store.ToCheck(ctx, job.Args.Group, checkAhead, checksAtOnce)
	if err != nil || len(assignments) == 0 {
		return err
	}
	tenant, err := s.Store.Tenant(ctx, job.Args.Tenant)
	if err != nil {
		return err
	}
	findings := s.findingsFor(assignments)
	var toRead []*finding
	for _, f := range findings {
		switch {
		case !idle(f.Assignment) || (f.CheckAt.IsZero() && !f.doubted):
		case !f.Live() && (!f.Ours() || f.resource.Shared()):
			f.read = true // nothing in Azure could be wrong
		case tenant == nil:
		case f.unseen(kinds.Site{Azure: s.Planner.Azure, Tenant: tenant}):
			f.read = true
		default:
			toRead = append(toRead, f)
		}
	}
	counted := tally{}
	var listed batches
	if len(toRead) > 0 {
		var census []armid.Type
		if slices.Contains(limitedTypes, job.Args.Resource) && tenant.Crowded {
			census = append(census, job.Args.Resource) // near a limit, every write counts
		}
		reading, cancel := context.WithTimeout(ctx, readFor)
		defer cancel()
		// A tenant that the configuration no longer serves leaves everything unread, to be tried later.
		listed, _ = s.readerOf(tenant, toRead[0].Scope.Container(), counted.add).survey(reading, toRead, census...)
	}

	pause := pauseAfter(findings)
	err = s.apply(ctx, findings, func(c *change, f *finding, a *governance.Assignment) {
		proven := f.read && f.unmoved(a)
		switch {
		case !proven || a.CheckAt.IsZero():
		case !a.Live():
			a.CheckAt = time.Time{}
		case f.mayCutOff():
			// Only a sweep can tell whether this is drift, or the whole subscription's loss.
			a.CheckAt = time.Time{}
			c.Schedule(sweepJob{Tenant: a.ID.Tenant, Container: a.Scope.Container()}, &river.InsertOpts{Queue: sweepQueue, MaxAttempts: 1})
		default:
			c.compare(f, a)
			c.tellHolders(f, a)
		}
		if due(a.DoubtUntil, c.Now()) {
			c.settleDoubt(f, a, proven && f.doubted)
		}
		// A new write, or word of a change in Azure, has set a time of its own.
		if !a.CheckAt.IsZero() && a.CheckAt.Equal(f.CheckAt) {
			a.CheckAt = c.Now().Add(pause)
		}
	})
	if err != nil || listed == nil {
		return err
	}
	_, err = s.saveCounts(ctx, tenant, toRead[0].Scope.Container(), listed, counted)
	return err
}

// pauseAfter is how long to leave what a check did not settle. It is one time
// for the whole group, so that one listing serves it again.
func pauseAfter(findings []*finding) time.Duration {
	pause, asked := longestPause, time.Duration(0)
	for _, f := range findings {
		if !f.CheckAt.IsZero() && (!f.read || f.wrong()) {
			pause = min(pause, time.Since(f.WrittenAt)/5)
		}
		if refusal := azure.AsError(f.err); refusal != nil {
			asked = max(asked, refusal.RetryAfter)
		}
	}
	return max(pause, asked, shortestPause)
}
