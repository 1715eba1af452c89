package azuresim

import (
	"cmp"
	"strings"

	"github.com/google/uuid"
)

// identity is a resource's managed identity.
type identity struct {
	Type        string                  `json:"type"`
	PrincipalID string                  `json:"principalId,omitempty"`
	TenantID    string                  `json:"tenantId,omitempty"`
	Users       map[string]userIdentity `json:"userAssignedIdentities,omitempty"`
}

type userIdentity struct {
	PrincipalID string `json:"principalId"`
	ClientID    string `json:"clientId"`
}

// identityHolder is a resource with a system identity, or a user-assigned identity.
type identityHolder struct {
	Identity   identity
	Properties userIdentity
}

// principalOf returns the principal of the identity that a resource itself carries, or "".
func principalOf(o *object) string {
	holder := decodeLeniently[identityHolder](o.raw)
	if o.is(typeUserIdentity) {
		return strings.ToLower(holder.Properties.PrincipalID)
	}
	return strings.ToLower(holder.Identity.PrincipalID)
}

// principal is the one that a policy assignment acts as, or "".
func (i identity) principal() string {
	for _, user := range i.Users {
		return strings.ToLower(user.PrincipalID)
	}
	return strings.ToLower(i.PrincipalID)
}

func (i identity) wanted() bool { return i.Type != "" && !strings.EqualFold(i.Type, "None") }

// completeIdentity fills in an identity's principal. A system one lasts as long as it is asked for.
func (c *call) completeIdentity(sent, old identity) (identity, *reply) {
	switch {
	case !sent.wanted():
		return identity{Type: sent.Type}, nil
	case strings.EqualFold(sent.Type, "SystemAssigned") && len(sent.Users) == 0:
		principalID := cmp.Or(old.PrincipalID, uuid.NewString())
		if _, exists := c.world.principals[principalID]; !exists {
			c.world.principals[principalID] = principal{c.at.tenant.id, servicePrincipal, c.world.now.Add(c.world.timing.lag)}
		}
		return identity{Type: "SystemAssigned", PrincipalID: principalID, TenantID: c.at.tenant.id}, nil
	case strings.EqualFold(sent.Type, "UserAssigned") && len(sent.Users) == 1:
		id := sortedNames(sent.Users)[0]
		if refusal := c.requireLinked(typeUserIdentity+"/assign/action", parsePath(id)); refusal != nil {
			return sent, refusal
		}
		o := c.world.find(c.at.tenant, id)
		if o == nil || !o.is(typeUserIdentity) {
			return sent, invalid("FailedIdentityOperation", "The user-assigned identity '%s' is not found in this tenant.", id)
		}
		return identity{Type: "UserAssigned", Users: map[string]userIdentity{id: view[identityHolder](o).Properties}}, nil
	}
	return sent, invalid("InvalidIdentityType", "An identity is SystemAssigned, None, or UserAssigned with exactly one id.")
}
