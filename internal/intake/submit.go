package intake

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// Submission is requests that are accepted together or not at all.
type Submission struct {
	Caller governance.Caller
	Inputs []api.RequestInput
	// Batch puts each fault's pointer under /requests/{position}.
	Batch  bool
	DryRun bool
	Key    store.Key

	RetryOf governance.RequestID
	// Rollout and Approvers are set on the requests of a rollout, whose one approval covers them all.
	Rollout   governance.RolloutID
	Approvers []governance.Caller
	// Pinned holds their runs to their plans.
	Pinned bool
	// InOrder runs each request only once the one before has succeeded.
	InOrder bool
	// Force is for offboarding. Its removals end other assignments' holds too, and its changes take no hold.
	Force bool
	// After has, by position, the assignments whose requests must succeed first.
	After map[int][]governance.AssignmentID
}

// Submit checks the requests and stores them, each with its plan, event and job, in one commit.
func (in *Intake) Submit(ctx context.Context, s Submission) ([]*governance.Request, error) {
	if s.DryRun {
		s.Key = store.Key{}
	}
	return in.once(ctx, s.Key, func() ([]*governance.Request, error) {
		requests, _, err := in.submitDrafts(ctx, s)
		return requests, err
	})
}

func (in *Intake) submitDrafts(ctx context.Context, s Submission) ([]*governance.Request, []Draft, error) {
	requests, drafts, err := in.trySubmit(ctx, s)
	if governance.AsProblem(err) != nil && in.tenantsChanged(ctx, drafts) {
		requests, drafts, err = in.trySubmit(ctx, s)
	}
	if err == nil && !s.DryRun {
		in.accepted.Add(ctx, int64(len(requests)))
	}
	if audited(governance.AsProblem(err)) && !s.DryRun {
		in.recordRefusals(ctx, s, drafts)
	}
	return requests, drafts, err
}

func (in *Intake) trySubmit(ctx context.Context, s Submission) (requests []*governance.Request, drafts []Draft, err error) {
	if drafts, err = in.Draft(ctx, s); err != nil {
		return nil, drafts, err
	}
	commit := in.Store.UpdateIntake
	if s.DryRun {
		commit = in.Store.Preview
	}
	err = in.settle(ctx, s, drafts, func() error {
		return commit(ctx, ChangeFor(drafts), func(l store.IntakeLedger) (err error) {
			if requests, err = in.Admit(l, s, drafts); err == nil && s.Key.Name != "" {
				l.Remember(s.Key, idsOf(requests)...)
			}
			return err
		})
	})
	if err != nil {
		return nil, drafts, err
	}
	if s.DryRun {
		for _, r := range requests {
			r.ID, r.Waiting = governance.RequestID{Tenant: r.ID.Tenant}, nil
		}
	}
	return requests, drafts, nil
}

// recordRefusals writes one event in each tenant concerned, so that none hears of another's faults.
func (in *Intake) recordRefusals(ctx context.Context, s Submission, drafts []Draft) {
	var told []uuid.UUID
	for i := range drafts {
		draft, input := &drafts[i], &s.Inputs[i]
		data := api.EventData{Actor: s.Caller.Actor(), Kind: draft.Kind}
		// Someone with no right in a tenant leaves nothing in its feed.
		if draft.Tenant != nil && !draft.stranger {
			data.TenantID = draft.Tenant.ID
		}
		if draft.Problem == nil || slices.Contains(told, data.TenantID) {
			continue
		}
		told = append(told, data.TenantID)
		problem := draft.Problem.WithoutDetails()
		if draft.planned {
			problem, data.OnBehalfOf, data.Reason, data.Reference = draft.Problem, input.OnBehalfOf, input.Reason, input.Reference
		}
		in.Refused(ctx, data, s.RetryOf.String(), problem)
	}
}

// once runs a call unless its key has been used, in which case it gives that call's requests again.
func (in *Intake) once(ctx context.Context, key store.Key, call func() ([]*governance.Request, error)) ([]*governance.Request, error) {
	if requests, found, err := in.recall(ctx, key); found || err != nil {
		return requests, err
	}
	requests, err := call()
	// A twin that ran at the same time shows as a used key, or as a refusal to do its work twice.
	if errors.Is(err, store.ErrKeyUsed) || governance.AsProblem(err) != nil {
		if requests, found, err := in.recall(ctx, key); found || err != nil {
			return requests, err
		}
	}
	return requests, err
}

func (in *Intake) recall(ctx context.Context, key store.Key) ([]*governance.Request, bool, error) {
	results, found, err := in.Store.Recall(ctx, key)
	if !found {
		return nil, false, err
	}
	ids := make([]governance.RequestID, len(results))
	for i, result := range results {
		ids[i].Parse(result)
	}
	requests, err := in.Store.RequestsByID(ctx, ids)
	if err != nil {
		return nil, true, err
	}
	// A key is no way round a right that the caller has lost since.
	checked := map[uuid.UUID]bool{}
	for _, r := range requests {
		if !checked[r.ID.Tenant] {
			checked[r.ID.Tenant] = true
			if _, err := in.Request(ctx, key.Caller, r.ID); err != nil {
				return nil, true, err
			}
		}
	}
	return requests, true, nil
}

func idsOf(requests []*governance.Request) []string {
	ids := make([]string, len(requests))
	for i, r := range requests {
		ids[i] = r.ID.String()
	}
	return ids
}
