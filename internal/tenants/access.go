package tenants

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

const (
	subscriptionsAtOnce = 16
	// readPatience is how long a report waits for ARM's read budget.
	readPatience = 30 * time.Second
)

// Access reads from Azure who has which role in a tenant's subscriptions, in a
// stable order. The principal may be zero. A report with a part missing would
// mislead an auditor, so any read that fails fails it.
func (s *Service) Access(ctx context.Context, caller governance.Caller, id, principal uuid.UUID) ([]api.AccessEntry, error) {
	tenant, err := s.Authorize(ctx, caller, id, auth.Read)
	if err != nil {
		return nil, err
	}
	arm, err := s.Azure.For(tenant)
	if err != nil {
		return nil, err
	}
	subscriptions, err := s.Subscriptions(azure.Patient(ctx, readPatience), tenant)
	if err != nil {
		return nil, asProblem(err)
	}
	parts := make([][]api.AccessEntry, len(subscriptions))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(subscriptionsAtOnce)
	for i, subscription := range subscriptions {
		group.Go(func() (err error) {
			parts[i], err = accessIn(azure.Patient(ctx, readPatience), arm, armid.SubscriptionScope(subscription.SubscriptionID), principal)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, asProblem(err)
	}

	// What is granted above the subscriptions is listed in each of them.
	entries := slices.Concat(parts...)
	order := func(a, b api.AccessEntry) int {
		return cmp.Or(
			cmp.Compare(strings.ToLower(a.Scope), strings.ToLower(b.Scope)), slices.Compare(a.PrincipalID[:], b.PrincipalID[:]),
			slices.Compare(a.RoleDefinitionID[:], b.RoleDefinitionID[:]), cmp.Compare(a.Source, b.Source), cmp.Compare(a.AzureID, b.AzureID))
	}
	slices.SortFunc(entries, order)
	return slices.CompactFunc(entries, func(a, b api.AccessEntry) bool { return order(a, b) == 0 }), nil
}

// asProblem puts ARM's refusal of a read in words for the caller.
func asProblem(err error) error {
	if refusal := azure.AsError(err); refusal != nil {
		return refusal.Problem()
	}
	return err
}

func accessIn(ctx context.Context, arm *azure.Client, subscription armid.Scope, principal uuid.UUID) ([]api.AccessEntry, error) {
	entries, err := grantsIn(ctx, arm, subscription, principal)
	if err != nil {
		return nil, err
	}
	delegations, err := delegationsIn(ctx, arm, subscription)
	if err != nil {
		return nil, err
	}
	for _, delegation := range delegations {
		add := func(source api.AccessEntrySource, who uuid.UUID, name, roleID string) {
			role, _, _ := armid.ParseRole(roleID) // ARM has accepted it
			if principal == uuid.Nil || who == principal {
				entries = append(entries, api.AccessEntry{
					PrincipalID: who, PrincipalName: name, RoleDefinitionID: role, Scope: delegation.Scope.String(), Source: source, AzureID: delegation.ID,
				})
			}
		}
		for _, granted := range delegation.Authorizations {
			add(api.AccessEntrySourceLighthouse, granted.PrincipalID, granted.PrincipalIDDisplayName, granted.RoleDefinitionID)
		}
		for _, eligible := range delegation.Eligible {
			add(api.AccessEntrySourceLighthouseEligible, eligible.PrincipalID, eligible.PrincipalIDDisplayName, eligible.RoleDefinitionID)
		}
	}

	names := map[uuid.UUID]string{}
	for i := range entries {
		id := entries[i].RoleDefinitionID
		if _, known := names[id]; !known {
			role, err := arm.Role(ctx, subscription, id)
			if err != nil {
				return nil, err
			}
			if names[id] = ""; role != nil {
				names[id] = strings.TrimSpace(role.Name)
			}
		}
		entries[i].RoleName = names[id]
	}
	return entries, nil
}

func grantsIn(ctx context.Context, arm *azure.Client, subscription armid.Scope, principal uuid.UUID) (entries []api.AccessEntry, err error) {
	// Through Lighthouse, the grants made that way are listed only with ?tenantId=, and perhaps the others only without.
	for _, crossTenant := range slices.Compact([]bool{false, arm.Lighthouse()}) {
		for object, err := range arm.List(ctx, azure.Query{Type: armid.RoleAssignment, Scope: subscription, Principal: principal, CrossTenant: crossTenant}) {
			if err != nil {
				return nil, err
			}
			var listed struct {
				ID         string
				Properties struct {
					PrincipalID                                       uuid.UUID
					PrincipalType, RoleDefinitionID, Scope, Condition string
				}
			}
			if err := json.Unmarshal(object, &listed); err != nil {
				return nil, err
			}
			p := listed.Properties
			role, _, _ := armid.ParseRole(p.RoleDefinitionID) // ARM has accepted it
			entries = append(entries, api.AccessEntry{
				PrincipalID: p.PrincipalID, PrincipalType: p.PrincipalType, RoleDefinitionID: role, Scope: p.Scope,
				Source: api.AccessEntrySourceRoleAssignment, Condition: p.Condition, AzureID: listed.ID,
			})
		}
	}
	return entries, nil
}

// delegationsIn returns the delegations of a subscription and of each of its resource groups.
func delegationsIn(ctx context.Context, arm *azure.Client, subscription armid.Scope) (delegations []azure.Delegation, err error) {
	scopes := []armid.Scope{subscription}
	for object, err := range arm.List(ctx, azure.Query{Type: armid.ResourceGroupType, Scope: subscription}) {
		if err != nil {
			return nil, err
		}
		group, err := armid.ParseScope(kinds.AzureID(object))
		if err != nil {
			return nil, err
		}
		scopes = append(scopes, group)
	}
	for _, scope := range scopes {
		for object, err := range arm.List(ctx, azure.Query{Type: armid.RegistrationAssignment, Scope: scope}) {
			if err != nil {
				return nil, err
			}
			delegation, err := azure.ParseDelegation(object)
			if err != nil {
				return nil, err
			}
			if delegation.InForce() {
				delegations = append(delegations, delegation)
			}
		}
	}
	return delegations, nil
}
