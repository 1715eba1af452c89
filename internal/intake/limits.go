package intake

import (
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// withinLimits refuses a request for which there is no room.
func (in *Intake) withinLimits(l Ledger, r *governance.Request) *governance.Problem {
	if l.Tenant(r.ID.Tenant).Backlog < in.MaxBacklog {
		return withinQuotas(l, r)
	}
	problem := governance.Refuse(governance.TooMany, "/tenantId", "BacklogFull",
		"The tenant may have %d unfinished requests, and this would be one more. Wait for some to end, or cancel them.", in.MaxBacklog)
	problem.RetryAfter = time.Minute
	return problem
}

// withinQuotas refuses a request that would pass one of Azure's limits, by the counts of package drift.
func withinQuotas(l Ledger, r *governance.Request) *governance.Problem {
	// What is adopted is counted already.
	if r.Plan.Adopt {
		return nil
	}
	wanted := map[store.QuotaKey]int{}
	for i := range r.Plan.Steps {
		step, progress := &r.Plan.Steps[i], &r.Progress[i]
		if a := l.Assignment(progress.Assignment); progress.Action != api.ActionCreate || (a != nil && a.Status == api.AssignmentStatusPending) {
			continue
		}
		key := store.QuotaKeyOf(step.Resource, step.Scope)
		wanted[key]++
		if used, allowed, known := l.Quota(r.ID.Tenant, key, step.Scope.Container()); known && used+wanted[key] > allowed {
			return governance.Refuse(governance.Conflict, "/"+string(r.Kind)+"/scope", "AzureLimitReached",
				"Azure allows %d %s at %s, and %d are taken, so there is no room for %s. Remove some, or choose another scope. If some were just removed in Azure, sweep the tenant.",
				allowed, step.Resource, key.Scope, used, step.Summary)
		}
	}
	return nil
}
