package kinds

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// longestActivation is also what Azure assumes if none is given.
const longestActivation = "PT8H"

// offer is the properties of a registration definition.
type offer struct {
	Name           string                      `json:"registrationDefinitionName"`
	Description    string                      `json:"description,omitzero"`
	ManagedBy      uuid.UUID                   `json:"managedByTenantId"`
	Authorizations []api.Authorization         `json:"authorizations"`
	Eligible       []api.EligibleAuthorization `json:"eligibleAuthorizations,omitempty"`
}

// registration is the properties of a registration assignment. ARM shows the
// definition and does not take it, but with it one comparison covers the whole delegation.
type registration struct {
	DefinitionID string          `json:"registrationDefinitionId"`
	Definition   envelope[offer] `json:"registrationDefinition,omitzero"`
}

func offerOf(d *azure.Delegation) offer {
	return offer{d.Name, d.Description, d.ManagedBy, d.Authorizations, d.Eligible}
}

// offerIn returns the offer in a registration assignment, or in the body of one.
func offerIn(assignment json.RawMessage) offer {
	return open[registration](assignment).Properties.Definition.Properties
}

// DelegationSpec returns a delegation in the shape of a request.
func DelegationSpec(d *azure.Delegation) api.Delegation { return offerOf(d).spec(d.Scope) }

func (o offer) spec(scope armid.Scope) api.Delegation {
	return api.Delegation{
		Scope: scope.String(), Name: o.Name, Description: o.Description, ManagedByTenantID: o.ManagedBy,
		Authorizations: o.Authorizations, EligibleAuthorizations: o.Eligible,
	}
}

func (o offer) body() json.RawMessage { return encode(envelope[offer]{Properties: o}) }

// at is the delegation that the offer would be at a scope.
func (o offer) at(scope armid.Scope) azure.Delegation {
	return azure.Delegation{Scope: scope, Name: o.Name, ManagedBy: o.ManagedBy, Authorizations: o.Authorizations}
}

// object says whom the offer gives what, for the rules.
func (o offer) object() governance.Object {
	object := governance.Object{Kind: api.KindDelegation, Privilege: delegating, MaybeGroup: true}
	seen := map[uuid.UUID]bool{}
	note := func(principal uuid.UUID, roles ...string) {
		if !slices.Contains(object.Principals, principal) {
			object.Principals = append(object.Principals, principal)
		}
		for _, text := range roles {
			if role, _, err := armid.ParseRole(text); err == nil && !seen[role] {
				seen[role], object.Roles = true, append(object.Roles, role)
			}
		}
	}
	for _, entry := range o.Authorizations {
		note(entry.PrincipalID, append([]string{entry.RoleDefinitionID}, entry.DelegatedRoleDefinitionIds...)...)
	}
	for _, entry := range o.Eligible {
		note(entry.PrincipalID, entry.RoleDefinitionID)
	}
	return object
}

// authorized is one role that a principal has, may activate, or may grant.
type authorized struct {
	principal uuid.UUID
	role, how string
}

func (o offer) authorized() (all []authorized) {
	for _, entry := range o.Authorizations {
		all = append(all, authorized{entry.PrincipalID, strings.ToLower(entry.RoleDefinitionID), "has"})
		for _, role := range entry.DelegatedRoleDefinitionIds {
			all = append(all, authorized{entry.PrincipalID, strings.ToLower(role), "may grant"})
		}
	}
	for _, entry := range o.Eligible {
		all = append(all, authorized{entry.PrincipalID, strings.ToLower(entry.RoleDefinitionID), string(encode(normalPolicy(entry.JustInTimeAccessPolicy)))})
	}
	return all
}

// within reports whether the offer gives nothing that another does not.
func (o offer) within(other offer) bool {
	given := other.authorized()
	return !slices.ContainsFunc(o.authorized(), func(entry authorized) bool { return !slices.Contains(given, entry) })
}

// droppedFromOffer returns the principals and roles that an offer has and the one wanted has not, or nil.
func droppedFromOffer(want, have json.RawMessage) *governance.Loss {
	kept, standing := open[offer](want).Properties.authorized(), open[offer](have).Properties
	var dropped offer
	for _, entry := range standing.authorized() {
		if !slices.Contains(kept, entry) {
			dropped.Authorizations = append(dropped.Authorizations, api.Authorization{PrincipalID: entry.principal, RoleDefinitionID: entry.role})
		}
	}
	if len(dropped.Authorizations) == 0 {
		return nil
	}
	lost := dropped.object()
	summary := fmt.Sprintf("%d of the roles in the offer %q", len(dropped.Authorizations), standing.Name)
	return &governance.Loss{Summary: summary, Roles: lost.Roles, Principals: lost.Principals}
}

