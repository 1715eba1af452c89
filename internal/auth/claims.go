package auth

import (
	"cmp"
	"encoding/json"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

// Claims is what an Entra access token or id token says about its holder.
type Claims struct {
	TenantID uuid.UUID `json:"tid"`
	ObjectID uuid.UUID `json:"oid"`
	Name     string    `json:"name"`
	Username string    `json:"preferred_username"`
	Roles    []string  `json:"roles"`
	Groups   []string  `json:"groups"`
	// HasGroups and Elsewhere are Entra's two ways to say that the groups did not fit.
	// HasGroups counts by being there, so its type does not matter.
	HasGroups json.RawMessage   `json:"hasgroups"`
	Elsewhere map[string]string `json:"_claim_names"`
}

// Caller returns the holder of a token, which must have been verified.
func (c Claims) Caller() (governance.Caller, error) {
	if c.TenantID == uuid.Nil || c.ObjectID == uuid.Nil {
		return governance.Caller{}, badToken("it lacks the claim tid or oid")
	}
	_, overage := c.Elsewhere["groups"]
	caller := governance.Caller{
		Principal:   governance.Principal{TenantID: c.TenantID, ObjectID: c.ObjectID},
		Name:        cmp.Or(c.Name, c.Username),
		Roles:       c.Roles,
		GroupsKnown: c.Groups != nil && !overage && c.HasGroups == nil,
	}
	for _, group := range c.Groups {
		// A registration may ask for names in place of ids, and a name could stand for any group.
		if id, err := armid.ParseGUID(group); err != nil {
			caller.GroupsKnown = false
		} else {
			caller.Groups = append(caller.Groups, id)
		}
	}
	return caller, nil
}

func badToken(reason string) error {
	return governance.Refuse(governance.Unauthenticated, "", "InvalidToken", "The token is refused: %s.", reason)
}
