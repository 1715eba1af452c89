package kinds

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// offer is the properties of a registration definition.
type offer struct {
	Name           string                      `json:"registrationDefinitionName"`
	Description    string                      `json:"description,omitzero"`
	ManagedBy      uuid.UUID                   `json:"managedByTenantId"`
	Authorizations []api.Authorization         `json:"authorizations"`
	Eligible       []api.EligibleAuthorization `json:"eligibleAuthorizations,omitempty"`
}

// registration is the properties of a registration assignment.
type registration struct {
	DefinitionID string `json:"registrationDefinitionId"`
}

func delegationKey(scope string) string {
	parsed, _ := armid.ParseScope(scope) // a bad scope is refused when its request is planned
	return "delegation|" + parsed.Container().Key()
}

func planDelegation(p *planning) {
	in := p.Input.Delegation
	scope := p.scope("/scope", in.Scope)
	if level := scope.Level(); !scope.IsZero() && level != armid.Subscription && level != armid.ResourceGroup {
		p.fault("/scope", "InvalidScope", "Lighthouse delegates a subscription or a resource group, and nothing else.")
	}
	wanted := offer{Name: strings.TrimSpace(in.Name), Description: in.Description, ManagedBy: p.manager(in.ManagedByTenantID)}
	if wanted.Name == "" {
		p.fault("/name", "InvalidName", "The name is blank. Give the offer a name that the customer will know.")
	}
	if !p.ok() {
		return
	}
	customer, ok := p.Azure.AsCustomer(p.Tenant)
	if !ok {
		p.fault("", "CustomerCredentialRequired", "Only the customer can write a delegation, and this tenant has no customerCredential.")
		return
	}
	if _, err := customer.Home(p.ctx, scope); !p.answered("/scope", err) {
		return
	}
	object := governance.Object{Kind: api.KindDelegation, Privilege: "it delegates access to another tenant", MaybeGroup: true}
	wanted.Authorizations = p.authorizations(in.Authorizations, &object)
	wanted.Eligible = p.eligibleAuthorizations(in.EligibleAuthorizations, &object)
	if !p.ok() {
		return
	}

	identity := scope.Key() + "|" + strings.ToLower(wanted.Name)
	definition, assignment := object, object
	definition.Resource, definition.Scope, definition.Name = armid.RegistrationDefinition, scope.Container(), p.derivedName("offer", identity)
	definition.Body, definition.Auxiliary = encode(envelope[offer]{Properties: wanted}), true
	definition.Summary = fmt.Sprintf("Offer %q of tenant %s", wanted.Name, wanted.ManagedBy)
	assignment.Resource, assignment.Scope, assignment.Name = armid.RegistrationAssignment, scope, p.derivedName("delegation", identity)
	assignment.Body = encode(envelope[registration]{Properties: registration{definition.ID().String()}})
	assignment.Summary = fmt.Sprintf("Delegation %q to tenant %s", wanted.Name, wanted.ManagedBy)
	assignment.Spec = encode(api.Delegation{
		Scope: scope.String(), Name: wanted.Name, Description: wanted.Description, ManagedByTenantID: wanted.ManagedBy,
		Authorizations: wanted.Authorizations, EligibleAuthorizations: wanted.Eligible,
	})
	first := p.add(governance.Step{Object: definition, Holder: p.assignmentID(assignment.ID()), Prerequisite: true})
	p.target(p.add(governance.Step{Object: assignment, Needs: []int{first}}))
}

// manager returns the tenant to which access is delegated.
func (p *planning) manager(given uuid.UUID) uuid.UUID {
	const field = "/managedByTenantId"
	managing, _ := p.Azure.ManagingTenant(p.Tenant)
	manager := cmp.Or(given, managing)
	switch {
	case manager == uuid.Nil:
		p.fault(field, "ManagingTenantRequired", "The configuration marks no credential as managing, so name the managing tenant.")
	case manager == p.Tenant.ID:
		p.fault(field, "InvalidManagingTenant", "A tenant cannot delegate to itself. Use a role assignment there.")
	case manager != managing && !p.Azure.MayManage(manager):
		p.fault(field, "InvalidManagingTenant", "The tenant %s is not among the configuration's managingTenants.", manager)
	}
	return manager
}

// authorizations checks the permanent roles, and returns them with the bare GUIDs that ARM wants.
func (p *planning) authorizations(given []api.Authorization, object *governance.Object) []api.Authorization {
	checked := slices.Clone(given)
	for i := range checked {
		field, entry := governance.Pointer("/authorizations", i), &checked[i]
		p.delegate(field, entry.PrincipalID, object)
		entry.RoleDefinitionID = p.delegableRole(field+"/roleDefinitionId", entry.RoleDefinitionID, true, object)
		field += "/delegatedRoleDefinitionIds"
		switch administrator, limited := sameRole(entry.RoleDefinitionID, azure.UserAccessAdministrator), len(entry.DelegatedRoleDefinitionIds) > 0; {
		case administrator && !limited:
			p.fault(field, "DelegatedRolesRequired", "User Access Administrator can be delegated only with the roles that it may grant. List them.")
		case !administrator && limited:
			p.fault(field, "DelegatedRolesUnused", "Only User Access Administrator takes delegated roles. Move them to an authorization of that role.")
		}
		entry.DelegatedRoleDefinitionIds = slices.Clone(entry.DelegatedRoleDefinitionIds)
		for j, role := range entry.DelegatedRoleDefinitionIds {
			entry.DelegatedRoleDefinitionIds[j] = p.delegableRole(governance.Pointer(field, j), role, false, object)
		}
	}
	return checked
}

