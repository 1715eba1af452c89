package azure

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
)

// Delegation is a registration assignment together with its definition.
type Delegation struct {
	ID                                     string
	Scope                                  armid.Scope
	DefinitionID, Name, Description, State string
	ManagedBy, ManageeTenant               uuid.UUID
	Authorizations                         []api.Authorization
	Eligible                               []api.EligibleAuthorization
}

// InForce reports whether ARM has finished making the delegation, and has not begun to remove it.
func (d *Delegation) InForce() bool { return d.State == "" || strings.EqualFold(d.State, "Succeeded") }

// ParseDelegation reads a registration assignment. Unless its definition is
// expanded, only ID, Scope, DefinitionID and State are set.
func ParseDelegation(object json.RawMessage) (Delegation, error) {
	var assignment struct {
		ID         string
		Properties struct {
			RegistrationDefinitionID, ProvisioningState string
			RegistrationDefinition                      struct {
				Properties struct {
					RegistrationDefinitionName, Description string
					ManagedByTenantID, ManageeTenantID      uuid.UUID
					Authorizations                          []api.Authorization
					EligibleAuthorizations                  []api.EligibleAuthorization
				}
			}
		}
	}
	if err := json.Unmarshal(object, &assignment); err != nil {
		return Delegation{}, fmt.Errorf("a registration assignment is malformed: %w", err)
	}
	id, err := armid.ParseID(assignment.ID, armid.RegistrationAssignment)
	if err != nil {
		return Delegation{}, fmt.Errorf("a registration assignment has a wrong id: %w", err)
	}
	definition := assignment.Properties.RegistrationDefinition.Properties
	return Delegation{
		ID: assignment.ID, Scope: id.Scope,
		DefinitionID: assignment.Properties.RegistrationDefinitionID, State: assignment.Properties.ProvisioningState,
		Name: definition.RegistrationDefinitionName, Description: definition.Description,
		ManagedBy: definition.ManagedByTenantID, ManageeTenant: definition.ManageeTenantID,
		Authorizations: definition.Authorizations, Eligible: definition.EligibleAuthorizations,
	}, nil
}

// Delegations returns those in force at a scope, whoever manages them, by
// evidence no older than maxAge: its subscription's, then its resource group's.
func (c *Client) Delegations(ctx context.Context, scope armid.Scope, maxAge time.Duration) ([]Delegation, error) {
	return c.EnoughDelegations(ctx, scope, maxAge, func([]Delegation) bool { return false })
}

// EnoughDelegations is Delegations, but spares the call for the resource group if the subscription's suffice.
func (c *Client) EnoughDelegations(ctx context.Context, scope armid.Scope, maxAge time.Duration, suffice func([]Delegation) bool) ([]Delegation, error) {
	if _, inSubscription := scope.Subscription(); !inSubscription {
		return nil, c.reaches(scope)
	}
	wide, wideErr := c.delegationsAt(ctx, scope.Container(), maxAge)
	group, inGroup := resourceGroupOf(scope)
	// Who was given only a resource group cannot list the subscription.
	if !inGroup || wideErr != nil && !isHidden(wideErr) || wideErr == nil && suffice(wide) {
		return slices.Clone(wide), wideErr
	}
	narrow, err := c.delegationsAt(ctx, group, maxAge)
	switch {
	case isMissing(err):
		return slices.Clone(wide), wideErr
	case err != nil:
		return nil, err
	}
	return slices.Concat(wide, narrow), nil
}

// delegationsAt returns those in force at exactly the scope.
func (c *Client) delegationsAt(ctx context.Context, scope armid.Scope, maxAge time.Duration) ([]Delegation, error) {
	cache, key := c.connector.caches.delegations, cacheKey{route: c.route, change: c.changes.delegations.Load(), name: scope.Key()}
	if known, ok := cache.peekWithin(key, maxAge); ok {
		return known, nil
	}
	return cache.fill(ctx, c, key, maxAge, func(ctx context.Context) ([]Delegation, bool, error) {
		listed, err := gather(c.List(ctx, Query{Type: armid.RegistrationAssignment, Scope: scope}), ParseDelegation)
		return slices.DeleteFunc(listed, func(d Delegation) bool { return !d.InForce() || !d.Scope.Equal(scope) }), true, err
	})
}

func resourceGroupOf(scope armid.Scope) (armid.Scope, bool) {
	const segments = 5 // "", subscriptions, {id}, resourceGroups, {name}
	parts := strings.SplitN(scope.String(), "/", segments+1)
	group, err := armid.ParseScope(strings.Join(parts[:min(segments, len(parts))], "/"))
	return group, err == nil && group.Level() == armid.ResourceGroup
}
