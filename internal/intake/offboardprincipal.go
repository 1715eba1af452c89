package intake

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// Leaver is a principal who is being offboarded.
type Leaver struct {
	Principal uuid.UUID
	By        governance.Caller
	DryRun    bool
	// Covered are the tenants in which the caller may end all of the principal's access.
	Covered store.Visible
}

// EndForLeaver ends what a leaver has in another feature, such as webhooks. It returns what it had to leave.
type EndForLeaver func(context.Context, Leaver) (warnings []string, err error)

// OffboardPrincipal ends a principal's access as far as the rules let the caller see
// and end it, and keeps it from coming back. The submission has no inputs yet.
func (in *Intake) OffboardPrincipal(ctx context.Context, s Submission, principal uuid.UUID) (Offboarding, error) {
	rules := in.Rules.Rules()
	lasting := rules.OffboardsIn(s.Caller, principal)
	readable := rules.Tenants(s.Caller, auth.Read).With(lasting)
	if readable.IsEmpty() || rules.Tenants(s.Caller, auth.Request, auth.EndHolds).IsEmpty() {
		return Offboarding{}, governance.Refuse(governance.Forbidden, "", "Forbidden", "Offboarding needs the rights to read a tenant and to remove access there.")
	}
	if principal == uuid.Nil {
		return Offboarding{}, governance.Refuse(governance.Invalid, "", "InvalidPrincipal", "The all-zero GUID is a placeholder. Give the principal's object id.")
	}
	visible, err := in.Store.Select(ctx, readable)
	if err != nil {
		return Offboarding{}, err
	}
	covered, err := in.Store.Select(ctx, lasting)
	if err != nil {
		return Offboarding{}, err
	}
	return in.offboardOnce(ctx, s, func(s Submission) (o Offboarding, err error) {
		leaver := Leaver{principal, s.Caller, s.DryRun, covered}
		if err := in.bar(ctx, leaver, visible, &o); err != nil {
			return o, err
		}
		if err := in.warnOfTemplates(ctx, covered, principal, &o); err != nil {
			return o, err
		}
		endings, err := in.endingsFor(ctx, visible, principal, &o)
		if err != nil {
			return o, err
		}
		if err := in.endWhatMay(ctx, s, endings, &o); err != nil {
			return o, err
		}
		return o, in.endTheRest(ctx, leaver, &o)
	})
}

// bar records the offboarding where the caller may make it last, and warns of the other tenants that they read.
func (in *Intake) bar(ctx context.Context, leaver Leaver, visible store.Visible, o *Offboarding) error {
	tenants, err := in.Store.AllTenants(ctx, store.Everything)
	if err != nil {
		return err
	}
	var covered []uuid.UUID
	var uncovered []string
	if leaver.Covered.Has(uuid.Nil) {
		covered = append(covered, uuid.Nil)
	}
	for _, tenant := range tenants {
		if leaver.Covered.Has(tenant.ID) {
			covered = append(covered, tenant.ID)
		} else if visible.Has(tenant.ID) {
			uncovered = append(uncovered, tenant.DisplayName)
		}
	}
	if len(uncovered) > 0 {
		o.warn("In %d of your tenants, such as %q, rollouts can grant to this principal again, and what it submitted goes on. To stop that takes endHolds for every role and scope there.",
			len(uncovered), uncovered[0])
	}
	if o.lasts = len(covered) > 0; leaver.DryRun || !o.lasts {
		return nil
	}
	return in.recordOffboarding(ctx, covered, leaver.Principal, governance.Event{
		Type: governance.PrincipalOffboarded, Subject: leaver.Principal.String(), Data: api.EventData{Actor: leaver.By.Actor()},
	})
}

func (in *Intake) endingsFor(ctx context.Context, visible store.Visible, principal uuid.UUID, o *Offboarding) (endings []ending, _ error) {
	reason := "Offboarding the principal " + principal.String() + "."
	roles, err := in.mayStand(ctx, visible, store.AssignmentFilter{Principal: principal})
	if err != nil {
		return nil, err
	}
	for _, a := range roles {
		if endings = append(endings, removalOf(a, reason, false)); a.Live() && !a.Ours() {
			o.warn("%s at %s stays, since someone else made it. Remove it in Azure.", a.Summary, a.Scope)
		}
	}
	naming, offered, err := in.naming(ctx, visible, principal)
	if err != nil {
		return nil, err
	}
	for _, a := range naming {
		switch {
		case a.Resource == armid.DeploymentStack && slices.Contains(a.MayGrantTo(), principal):
			o.warn("%s at %s names this principal. Tenantry cannot take back what a template has granted: remove that in Azure.", a.Summary, a.Scope)
		case a.Resource == armid.DeploymentStack:
		case in.isOwnPrincipal(ctx, a.ID.Tenant, principal):
			o.warn("%s at %s stays, since this is Tenantry's own principal, which needs it to take access back. Offboard the tenant instead.", a.Summary, a.Scope)
		case !a.Live():
			endings = append(endings, removalOf(a, reason, false))
		case !a.Ours() && slices.Contains(a.Principals, principal):
			o.warn("%s at %s (%s) still gives this principal roles, since someone else made it. Adopt it, and offboard again.", a.Summary, a.Scope, a.ID)
		default:
			narrowing, err := in.leaveOut(ctx, a, principal, offered[a.ID], reason, o)
			if err != nil {
				return nil, err
			}
			endings = append(endings, narrowing...)
		}
	}
	return endings, nil
}