func (p *planning) eligibleAuthorizations(given []api.EligibleAuthorization, object *governance.Object) []api.EligibleAuthorization {
	checked := slices.Clone(given)
	policies := map[string]string{}
	for i := range checked {
		field, entry := governance.Pointer("/eligibleAuthorizations", i), &checked[i]
		p.delegate(field, entry.PrincipalID, object)
		entry.RoleDefinitionID = p.delegableRole(field+"/roleDefinitionId", entry.RoleDefinitionID, false, object)
		field += "/justInTimeAccessPolicy"
		if entry.JustInTimeAccessPolicy != nil {
			policy := *entry.JustInTimeAccessPolicy
			policy.MaximumActivationDuration = cmp.Or(strings.ToUpper(strings.TrimSpace(policy.MaximumActivationDuration)), "PT8H")
			if longest, err := parseDuration(policy.MaximumActivationDuration); err != nil || longest < 30*time.Minute || longest > 8*time.Hour {
				p.fault(field+"/maximumActivationDuration", "InvalidDuration", "Give an ISO 8601 duration from PT30M to PT8H.")
			}
			for j, approver := range policy.ManagedByTenantApprovers {
				p.realPrincipal(governance.Pointer(field+"/managedByTenantApprovers", j), approver.PrincipalID)
			}
			entry.JustInTimeAccessPolicy = &policy
		}
		policy := string(encode(entry.JustInTimeAccessPolicy))
		if other, repeated := policies[entry.RoleDefinitionID]; repeated && other != policy {
			p.fault(field, "PoliciesDiffer", "Azure needs every eligible authorization of one role to have the same policy.")
		}
		policies[entry.RoleDefinitionID] = policy
	}
	return checked
}

// delegate notes who benefits, for the rules.
func (p *planning) delegate(field string, principal uuid.UUID, object *governance.Object) {
	p.realPrincipal(field, principal)
	if !slices.Contains(object.Principals, principal) {
		object.Principals = append(object.Principals, principal)
	}
}

func (p *planning) realPrincipal(field string, principal uuid.UUID) {
	if principal == uuid.Nil {
		p.fault(field+"/principalId", "InvalidPrincipal", "The all-zero GUID is a placeholder. Give the principal's object id.")
	}
}

// delegableRole checks a role by its definition of today, since built-in roles change, and returns its GUID.
func (p *planning) delegableRole(field, text string, administratorAllowed bool, object *governance.Object) string {
	id, _, err := armid.ParseRole(text)
	if err != nil {
		p.fault(field, "InvalidId", "This is not a role's GUID or id: %v.", err)
		return text
	}
	if !slices.Contains(object.Roles, id) {
		object.Roles = append(object.Roles, id)
	}
	role, err := p.arm.BuiltInRole(p.ctx, id)
	switch {
	case !p.answered(field, err) || (administratorAllowed && id == azure.UserAccessAdministrator):
	case role == nil:
		p.fault(field, "RoleNotDelegable", "%s is not a built-in role, and Lighthouse delegates no others.", id)
	case role.Undelegable() != "":
		p.fault(field, "RoleNotDelegable", "The role %s (%s) cannot be delegated here: %s.", strings.TrimSpace(role.Name), id, role.Undelegable())
	}
	return id.String()
}

var delegationResources = []*Resource{
	resourceProviders,
	{
		Type: armid.RegistrationDefinition,
		fields: []field{
			{name: "registrationDefinitionName"},
			{name: "description"},
			{name: "managedByTenantId", normal: caseless, immutable: true},
			{name: "authorizations", normal: unordered(normalAuthorization)},
			{name: "eligibleAuthorizations", normal: unordered(as[api.EligibleAuthorization])},
		},
		Client: delegationClient,
	},
	{
		Type:   armid.RegistrationAssignment,
		fields: []field{{name: "registrationDefinitionId", normal: caseless, immutable: true}},
		Client: delegationClient,
		Ready:  delegationWorks,
	},
}

func normalAuthorization(value json.RawMessage) json.RawMessage {
	var entry api.Authorization
	if json.Unmarshal(value, &entry) != nil {
		return value
	}
	entry.RoleDefinitionID = strings.ToLower(entry.RoleDefinitionID)
	for i, role := range entry.DelegatedRoleDefinitionIds {
		entry.DelegatedRoleDefinitionIds[i] = strings.ToLower(role)
	}
	slices.Sort(entry.DelegatedRoleDefinitionIds)
	return encode(entry)
}

func delegationClient(site Site, _ *governance.Step) (*azure.Client, error) {
	if customer, ok := site.Azure.AsCustomer(site.Tenant); ok {
		return customer, nil
	}
	return nil, governance.Refuse(governance.Conflict, "", "CustomerCredentialRequired", "This tenant no longer has a customerCredential.")
}

// delegationWorks waits until the managing tenant's token sees the delegation.
// One that gives Tenantry's own principal nothing cannot be tried, and is taken on ARM's word.
func delegationWorks(ctx context.Context, site Site, step *governance.Step, _ api.Outputs) error {
	if !site.Tenant.Lighthouse() {
		return nil
	}
	arm, err := site.Azure.For(site.Tenant)
	if err != nil {
		return err
	}
	principal, err := arm.Principal(ctx)
	if err != nil || !slices.Contains(step.Principals, principal) {
		return err
	}
	delegations, err := arm.Delegations(ctx, step.Scope, 0)
	if err != nil || slices.ContainsFunc(delegations, func(d azure.Delegation) bool { return strings.EqualFold(d.ID, step.ID().String()) }) {
		return err
	}
	return &azure.Error{Cause: azure.Replication, Message: "The managing tenant does not see the delegation yet."}
}
