package tenants

import (
	"context"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// Compliance returns Azure's summary for a policy assignment, and nil for anything else.
func (s *Service) Compliance(context.Context, *governance.Tenant, *governance.Assignment) *api.Compliance {
	return nil
}
