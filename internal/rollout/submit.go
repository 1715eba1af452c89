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

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
)

// chunksAtOnce keeps a few hundred of planning's reads in the air.
const chunksAtOnce = 6

// submission is a rollout while its targets are planned. Their plans go to the
// store a chunk at a time, and only the sums stay here.
type submission struct {
	*Service
	baseline *baseline
	rollout  *store.Rollout
	dryRun   bool

	// These have an entry for each target. In targets are the refused or, in a dry run, all.
	digests  [][sha256.Size]byte
	problems []*governance.Problem
	targets  []*store.RolloutTarget

	mu sync.Mutex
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
	}
	r.ID = governance.RolloutID{}
	view := viewWith(r, input)
	for position, t := range sub.targets {
		target := targetView(r, t)
		if problem := sub.problems[position]; problem != nil {
			target.Errors = problem.Faults
		}
		view.Preview = append(view.Preview, target)
	}
	return view, nil
}

// refused records a refusal, unless it was only the service being busy or away. The subject may be empty.
func (s *Service) refused(ctx context.Context, caller governance.Caller, r *store.Rollout, subject string, err error) {
	if problem := governance.AsProblem(err); problem != nil && problem.Class != governance.Unavailable && problem.Class != governance.TooMany {
		s.Intake.Refused(ctx, api.EventData{
			TenantID: r.Tenant, RolloutID: subject, Actor: caller.Actor(), Summary: "A rollout", Reason: r.Settings.Reason, Reference: r.Settings.Reference,
		}, subject, problem)
	}
}

func (s *Service) submission(caller governance.Caller, input *api.RolloutInput, dryRun bool) *submission {
	r := &store.Rollout{ID: governance.RolloutID{Tenant: caller.TenantID, Key: governance.NewKey()}}
	r.Caller, r.CreatedAt, r.BatchSize, r.Plan.Actions = caller, time.Now().UTC(), len(input.Requests), map[string]int{}
	r.Settings, r.Status, r.Tolerated = *input, api.RolloutStatusQueued, input.MaxFailures
	r.Settings.Targets, r.Settings.Requests, r.Settings.Overrides = api.RolloutSelector{}, nil, nil
	return &submission{Service: s, baseline: &baseline{RolloutInput: input}, rollout: r, dryRun: dryRun}
}

