package rollout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
)

const longestPause = 30 * 24 * time.Hour

// submission is a rollout while its targets are planned. Their plans go to the
// store a chunk at a time, and only the sums stay here.
type submission struct {
	*Service
	baseline *baseline
	rollout  *store.Rollout
	dryRun   bool

	// These have an entry for each target. In targets are the refused or, in a dry run, all.
	digests  [][]byte
	problems []*governance.Problem
	targets  []*store.RolloutTarget

	mu    sync.Mutex
	total *sums
	// measured says that the rollout's TargetBytes has counted a plan, and not only what was sent.
	measured bool
	// examples has, in a dry run, the first target of each distinct plan.
	examples map[string]*store.RolloutTarget
}

// Submit plans and judges every target, and stores the rollout.
func (s *Service) Submit(ctx context.Context, caller governance.Caller, input *api.RolloutInput, key store.Key) (*store.Rollout, error) {
	return s.once(ctx, key, func() (*store.Rollout, error) {
		sub := s.submission(caller, input, false)
		sub.rollout.TraceParent = traceParent(ctx)
		r, err := sub.submit(ctx, key)
		if err != nil {
			// What is left is tidied away later.
			_ = s.Store.DiscardRollout(context.WithoutCancel(ctx), sub.rollout.ID)
			s.refused(ctx, caller, sub.rollout, "", err)
		}
		return r, err
	})
}

// DryRun says what a rollout would do on each target, and stores nothing.
func (s *Service) DryRun(ctx context.Context, caller governance.Caller, input *api.RolloutInput) (api.Rollout, error) {
	sub := s.submission(caller, input, true)
	if err := sub.plan(ctx); err != nil {
		return api.Rollout{}, err
	}
	r := sub.rollout
	if refusal := sub.refusal(); refusal != nil && refusal.Class == governance.Malformed {
		return api.Rollout{}, refusal
	} else if refusal != nil {
		r.Status, r.Failure = api.RolloutStatusFailed, refusal.Failure()
	} else if stale := sub.otherPlan(); stale != nil {
		return api.Rollout{}, stale
	}
	r.ID = governance.RolloutID{}
	view := viewWith(r, input)
	view.Plans = sub.distinctPlans()
	for position, t := range sub.targets {
		target := targetView(r, t)
		if problem := sub.problems[position]; problem != nil {
			target.Errors = problem.Faults
		}
		view.Preview = append(view.Preview, target)
	}
	return view, nil
}

func (sub *submission) distinctPlans() (plans []api.DistinctPlan) {
	groups := map[string]*store.PlanGroup{}
	var order []string
	for _, t := range sub.targets {
		if groups[t.PlanKey] == nil {
			groups[t.PlanKey], order = &store.PlanGroup{Key: t.PlanKey}, append(order, t.PlanKey)
		}
		groups[t.PlanKey].Count++
		groups[t.PlanKey].TenantNames = append(groups[t.PlanKey].TenantNames, t.TenantName)
	}
	for _, key := range order {
		if example := sub.examples[key]; example != nil {
			plans = append(plans, distinctPlan(sub.rollout, *groups[key], example))
		}
	}
	return plans
}

// refused records a refusal, unless it was only the service being busy or away. The subject is empty for
// a submission, whose details may be about other tenants than the one whose feed hears of it.
func (s *Service) refused(ctx context.Context, caller governance.Caller, r *store.Rollout, subject string, err error) {
	problem := governance.AsProblem(err)
	if problem == nil || problem.Passing() {
		return
	}
	data := api.EventData{TenantID: r.Tenant, RolloutID: subject, Actor: caller.Actor(), Summary: "A rollout"}
	if subject == "" {
		problem = problem.WithoutDetails()
	} else {
		data.Reason, data.Reference = r.Settings.Reason, r.Settings.Reference
	}
	s.Intake.Refused(ctx, data, subject, problem)
}

func (s *Service) submission(caller governance.Caller, input *api.RolloutInput, dryRun bool) *submission {
	r := &store.Rollout{ID: governance.RolloutID{Tenant: caller.TenantID, Key: governance.NewKey()}}
	r.Caller, r.CreatedAt, r.BatchSize = caller, time.Now().UTC(), len(input.Requests)
	r.Settings, r.Status, r.Tolerated = *input, api.RolloutStatusQueued, input.MaxFailures
	r.Settings.Targets, r.Settings.Requests, r.Settings.Overrides = api.RolloutSelector{}, nil, nil
	return &submission{Service: s, baseline: &baseline{RolloutInput: input}, rollout: r, dryRun: dryRun, total: newSums(), examples: map[string]*store.RolloutTarget{}}
}