// isOwnPrincipal is false where that cannot be told, since a broken credential must not keep a leaver's access.
func (in *Intake) isOwnPrincipal(ctx context.Context, tenant, principal uuid.UUID) (own bool) {
	if registered, _ := in.cachedTenant(ctx, tenant); registered != nil {
		own, _ = in.Planner.Azure.IsOwnPrincipal(ctx, registered, principal)
	}
	return own
}

// naming returns the stacks and delegations that name a principal, and which delegations have an offer that gives it a role.
// An offer is written first, so it also shows a delegation that Azure is still deploying or changing.
func (in *Intake) naming(ctx context.Context, visible store.Visible, principal uuid.UUID) (naming []*governance.Assignment, offered map[governance.AssignmentID]bool, _ error) {
	all, err := in.Store.HeldNaming(ctx, visible, principal, armid.RegistrationAssignment, armid.RegistrationDefinition, armid.DeploymentStack)
	if err != nil {
		return nil, nil, err
	}
	offered = map[governance.AssignmentID]bool{}
	for _, a := range all {
		if a.Resource != armid.RegistrationDefinition {
			naming = append(naming, a)
		} else if slices.Contains(a.Principals, principal) {
			for _, id := range a.Users() {
				offered[id] = true
			}
		}
	}
	for id := range offered {
		if !slices.ContainsFunc(naming, func(a *governance.Assignment) bool { return a.ID == id }) {
			delegation, err := in.Store.Assignment(ctx, id)
			if err != nil {
				return nil, nil, err
			}
			naming = append(naming, delegation)
		}
	}
	return naming, offered, nil
}

// leaveOut returns the request, if one is needed, that takes a principal out of a delegation and its offer.
func (in *Intake) leaveOut(ctx context.Context, a *governance.Assignment, principal uuid.UUID, offered bool, reason string, o *Offboarding) ([]ending, error) {
	unfinished, err := in.Store.RequestsByID(ctx, slices.Concat(a.Line, a.Awaiting))
	if err != nil {
		return nil, err
	}
	// It takes the place of an earlier narrowing, and so must leave out what that does.
	for _, r := range unfinished {
		if r.Narrows && r.Plan.Target == a.ID && r.Status != api.RequestStatusAwaitingApproval {
			a.Spec = r.Step(r.TargetPosition()).Spec
		}
	}
	input, err := a.Input()
	if err != nil {
		return nil, err
	}
	d := input.Delegation
	before := len(d.Authorizations) + len(d.EligibleAuthorizations)
	d.Authorizations = slices.DeleteFunc(d.Authorizations, func(entry api.Authorization) bool { return entry.PrincipalID == principal })
	d.EligibleAuthorizations = slices.DeleteFunc(d.EligibleAuthorizations, func(entry api.EligibleAuthorization) bool { return entry.PrincipalID == principal })
	if slices.ContainsFunc(d.EligibleAuthorizations, func(entry api.EligibleAuthorization) bool { return approves(principal, entry.JustInTimeAccessPolicy) }) {
		o.warn("%s at %s (%s) still has this principal approve others' roles. Submit it again with another approver.", a.Summary, a.Scope, a.ID)
	}
	switch left := len(d.Authorizations) + len(d.EligibleAuthorizations); {
	case left == before && !offered:
		return nil, nil
	case left == 0:
		return []ending{removalOf(a, reason, false)}, nil
	default:
		input.Reason, input.OnDrift, input.ExpiresAt = reason, "", a.ExpiresAt()
		return []ending{{of: a, input: input}}, nil
	}
}

func approves(principal uuid.UUID, policy *api.JustInTimeAccessPolicy) bool {
	return policy != nil && slices.ContainsFunc(policy.ManagedByTenantApprovers, func(approver api.EligibleApprover) bool { return approver.PrincipalID == principal })
}

// endTheRest stops the requests by or for the leaver, and has the other features end what the leaver has there.
func (in *Intake) endTheRest(ctx context.Context, leaver Leaver, o *Offboarding) error {
	for _, r := range o.Requests {
		if r.Plan.AwaitsCustomer {
			target := r.Step(r.TargetPosition())
			o.warn("%s at %s gives this principal roles until the customer has deployed the new template.", target.Summary, target.Scope)
		}
	}
	if !leaver.DryRun {
		unfinished, err := in.Store.UnfinishedNaming(ctx, leaver.Covered, leaver.Principal)
		if err != nil {
			return err
		}
		if err := in.cancelBarred(ctx, leaver.By, unfinished); err != nil {
			return err
		}
	}
	for _, end := range in.ForLeavers {
		warnings, err := end(ctx, leaver)
		if err != nil {
			return err
		}
		o.Warnings = append(o.Warnings, warnings...)
	}
	return nil
}
