package customers

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

// readPatience is how long a caller's reads wait for ARM's budget.
const readPatience = 15 * time.Second

// verifying is one verification of one tenant.
type verifying struct {
	*Service
	tenant *governance.Tenant
	arm    *azure.Client
	// customer is nil unless the tenant has a customer credential that works.
	customer           *azure.Client
	manager, principal uuid.UUID
	// roles are those that the caller wants Tenantry to be able to grant.
	roles []uuid.UUID
}

// Verify asks Azure what Tenantry can do in a tenant.
func (s *Service) Verify(ctx context.Context, tenant *governance.Tenant, in api.VerifyInput) (api.Verification, error) {
	ctx = azure.Patient(ctx, readPatience)
	report := api.Verification{TenantID: tenant.ID, Problems: []api.Failure{}, Subscriptions: []api.SubscriptionVerification{}}
	for _, fault := range s.Planner.Azure.CheckTenant(tenant) {
		report.Problems = append(report.Problems, api.Failure{Code: fault.Code, Message: fault.Detail})
	}
	if len(report.Problems) > 0 {
		return report, nil
	}
	v := &verifying{Service: s, tenant: tenant}
	v.manager, _ = s.Planner.Azure.ManagingTenant(tenant)
	seen, err := v.subscriptions(ctx, &report)
	if err != nil || v.arm == nil {
		return report, asProblem(err)
	}
	if v.principal, err = v.arm.Principal(ctx); err != nil {
		return report, asProblem(err)
	}
	if err := v.readRoles(ctx, in.Roles); err != nil {
		return report, asProblem(err)
	}

	report.PrincipalID = v.principal
	names, ids := map[uuid.UUID]string{}, slices.Clone(in.SubscriptionIds)
	for _, subscription := range seen {
		if names[subscription.ID] = subscription.DisplayName; len(in.SubscriptionIds) == 0 {
			ids = append(ids, subscription.ID)
		}
	}
	if ids = sorted(ids); len(ids) == 0 {
		report.Problems = append(report.Problems, api.Failure{Code: "NoSubscription",
			Message: "Tenantry sees no subscription in this tenant. Name one in subscriptionIds to learn what it needs there."})
	}
	report.Subscriptions = make([]api.SubscriptionVerification, len(ids))
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for i, id := range ids {
		group.Go(func() error {
			report.Subscriptions[i] = v.subscription(ctx, id, names[id])
			return nil
		})
	}
	err = group.Wait()
	report.Ok = len(report.Problems) == 0 && !slices.ContainsFunc(report.Subscriptions, func(one api.SubscriptionVerification) bool { return !one.Ok })
	return report, err
}

// subscriptions lists what the tenant's credentials see. It keeps the clients that work, and reports the others.
func (v *verifying) subscriptions(ctx context.Context, report *api.Verification) (seen []azure.Subscription, _ error) {
	try := func(arm *azure.Client, credential string) (*azure.Client, error) {
		listed, err := arm.Subscriptions(ctx)
		if refusal := azure.AsError(err); refusal != nil && refusal.Cause != azure.Throttled && refusal.Cause != azure.Unavailable {
			failure := refusal.Failure()
			failure.Message = fmt.Sprintf("The credential %q does not work: %s", credential, failure.Message)
			report.Problems = append(report.Problems, *failure)
			return nil, nil
		}
		seen = append(seen, listed...)
		return arm, err
	}
	arm, err := v.Planner.Azure.For(v.tenant)
	if err == nil {
		v.arm, err = try(arm, v.tenant.Credential)
	}
	if customer, ok := v.Planner.Azure.AsCustomer(v.tenant); ok && err == nil && v.tenant.CustomerCredential != "" {
		v.customer, err = try(customer, v.tenant.CustomerCredential)
	}
	return seen, err
}