func (sub *submission) submit(ctx context.Context, key store.Key) (*store.Rollout, error) {
	if err := sub.plan(ctx); err != nil {
		return nil, err
	}
	if refusal := sub.refusal(); refusal != nil {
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

// check refuses what is wrong whatever the targets are.
func (sub *submission) check() (waves []wave, err error) {
	r, input := sub.rollout, sub.baseline.RolloutInput
	if sub.Rules.Rules().Tenants(r.Caller, auth.Request).IsEmpty() {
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
	f, err := sub.fleetOf(ctx, r.Caller)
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

	total, size := len(places), atOnce(r.BatchSize)
	r.Counts = api.RolloutCounts{Total: total, Pending: total}
	sub.digests, sub.problems, sub.targets = make([][sha256.Size]byte, total), make([]*governance.Problem, total), make([]*store.RolloutTarget, total)
	chunks, chunksCtx := errgroup.WithContext(ctx)
	chunks.SetLimit(chunksAtOnce)
	for from := 0; from < total && chunksCtx.Err() == nil; from += size {
		var batches []*batch
		for position := from; position < min(from+size, total); position++ {
			batches = append(batches, &batch{target: f.target(position, places[position]), tenant: places[position].tenant})
		}
		chunks.Go(func() error { return sub.planChunk(chunksCtx, batches) })
	}
	if err := cmp.Or(chunks.Wait(), ctx.Err()); err != nil {
		return err
	}
	sub.seal(waves)
	return nil
}

func (sub *submission) planChunk(ctx context.Context, batches []*batch) error {
	r, rules := sub.rollout, sub.Rules.Rules()
	for _, b := range batches {
		if b.inputs = sub.baseline.inputs(b.target.Tenant, b.target.Subscription); !rules.Has(r.Caller, b.tenant, auth.Request) {
			b.problem = governance.Refuse(governance.Forbidden, "/targets", "Forbidden", "No rule lets you make requests in this tenant.")
		}
	}
	if err := sub.draft(ctx, r, batches); err != nil {
		return err
	}
	targets := make([]*store.RolloutTarget, len(batches))
	err := sub.Store.Preview(ctx, changeFor(batches), func(l store.IntakeLedger) error {
		for i, b := range batches {
			var requests []*governance.Request
			if b.problem == nil {
				makeRoom(l, b)
				requests, b.problem = sub.admit(l, r, b)
			}
			targets[i] = sub.note(b, requests)
		}
		return nil
	})
	if err != nil || sub.dryRun {
		return err
	}
	return sub.Store.StageTargets(ctx, r.ID, targets)
}

// note adds what a target came to to the sums, and returns it as it is stored.
func (sub *submission) note(b *batch, requests []*governance.Request) *store.RolloutTarget {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	r, t := sub.rollout, b.target
	if b.problem != nil {
		t, sub.problems[t.Position] = moved(r, *t, api.RolloutTargetStatusFailed, b.problem.Failure()), sub.baseline.blame(t.Tenant, b.problem)
	} else if !sub.dryRun {
		t.Plans = plansOf(b.tenant, requests)
	}
	sub.digests[t.Position] = sha256.Sum256([]byte(forecast(r, t, requests)))
	if sub.dryRun || b.problem != nil {
		sub.targets[t.Position] = t
	}
	return t
}

func plansOf(tenant *governance.Tenant, requests []*governance.Request) *store.TargetPlans {
	plans := &store.TargetPlans{Route: tenant.TenantInput}
	for _, request := range requests {
		plans.Requests = append(plans.Requests, store.PlannedRequest{Kind: request.Kind, Plan: request.Plan, Endings: request.Endings, Progress: request.Progress})
	}
	return plans
}

// forecast shows requests on their target, adds them to the rollout's sums, and returns what its hash covers of them.
func forecast(r *store.Rollout, t *store.RolloutTarget, requests []*governance.Request) (digest string) {
	digest = fmt.Sprint(t.Tenant, t.Subscription)
	for _, request := range requests {
		digest += request.Plan.Hash
		show(&t.TargetState, request, false)
		r.ApprovalsRequired, r.LapsesAt = max(r.ApprovalsRequired, request.ApprovalsRequired), governance.Earliest(r.LapsesAt, approvalLapse(request))
	}
	for i := range t.Steps {
		if r.Plan.Actions[string(t.Steps[i].Action)]++; t.Steps[i].Privileged {
			r.Plan.Privileged++
		}
	}
	return digest
}

func approvalLapse(request *governance.Request) time.Time {
	if request.Status == api.RequestStatusAwaitingApproval {
		return request.LapsesAt
	}
	return time.Time{}
}

// seal works out what depends on all of the targets.
func (sub *submission) seal(waves []wave) {
	r, hash := sub.rollout, sha256.New()
	_ = json.NewEncoder(hash).Encode(r.Settings) // it was read from JSON
	var sound []int
	for position, digest := range sub.digests {
		if hash.Write(digest[:]); sub.problems[position] == nil {
			sound = append(sound, position)
		}
	}
	r.Plan.Hash, r.WaveEnds = hex.EncodeToString(hash.Sum(nil)), waveEnds(waves, sound, r.Counts.Total)
	from := 0
	for _, end := range r.WaveEnds {
		from, r.WaveSizes = end, append(r.WaveSizes, end-from)
	}
	if r.ApprovalsRequired > 0 {
		r.Status = api.RolloutStatusAwaitingApproval
	}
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
