package kinds

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

var registrationDefinitions = &Resource{
	Type: armid.RegistrationDefinition, Strategy: delegatedOffer{}, fields: offerFields, drops: droppedFromOffer,
	narrows: func(want, have json.RawMessage) bool {
		return open[offer](want).Properties.within(open[offer](have).Properties)
	},
}

var registrationAssignments = &Resource{
	Type:     armid.RegistrationAssignment,
	fields:   []field{{name: "registrationDefinition", normal: normalOffer}},
	Strategy: delegatedScope{},
	narrows:  func(want, have json.RawMessage) bool { return offerIn(want).within(offerIn(have)) },
	// An assignment keeps its definition, which for an adopted one has another's GUID.
	merge: func(_, have json.RawMessage) json.RawMessage { return have },
	toSpec: func(scope armid.Scope, _ string, object json.RawMessage) json.RawMessage {
		return encode(offerIn(object).spec(scope))
	},
}

func noCustomerCredential(site Site) bool {
	_, ok := site.Azure.AsCustomer(site.Tenant)
	return !ok
}

// delegationClient is the customer's own client or, failing that, the managing tenant's.
func delegationClient(site Site) (*azure.Client, error) {
	if customer, ok := site.Azure.AsCustomer(site.Tenant); ok {
		return customer, nil
	}
	return site.Azure.For(site.Tenant)
}

func inForce(assignment json.RawMessage) bool {
	delegation, err := azure.ParseDelegation(assignment)
	return err == nil && delegation.InForce()
}

// stillDelegated keeps a delegation that has been removed meanwhile from being onboarded again.
func stillDelegated(ctx context.Context, site Site, step *governance.Step) (bool, error) {
	arm, err := delegationClient(site)
	if err != nil {
		return false, err
	}
	have, err := arm.Get(ctx, azure.Ref{Type: step.Resource, ID: step.ID().String()})
	return have != nil && inForce(have), err
}

// delegationWorks waits until the managing tenant's token has the roles that the
// delegation gives it, and sees the delegation as it is now. A token does not
// tell its groups, so one that does not name Tenantry is held only to the second, where it can be seen at all.
func delegationWorks(ctx context.Context, site Site, step *governance.Step) error {
	wanted := offerIn(step.Body)
	if manager, _ := site.Azure.ManagingTenant(site.Tenant); !site.Tenant.Lighthouse() || manager != wanted.ManagedBy {
		return nil
	}
	if step.Goal == governance.Ran {
		if stands, err := stillDelegated(ctx, site, step); !stands {
			return err
		}
	}
	arm, err := site.Azure.For(site.Tenant)
	if err != nil {
		return err
	}
	principal, err := arm.Principal(ctx)
	if err != nil {
		return err
	}
	named, _ := byPrincipal([]azure.Delegation{wanted.at(step.Scope)}, step.Scope, wanted.ManagedBy, principal)
	mustSee := false
	if len(named) > 0 {
		permissions, err := arm.Permissions(ctx, step.Scope)
		if err != nil {
			return err
		}
		for _, granted := range named {
			if has, err := honoured(ctx, arm, permissions, granted); err != nil {
				return err
			} else if !has {
				return &azure.Error{Cause: azure.Replication, Message: fmt.Sprintf("Azure does not give Tenantry the delegated role %s yet.", granted.RoleDefinitionID)}
			}
		}
		mustSee = permissions.Allows(string(armid.RegistrationAssignment) + "/read")
	}

	delegations, err := arm.Delegations(ctx, step.Scope, 0)
	if ShutOut(err) && !mustSee {
		return nil
	}
	if err != nil || slices.ContainsFunc(delegations, func(d azure.Delegation) bool {
		return d.Scope.Equal(step.Scope) && strings.EqualFold(strings.TrimSpace(d.Name), wanted.Name) &&
			string(normalOffer(offerOf(&d).body())) == string(normalOffer(wanted.body()))
	}) {
		return err
	}
	return &azure.Error{Cause: azure.Replication, Message: "The managing tenant does not see the delegation as it is now, yet."}
}
