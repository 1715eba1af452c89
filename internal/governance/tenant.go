package governance

import (
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
)

// Tenant is an Entra tenant under governance.
type Tenant struct {
	ID uuid.UUID
	// Position orders lists.
	Position uuid.UUID
	api.TenantInput
	Paused bool
	// Halted says that Azure has a grant of ours that the database lacks. It pauses grants until an operator resumes.
	Halted bool
	// Offboarded keeps it out of rollouts. HasOffboardings says that it, or any principal in it, has ever been offboarded.
	Offboarded, HasOffboardings bool
	// Backlog counts its requests that are not final.
	Backlog int
	// Crowded says that one of its scopes is near one of Azure's limits.
	Crowded bool
}

// Lighthouse reports whether the tenant is reached with the managing tenant's token.
func (t *Tenant) Lighthouse() bool { return t.Access == api.AccessLighthouse }

// SameRoute reports whether a plan made for t also holds for other.
func (t *Tenant) SameRoute(other *Tenant) bool {
	return t.Access == other.Access && t.Credential == other.Credential &&
		t.CustomerCredential == other.CustomerCredential && t.Location == other.Location
}

// TenantSelection is a set of tenants, by id or by labels. Its zero value is empty.
type TenantSelection struct {
	All bool
	IDs []uuid.UUID
	// Labels selects each tenant that has all the labels of any one entry.
	Labels []api.Labels
}

// IsEmpty reports whether the selection can match no tenant.
func (s TenantSelection) IsEmpty() bool { return !s.All && len(s.IDs) == 0 && len(s.Labels) == 0 }

// With returns the tenants that either selection has.
func (s TenantSelection) With(other TenantSelection) TenantSelection {
	return TenantSelection{s.All || other.All, slices.Concat(s.IDs, other.IDs), slices.Concat(s.Labels, other.Labels)}
}

// Has reports whether t is selected.
func (s TenantSelection) Has(t *Tenant) bool {
	return s.All || slices.Contains(s.IDs, t.ID) || slices.ContainsFunc(s.Labels, t.HasLabels)
}

// HasLabels reports whether the tenant has all of these labels.
func (t *Tenant) HasLabels(labels api.Labels) bool {
	for key, value := range labels {
		if have, ok := t.Labels[key]; !ok || have != value {
			return false
		}
	}
	return true
}