// assignedAs is the registration assignment of the offer.
func (o offer) assignedAs(id armid.ID, definitionID string) governance.Object {
	object := o.object()
	object.Resource, object.Scope, object.Name = id.Type, id.Scope, id.Name
	object.Body = encode(envelope[registration]{Properties: registration{definitionID, envelope[offer]{Properties: o}}})
	object.Summary = fmt.Sprintf("Delegation %q to tenant %s", o.Name, o.ManagedBy)
	return object
}

// shares reports whether both offers give some principal the same role.
func (o offer) shares(other offer) bool {
	return o.ManagedBy == other.ManagedBy && slices.ContainsFunc(o.Authorizations, func(a api.Authorization) bool {
		return slices.ContainsFunc(other.Authorizations, func(b api.Authorization) bool {
			return a.PrincipalID == b.PrincipalID && strings.EqualFold(a.RoleDefinitionID, b.RoleDefinitionID)
		})
	})
}

// labels are the display names that the offer gives its principals. They are no part of what it grants.
func (o offer) labels() map[string]bool {
	labels := map[string]bool{}
	note := func(principal uuid.UUID, name string) {
		if name != "" {
			labels[principal.String()+name] = true
		}
	}
	for _, entry := range o.Authorizations {
		note(entry.PrincipalID, entry.PrincipalIDDisplayName)
	}
	for _, entry := range o.Eligible {
		note(entry.PrincipalID, entry.PrincipalIDDisplayName)
		if policy := entry.JustInTimeAccessPolicy; policy != nil {
			for _, approver := range policy.ManagedByTenantApprovers {
				note(approver.PrincipalID, approver.PrincipalIDDisplayName)
			}
		}
	}
	return labels
}

var offerFields = []field{
	{name: "registrationDefinitionName", cosmetic: true},
	{name: "description", cosmetic: true},
	{name: "managedByTenantId", normal: caseless, immutable: true},
	{name: "authorizations", normal: unordered(normalAuthorization), set: true},
	{name: "eligibleAuthorizations", normal: unordered(normalEligible), set: true},
}

// normalOffer is what a definition grants.
func normalOffer(definition json.RawMessage) json.RawMessage {
	flat, normal := flatten(definition), members{}
	for i := range offerFields {
		if f := &offerFields[i]; !f.cosmetic && f.value(flat) != nil {
			normal[f.name] = f.value(flat)
		}
	}
	return encode(normal)
}

func normalAuthorization(value json.RawMessage) json.RawMessage {
	var entry api.Authorization
	if json.Unmarshal(caseless(value), &entry) != nil {
		return value
	}
	slices.Sort(entry.DelegatedRoleDefinitionIds)
	entry.PrincipalIDDisplayName, entry.DelegatedRoleDefinitionIds = "", slices.Compact(entry.DelegatedRoleDefinitionIds)
	if len(entry.DelegatedRoleDefinitionIds) == 0 {
		entry.DelegatedRoleDefinitionIds = nil
	}
	return encode(entry)
}

func normalEligible(value json.RawMessage) json.RawMessage {
	var entry api.EligibleAuthorization
	if json.Unmarshal(value, &entry) != nil {
		return value
	}
	return encode(api.EligibleAuthorization{
		PrincipalID: entry.PrincipalID, RoleDefinitionID: strings.ToLower(entry.RoleDefinitionID), JustInTimeAccessPolicy: normalPolicy(entry.JustInTimeAccessPolicy),
	})
}

func normalPolicy(given *api.JustInTimeAccessPolicy) *api.JustInTimeAccessPolicy {
	if given == nil {
		return nil
	}
	normal := &api.JustInTimeAccessPolicy{MultiFactorAuthProvider: given.MultiFactorAuthProvider, MaximumActivationDuration: given.MaximumActivationDuration}
	if longest, err := ParseDuration(cmp.Or(given.MaximumActivationDuration, longestActivation)); err == nil {
		normal.MaximumActivationDuration = fmt.Sprintf("PT%gM", longest.Minutes())
	}
	for _, approver := range given.ManagedByTenantApprovers {
		normal.ManagedByTenantApprovers = append(normal.ManagedByTenantApprovers, api.EligibleApprover{PrincipalID: approver.PrincipalID})
	}
	slices.SortFunc(normal.ManagedByTenantApprovers, func(a, b api.EligibleApprover) int { return bytes.Compare(a.PrincipalID[:], b.PrincipalID[:]) })
	return normal
}