func (sub *submission) submit(ctx context.Context, key store.Key) (*store.Rollout, error) {
	if err := sub.plan(ctx); err != nil {
		return nil, err
	}
	if refusal := cmp.Or(sub.refusal(), sub.otherPlan()); refusal != nil {
		return nil, refusal
	}
	r, failed := sub.rollout, slices.DeleteFunc(sub.targets, func(t *store.RolloutTarget) bool { return t == nil })
	return r, sub.Store.UpdateRollout(ctx, store.Change{Tenants: append(tenantIDs(failed), r.Tenant)}, func(l store.RolloutLedger) error {
		l.Record(event(r, Accepted, r.Caller.Actor()))
		for _, t := range failed {
			l.Record(targetFailed(r, t))
		}
		l.Remember(key, r.ID.String())
		wake(l, r)
		l.PutRollout(r)
		return nil
	})
}

// otherPlan refuses a rollout whose planHash is not its plan's, and says what the plan now holds.
func (sub *submission) otherPlan() *governance.Problem {
	r := sub.rollout
	if r.Settings.PlanHash == "" || r.Settings.PlanHash == r.Plan.Hash {
		return nil
	}
	count := func(action api.Action) int { return r.Plan.Actions[string(action)] }
	return governance.Refuse(governance.Conflict, "/planHash", governance.CodePlanStale,
		"The plan is no longer the one that planHash names. It now has %d targets, with %d to create, %d to update and %d to delete. Make a dry run, and review it again.",
		r.Counts.Total, count(api.ActionCreate), count(api.ActionUpdate), count(api.ActionDelete))
}

// rights are those of which the caller needs one in each target's tenant.
func (sub *submission) rights() []auth.Right {
	if sub.dryRun {
		return []auth.Right{auth.Request, auth.Plan}
	}
	return []auth.Right{auth.Request}
}

// check refuses what is wrong whatever the targets are.
func (sub *submission) check() (waves []wave, err error) {
	r, input := sub.rollout, sub.baseline.RolloutInput
	if sub.Rules.Rules().Tenants(r.Caller, sub.rights()...).IsEmpty() {
		return nil, governance.Refuse(governance.Forbidden, "", "Forbidden", "No rule lets you make requests.")
	}
	var faults governance.Faults
	sub.baseline, faults = newBaseline(input)
	if t := input.Targets; len(t.Labels)+len(t.TenantIds)+len(t.SubscriptionIds) == 0 {
		faults.Add("/targets", "NoTargets", "Give labels, tenantIds or subscriptionIds. An empty selector never means every tenant.")
	}
	if input.PauseBetweenWaves != "" {
		if r.Pause, err = kinds.ParseDuration(input.PauseBetweenWaves); err != nil {
			faults.Add("/pauseBetweenWaves", "InvalidDuration", "%q cannot be used: %v.", input.PauseBetweenWaves, err)
		} else if r.Pause > longestPause {
			faults.Add("/pauseBetweenWaves", "InvalidDuration", "A pause between waves is at most 30 days. Use confirmWaves to wait for a person.")
		}
	}
	if r.BatchSize > sub.Intake.MaxBacklog {
		faults.Add("/requests", "BacklogFull", "A tenant may have %d unfinished requests, and each target would have more. Split the list.", sub.Intake.MaxBacklog)
	}
	waves = parseWaves(input.Waves, &faults)
	return waves, faults.Err(governance.Invalid)
}

func (sub *submission) plan(ctx context.Context) error {
	waves, err := sub.check()
	if err != nil {
		return err
	}
	if err := sub.checkBlueprints(ctx, sub.baseline); err != nil {
		return err
	}
	r := sub.rollout
	f, err := sub.fleetOf(ctx, sub.Rules.Rules().Tenants(r.Caller, auth.ToSubmit(sub.dryRun)...))
	if err != nil {
		return err
	}
	places, err := sub.choose(ctx, f, sub.baseline)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(places, func(p place) bool { return p.tenant != places[0].tenant }) {
		r.Tenant = places[0].tenant.ID
	}
	if !sub.dryRun {
		if err := sub.Store.StageRollout(ctx, r.ID, sub.baseline.RolloutInput); err != nil {
			return err
		}
	}

	total := len(places)
	r.Counts = api.RolloutCounts{Total: total, Pending: total}
	sub.digests, sub.problems, sub.targets = make([][]byte, total), make([]*governance.Problem, total), make([]*store.RolloutTarget, total)
	if err := sub.planTargets(ctx, f, places); err != nil {
		return err
	}
	sub.seal(waves)
	return nil
}

func (sub *submission) planTargets(ctx context.Context, f *fleet, places []place) error {
	sub.rollout.TargetBytes = sizeOf(sub.baseline.Requests)
	free := semaphore.NewWeighted(planningBytes)
	chunks, chunksCtx := errgroup.WithContext(ctx)
	for position := 0; position < len(places); {
		size, bytes := sub.nextChunk()
		if free.Acquire(chunksCtx, bytes) != nil {
			break
		}
		var batches []*batch
		for ; position < len(places) && len(batches) < size; position++ {
			batches = append(batches, &batch{target: f.target(position, places[position]), tenant: places[position].tenant, dryRun: sub.dryRun})
		}
		chunks.Go(func() error {
			defer free.Release(bytes)
			return sub.planChunk(chunksCtx, batches)
		})
	}
	return cmp.Or(chunks.Wait(), ctx.Err())
}