// readRoles checks the roles asked about. A direct tenant has no list of roles that may be granted.
func (v *verifying) readRoles(ctx context.Context, texts []string) error {
	var faults governance.Faults
	for i, text := range texts {
		field := governance.Pointer("/roles", i)
		id, _, err := armid.ParseRole(text)
		if err != nil {
			faults.Add(field, "InvalidId", "This is not a role's GUID or id: %v.", err)
		}
		if err != nil || !v.tenant.Lighthouse() {
			continue
		}
		role, err := v.arm.BuiltInRole(ctx, id)
		if err != nil {
			return err
		}
		reason := "it is not a built-in role"
		if role != nil {
			reason = role.Undelegable()
		}
		if v.roles = append(v.roles, id); reason != "" {
			faults.Add(field, "RoleNotDelegable", "No delegation can cover the role %s: %s. For a policy, name other roles in identityRoles.", id, reason)
		}
	}
	v.roles = sorted(v.roles)
	return faults.Err(governance.Invalid)
}

func (v *verifying) subscription(ctx context.Context, id uuid.UUID, name string) api.SubscriptionVerification {
	report := api.SubscriptionVerification{
		SubscriptionID: id, DisplayName: name,
		Can: []api.Capability{}, Missing: []api.MissingCapability{}, GrantableRoles: []uuid.UUID{}, MissingRoles: []uuid.UUID{},
	}
	if err := v.check(ctx, armid.SubscriptionScope(id), &report); err != nil {
		report.Error = &api.Failure{Code: "Interrupted", Message: "The check was interrupted. Try again."}
		if refusal := azure.AsError(err); refusal != nil {
			report.Error = refusal.Failure()
		}
	}
	report.Ok = report.Error == nil && len(report.Missing)+len(report.MissingRoles) == 0
	return report
}

func (v *verifying) check(ctx context.Context, scope armid.Scope, report *api.SubscriptionVerification) error {
	have, err := v.access(ctx, scope)
	if err != nil {
		return err
	}
	for i := range have.delegations {
		report.Delegations = append(report.Delegations, kinds.DelegationSpec(&have.delegations[i]))
	}
	for _, granted := range have.authorizations {
		report.GrantableRoles = sorted(append(report.GrantableRoles, kinds.Grantable(granted)...))
	}
	for _, role := range v.roles {
		if !slices.Contains(report.GrantableRoles, role) {
			report.MissingRoles = append(report.MissingRoles, role)
		}
	}
	if err := v.weigh(ctx, have, report); err != nil || !v.tenant.Lighthouse() || len(report.Missing)+len(report.MissingRoles) == 0 {
		return err
	}
	return v.fix(ctx, scope, have.delegations, report)
}

// access is what Azure gives Tenantry in a subscription.
type access struct {
	permissions *azure.Role
	// listed says that the delegations could be read. authorizations are those of theirs that work for Tenantry.
	listed         bool
	delegations    []azure.Delegation
	authorizations []api.Authorization
}

func (v *verifying) access(ctx context.Context, scope armid.Scope) (have access, err error) {
	if _, err = v.arm.Home(ctx, scope); err == nil {
		have.permissions, err = v.arm.Permissions(ctx, scope)
	}
	reader, visible := v.arm, err == nil
	if !v.tenant.Lighthouse() || (!visible && !kinds.ShutOut(err)) {
		return have, err
	}
	if !visible {
		have.permissions = &azure.Role{}
	}
	if v.customer != nil {
		if _, err := v.customer.Home(ctx, scope); err != nil && !kinds.ShutOut(err) {
			return have, err
		} else if err == nil {
			reader, visible = v.customer, true
		}
	}
	if !visible {
		return have, nil
	}
	all, err := reader.Delegations(ctx, scope, 0)
	if kinds.ShutOut(err) {
		return have, nil
	} else if err != nil {
		return have, err
	}
	have.listed, have.delegations = true, slices.DeleteFunc(all, func(d azure.Delegation) bool { return d.ManagedBy != v.manager })
	have.authorizations, err = kinds.OurAuthorizations(ctx, v.arm, have.permissions, have.delegations, scope, v.manager)
	return have, err
}

func sorted(ids []uuid.UUID) []uuid.UUID {
	slices.SortFunc(ids, func(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) })
	return slices.Compact(ids)
}

// asProblem makes ARM's refusal one that the caller may see.
func asProblem(err error) error {
	if refusal := azure.AsError(err); refusal != nil {
		return refusal.Problem()
	}
	return err
}
