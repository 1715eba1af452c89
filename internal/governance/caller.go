package governance

import (
	"cmp"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
)

// Principal is an object in an Entra tenant. One person has another object id
// in each tenant, so the two only mean something together.
type Principal struct {
	TenantID uuid.UUID `json:"tenantId,omitzero"`
	ObjectID uuid.UUID `json:"objectId,omitzero"`
}

// Caller is what a token said. It is stored with each request, so that the
// rules can judge it again with no live token.
type Caller struct {
	Principal
	Name   string      `json:"name,omitzero"`
	Roles  []string    `json:"roles,omitempty"`
	Groups []uuid.UUID `json:"groups,omitempty"`
	// GroupsKnown is false when the token had no groups claim, or too many groups to list.
	GroupsKnown bool `json:"groupsKnown,omitzero"`
	// System names the part of Tenantry that acts by itself. Rules never judge it.
	System string `json:"system,omitzero"`
}

// The parts of Tenantry that act by themselves.
var (
	Expiry   = Caller{System: "expiry"}
	Recovery = Caller{System: "recovery"}
)

// Actor is the caller as the API shows it.
func (c Caller) Actor() api.Actor {
	return api.Actor{TenantID: c.TenantID, ObjectID: c.ObjectID, Name: c.Name, System: c.System}
}

// ActingFor returns the user for whom the caller acts, or else the caller.
func (c Caller) ActingFor(user *api.OnBehalfOf) Principal {
	if user == nil {
		return c.Principal
	}
	return Principal{cmp.Or(user.TenantID, c.TenantID), user.ObjectID}
}
