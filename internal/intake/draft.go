package intake

import (
	"context"
	"reflect"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/propagation"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
)

// Draft is a request that has been planned against Azure, and not yet weighed against the ledger.
type Draft struct {
	Kind api.Kind
	Plan governance.Plan
	// Tenant is as it was when the plan was made. It is nil if it is not registered.
	Tenant *governance.Tenant
	// Snapshot is what Azure showed for this plan, and is nil if it was not read.
	Snapshot *kinds.Snapshot
	// Shown is a rollout's earlier plan of the request, if any. It stands in for a snapshot.
	Shown *governance.Request
	// Outdated says that Shown is too old to prove that nothing needs doing.
	Outdated bool

	// Problem is why this request was refused, by Draft or by Admit.
	Problem *governance.Problem
	// Verdict and Unchanged are what Admit found.
	Verdict   auth.Verdict
	Unchanged bool

	// planned says that planning found every id in it to be the tenant's, and stranger that its caller has no right there.
	planned, stranger bool
	traceParent       string
}

// Draft plans a submission's requests. ARM is read only for a caller who has some right in each tenant.
func (in *Intake) Draft(ctx context.Context, s Submission) ([]Draft, error) {
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	rules := in.Rules.Rules()
	drafts, orders := make([]Draft, len(s.Inputs)), make([]kinds.Order, len(s.Inputs))
	for i := range s.Inputs {
		input := &s.Inputs[i]
		tenant, err := in.cachedTenant(ctx, input.TenantID)
		if err != nil {
			return nil, err
		}
		drafts[i], orders[i] = Draft{Tenant: tenant, traceParent: trace.Get("traceparent")}, kinds.Order{Tenant: tenant, Input: input, Offboarding: s.Force}
		judged := tenant
		if judged == nil {
			judged = &governance.Tenant{ID: input.TenantID}
		}
		if drafts[i].stranger = !rules.Has(s.Caller, judged, auth.ToSubmit(s.DryRun)...); drafts[i].stranger {
			drafts[i].Problem = governance.Refuse(governance.Forbidden, "/tenantId", "Forbidden", "No rule gives you any right in the tenant %s.", input.TenantID)
		} else if tenant == nil {
			drafts[i].Problem = unregistered(input.TenantID)
		}
	}
	if err := s.refusal(drafts); err != nil || len(drafts) == 0 {
		return drafts, err
	}

	if s.reviewed() {
		ctx = azure.ReadSince(ctx, time.Now())
	}
	for i, planned := range in.Planner.Plan(in.Planner.For(ctx, s.Caller), in.readable(s.Caller, s.DryRun), orders...) {
		draft := &drafts[i]
		draft.Kind, draft.Plan, draft.Problem = planned.Kind, planned.Plan, governance.AsProblem(planned.Err)
		draft.planned = planned.Err == nil
		if planned.Err != nil && draft.Problem == nil {
			return nil, planned.Err
		}
		if removal := draft.Plan.Removal; removal != nil {
			removal.Force, draft.Plan.After = s.Force, s.After[i]
		} else if s.Force {
			draft.Plan.Restore, draft.Plan.Offboards = true, true
		}
	}
	return drafts, s.refusal(drafts)
}

func unregistered(tenant uuid.UUID) *governance.Problem {
	return governance.Refuse(governance.Invalid, "/tenantId", "TenantNotFound", "The tenant is not registered. Register it with PUT /v1/tenants/%s.", tenant)
}

// refusal joins the drafts' problems, or is nil if they have none.
func (s *Submission) refusal(drafts []Draft) error {
	var all *governance.Problem
	for i := range drafts {
		if problem := drafts[i].Problem; problem != nil && s.Batch {
			all = all.Join(problem.Under(governance.Pointer("/requests", i)))
		} else if problem != nil {
			all = all.Join(problem.Under(""))
		}
	}
	if all == nil {
		return nil
	}
	return all
}

func (in *Intake) cachedTenant(ctx context.Context, id uuid.UUID) (*governance.Tenant, error) {
	if tenant, ok := in.tenants.Get(id); ok {
		return tenant, nil
	}
	tenant, err := in.Store.Tenant(ctx, id)
	if tenant != nil {
		in.tenants.Set(id, tenant)
	}
	return tenant, err
}

// tenantsChanged reads again the tenants of the drafts that were refused, and reports whether any had changed.
func (in *Intake) tenantsChanged(ctx context.Context, drafts []Draft) (changed bool) {
	checked := map[uuid.UUID]bool{}
	for i := range drafts {
		used := drafts[i].Tenant
		if used == nil || drafts[i].Problem == nil || checked[used.ID] {
			continue
		}
		checked[used.ID] = true
		now, err := in.Store.Tenant(ctx, used.ID)
		if err == nil && (now == nil || !reflect.DeepEqual(now.TenantInput, used.TenantInput)) {
			in.tenants.Delete(used.ID)
			changed = true
		}
	}
	return changed
}

// readable finds a subscription's tenant among those that the caller may read or, for a dry run, plan in.
func (in *Intake) readable(caller governance.Caller, dryRun bool) kinds.Readable {
	rights := []auth.Right{auth.Read}
	if dryRun {
		rights = append(rights, auth.Plan)
	}
	return func(ctx context.Context, first *governance.Tenant, subscription uuid.UUID) (*governance.Tenant, error) {
		readable := in.Rules.Rules().Tenants(caller, rights...)
		readable.All = readable.All || caller.System != ""
		visible, err := in.Store.Select(ctx, readable)
		if err != nil {
			return nil, err
		}
		tenant, err := in.Store.TenantWith(ctx, visible, subscription)
		if tenant == nil && visible.Has(first.ID) {
			tenant = first
		}
		return tenant, err
	}
}

// ChangeFor names what admitting the drafts is about.
func ChangeFor(drafts []Draft) (change store.Change) {
	named := map[uuid.UUID]bool{}
	for i := range drafts {
		draft := &drafts[i]
		if !named[draft.Tenant.ID] {
			named[draft.Tenant.ID] = true
			change.Tenants = append(change.Tenants, draft.Tenant.ID)
		}
		if draft.Plan.Removal != nil {
			change.Assignments = append(change.Assignments, draft.Plan.Target)
		}
		for j := range draft.Plan.Steps {
			change.Assignments = append(change.Assignments, draft.Plan.Steps[j].Assignment)
		}
	}
	return change
}