// nextChunk returns how many targets to plan together, and the bytes that they count for.
func (sub *submission) nextChunk() (size int, bytes int64) {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	r := sub.rollout
	// A short request can have a large plan, as a blueprint's has. Until one is known, chunks grow only with the refusals.
	if size = atOnce(r); !sub.measured {
		size = min(size, 1+r.Counts.Failed)
	}
	return size, int64(min(max(r.TargetBytes, chunkBytes), planningBytes))
}

func (sub *submission) planChunk(ctx context.Context, batches []*batch) error {
	r, rules := sub.rollout, sub.Rules.Rules()
	for _, b := range batches {
		if b.inputs = sub.baseline.inputs(b.target.Tenant, b.target.Subscription); !rules.Has(r.Caller, b.tenant, sub.rights()...) {
			b.problem = governance.Refuse(governance.Forbidden, "/targets", "Forbidden", "No rule lets you make requests in this tenant.")
		}
	}
	if err := sub.draft(ctx, r, batches); err != nil {
		return err
	}
	err := sub.preview(ctx, r, batches, func(l intake.Ledger, b *batch) ([]*governance.Request, error) { return sub.admit(l, r, b, b.all()) })
	if err != nil {
		return err
	}
	targets := make([]*store.RolloutTarget, len(batches))
	for i, b := range batches {
		targets[i] = sub.note(b)
	}
	if sub.dryRun {
		return nil
	}
	return sub.Store.StageTargets(ctx, r.ID, targets)
}

// note adds what a target came to to the sums, and returns it as it is stored.
func (sub *submission) note(b *batch) *store.RolloutTarget {
	r, t := sub.rollout, b.target
	if b.problem == nil {
		b.keepPlans(append(t.Warnings, sub.baseline.warningsFor(t.Tenant)...))
	}
	bytes := sizeOf(t.Plans)
	sub.mu.Lock()
	defer sub.mu.Unlock()
	r.TargetBytes, sub.measured = max(r.TargetBytes, bytes), sub.measured || b.problem == nil
	sub.total.add(sub.Rules.Rules(), b)
	sub.digests[t.Position] = b.digest()
	switch {
	case b.problem != nil:
		t, sub.problems[t.Position] = moved(r, *t, api.RolloutTargetStatusFailed, b.problem.Failure()), sub.baseline.blame(t.Tenant, b.problem)
		sub.targets[t.Position] = t
	case sub.dryRun:
		if first := sub.examples[t.PlanKey]; first == nil || t.Position < first.Position {
			sub.examples[t.PlanKey] = new(*t)
		}
		t.Plans, sub.targets[t.Position] = nil, t
	}
	return t
}

// seal works out what depends on all of the targets.
func (sub *submission) seal(waves []wave) {
	r, hash := sub.rollout, sha256.New()
	settings := r.Settings
	settings.PlanHash = ""
	_ = json.NewEncoder(hash).Encode(settings) // it was read from JSON
	var sound []int
	for position, digest := range sub.digests {
		if hash.Write(digest); sub.problems[position] == nil {
			sound = append(sound, position)
		}
	}
	sub.total.plan.Hash, r.WaveEnds = hex.EncodeToString(hash.Sum(nil)), waveEnds(waves, sound, r.Counts.Total)
	from := 0
	for _, end := range r.WaveEnds {
		from, r.WaveSizes = end, append(r.WaveSizes, end-from)
	}
	sub.total.applyTo(r, time.Now().UTC())
}

// refusal says why the whole cannot be accepted, with one example of each cause, or is nil.
// A target that cannot take the change is a failure like any other, known early.
func (sub *submission) refusal() (all *governance.Problem) {
	first, counts := []int{}, map[string]int{}
	for position, problem := range sub.problems {
		if problem == nil {
			continue
		}
		if counts[problem.Code()]++; counts[problem.Code()] == 1 {
			first = append(first, position)
		}
	}
	for _, position := range first {
		t, example := sub.targets[position], sub.problems[position].Under("")
		where := fmt.Sprintf("%q (%s)", t.TenantName, t.Tenant)
		if t.Subscription != uuid.Nil {
			where = fmt.Sprintf("the subscription %s of %s", t.Subscription, where)
		}
		if others := counts[example.Code()] - 1; others > 0 {
			where += fmt.Sprintf(", and likewise in %d more", others)
		}
		for i := range example.Faults {
			example.Faults[i].Detail = fmt.Sprintf("In %s: %s", where, example.Faults[i].Detail)
		}
		all = all.Join(example)
	}
	switch c := sub.rollout.Counts; {
	case all == nil || all.Class <= governance.Forbidden || c.Failed == c.Total:
	case c.Failed <= sub.rollout.Tolerated:
		return nil
	default:
		all.Faults.Add("/maxFailures", "TooManyFailures",
			"%d of the %d targets cannot take the change; a dry run lists them. Put them right, exclude them, or raise maxFailures to go on without them.", c.Failed, c.Total)
	}
	return all
}
