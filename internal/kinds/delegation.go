package kinds

import (
	"cmp"
	"context"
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

const delegating = "it delegates access to another tenant"

func delegationKey(scope armid.Scope) string { return "delegation|" + scope.Container().Key() }

// delegationID is where Tenantry puts a delegation. Its scope and its offer's name make it one thing, as they do in Azure.
func (p *Planner) delegationID(scope armid.Scope, name string) armid.ID {
	return armid.ID{Scope: scope, Type: armid.RegistrationAssignment, Name: p.derivedName("delegation", scope.Key(), strings.ToLower(name))}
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
	arm, witness := p.delegator()
	_, err := arm.Home(p.ctx, scope)
	// Until the customer has acted, the managing tenant cannot tell whose a subscription is.
	unseen := witness && ShutOut(err)
	if !unseen && !p.answered("/scope", err) {
		return
	}
	wanted.Authorizations = p.authorizations(in.Authorizations)
	wanted.Eligible = p.eligibleAuthorizations(in.EligibleAuthorizations)
	if witness && p.plan.Term.Timed() && !slices.ContainsFunc(wanted.Authorizations, EndsDelegations) {
		p.fault("/authorizations", "DeleteRoleRequired",
			"This tenant has no customerCredential, so Tenantry can end a delegation on time only if that gives it the role %s. Add that role, or leave out the expiry.", governance.RegistrationDeleteRole)
	}
	if !p.ok() {
		return
	}

	var needs []int
	if p.plan.AwaitsCustomer = unseen; !unseen {
		p.weighStanding(scope, wanted)
	}
	if !witness {
		needs = p.registered(api.KindDelegation, scope, armid.RegistrationDefinition)
	} else if p.plan.AwaitsCustomer {
		p.warnOfBlindness(scope, wanted)
	}
	id := p.delegationID(scope, wanted.Name)
	definition := wanted.object()
	definition.Resource, definition.Scope, definition.Name = armid.RegistrationDefinition, scope.Container(), p.derivedName("offer", id.Name)
	definition.Body, definition.Auxiliary = wanted.body(), true
	definition.Summary = fmt.Sprintf("Offer %q of tenant %s", wanted.Name, wanted.ManagedBy)
	assignment := wanted.assignedAs(id, definition.ID().String())
	assignment.Spec = encode(wanted.spec(scope))
	definition.Spec = assignment.Spec // it says where the offer is assigned
	first := p.add(governance.Step{Object: definition, Holder: p.assignmentID(id), Prerequisite: true, Needs: needs})
	p.target(p.add(governance.Step{Object: assignment, Needs: []int{first}}))
}

// delegator returns the client for the tenant's delegations, and whether it can only look on.
func (p *planning) delegator() (arm *azure.Client, witness bool) {
	if customer, ok := p.Azure.AsCustomer(p.Tenant); ok {
		return customer, false
	}
	return p.arm, true
}

// weighStanding compares the offer with the one of its name that Azure has, and so decides whether the customer must act.
func (p *planning) weighStanding(scope armid.Scope, wanted offer) {
	arm, witness := p.delegator()
	all, err := delegationsAround(p.ctx, arm, scope)
	if !ShutOut(err) && !p.answered("/scope", err) {
		return
	}
	standing := all.find(p.delegationID(scope, wanted.Name), wanted.Name)
	if standing == nil {
		p.plan.AwaitsCustomer = witness
		return
	}
	ours, err := p.Owns(p.ctx, p.Tenant, &standing.Delegation)
	if !p.answered("", err) {
		return
	}
	differences := registrationDefinitions.Diff(wanted.body(), standing.definition())
	switch sharer := all.sharing(standing.DefinitionID, standing.ID); {
	case !ours && !p.plan.Adopt:
		if registrationDefinitions.Substantial(differences) {
			p.warn("Someone else made a delegation %q here, and it differs, so this request will fail. Ask with adopt to take it over, or use another name.", standing.Name)
		}
	case standing.ManagedBy != wanted.ManagedBy:
		p.fail(governance.Refuse(governance.Conflict, p.root+"/managedByTenantId", "Immutable",
			"The delegation %q is to the tenant %s, and Azure cannot change that. Use another name, or remove it first.", standing.Name, standing.ManagedBy))
	case len(differences) > 0 && sharer != nil:
		p.fault("/name", "OfferShared", "The offer %q is also assigned at %s, where access would change too. Use another name.", standing.Name, sharer.Scope)
	default:
		p.plan.AwaitsCustomer = witness && (len(differences) > 0 || !standing.InForce())
	}
}

// warnOfBlindness says so if the delegation itself would not let Tenantry see that it has been deployed.
func (p *planning) warnOfBlindness(scope armid.Scope, wanted offer) {
	principal, err := p.arm.Principal(p.ctx)
	if !p.answered("", err) {
		return
	}
	manager, _ := p.Azure.ManagingTenant(p.Tenant)
	named, _ := byPrincipal([]azure.Delegation{wanted.at(scope)}, scope, manager, principal)
	if !slices.ContainsFunc(named, p.allowing("", string(armid.RegistrationAssignment)+"/read")) {
		p.warn("This gives Tenantry's principal %s no role that reads delegations. Unless a group or another delegation does, Tenantry cannot see it deployed, and the request lapses.", principal)
	}
}

// Owns reports whether Tenantry made or has adopted a delegation that Azure shows.
func (p *Planner) Owns(ctx context.Context, tenant *governance.Tenant, d *azure.Delegation) (bool, error) {
	id := p.delegationID(d.Scope, d.Name)
	if strings.EqualFold(d.ID, id.String()) {
		return true, nil
	}
	held, err := p.Held(ctx, governance.AssignmentIDFor(tenant.ID, id.Key()))
	return held.Live() && held.Ours() && strings.EqualFold(held.AzureID, d.ID), err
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
func (p *planning) authorizations(given []api.Authorization) []api.Authorization {
	checked := slices.Clone(given)
	for i := range checked {
		field, entry := governance.Pointer("/authorizations", i), &checked[i]
		p.realPrincipal(field, entry.PrincipalID)
		entry.RoleDefinitionID = p.delegableRole(field+"/roleDefinitionId", entry.RoleDefinitionID, true)
		field += "/delegatedRoleDefinitionIds"
		switch administrator, limited := sameRole(entry.RoleDefinitionID, governance.UserAccessAdministrator), len(entry.DelegatedRoleDefinitionIds) > 0; {
		case administrator && !limited:
			p.fault(field, "DelegatedRolesRequired", "User Access Administrator can be delegated only with the roles that it may grant. List them.")
		case !administrator && limited:
			p.fault(field, "DelegatedRolesUnused", "Only User Access Administrator takes delegated roles. Move them to an authorization of that role.")
		}
		entry.DelegatedRoleDefinitionIds = slices.Clone(entry.DelegatedRoleDefinitionIds)
		for j, role := range entry.DelegatedRoleDefinitionIds {
			entry.DelegatedRoleDefinitionIds[j] = p.delegableRole(governance.Pointer(field, j), role, false)
		}
	}
	return checked
}

func (p *planning) eligibleAuthorizations(given []api.EligibleAuthorization) []api.EligibleAuthorization {
	checked := slices.Clone(given)
	policies := map[string]string{}
	for i := range checked {
		field, entry := governance.Pointer("/eligibleAuthorizations", i), &checked[i]
		p.realPrincipal(field, entry.PrincipalID)
		if own, err := p.Azure.IsOwnPrincipal(p.ctx, p.Tenant, entry.PrincipalID); p.answered(field+"/principalId", err) && own {
			p.fault(field+"/principalId", "InvalidPrincipal", "This is Tenantry's service principal, and only users and groups can be eligible. Give it a permanent authorization.")
		}
		entry.RoleDefinitionID = p.delegableRole(field+"/roleDefinitionId", entry.RoleDefinitionID, false)
		field += "/justInTimeAccessPolicy"
		if entry.JustInTimeAccessPolicy != nil {
			policy := *entry.JustInTimeAccessPolicy
			policy.MaximumActivationDuration = cmp.Or(strings.ToUpper(strings.TrimSpace(policy.MaximumActivationDuration)), longestActivation)
			if longest, err := ParseDuration(policy.MaximumActivationDuration); err != nil || longest < 30*time.Minute || longest > 8*time.Hour {
				p.fault(field+"/maximumActivationDuration", "InvalidDuration", "Give an ISO 8601 duration from PT30M to PT8H.")
			}
			for j, approver := range policy.ManagedByTenantApprovers {
				p.realPrincipal(governance.Pointer(field+"/managedByTenantApprovers", j), approver.PrincipalID)
			}
			entry.JustInTimeAccessPolicy = &policy
		}
		policy := string(encode(normalPolicy(entry.JustInTimeAccessPolicy)))
		if other, repeated := policies[entry.RoleDefinitionID]; repeated && other != policy {
			p.fault(field, "PoliciesDiffer", "Azure needs every eligible authorization of one role to have the same policy.")
		}
		policies[entry.RoleDefinitionID] = policy
	}
	return checked
}

func (p *planning) realPrincipal(field string, principal uuid.UUID) {
	if principal == uuid.Nil {
		p.fault(field+"/principalId", "InvalidPrincipal", "The all-zero GUID is a placeholder. Give the principal's object id.")
	}
}

// delegableRole checks a role by its definition of today, since built-in roles change, and returns its GUID.
func (p *planning) delegableRole(field, text string, administratorAllowed bool) string {
	id, _, err := armid.ParseRole(text)
	if err != nil {
		p.fault(field, "InvalidId", "This is not a role's GUID or id: %v.", err)
		return text
	}
	role, err := p.arm.BuiltInRole(p.ctx, id)
	switch {
	case !p.answered(field, err) || (administratorAllowed && id == governance.UserAccessAdministrator):
	case role == nil:
		p.fault(field, "RoleNotDelegable", "%s is not a built-in role, and Lighthouse delegates no others.", id)
	case role.Undelegable() != "":
		p.fault(field, "RoleNotDelegable", "The role %s (%s) cannot be delegated here: %s.", strings.TrimSpace(role.Name), id, role.Undelegable())
	}
	return id.String()
}
