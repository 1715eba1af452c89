package intake

import (
	"time"

	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// withinLimits refuses a request for which there is no room.
func (in *Intake) withinLimits(l *store.Ledger, r *governance.Request) *governance.Problem {
	if l.Tenant(r.ID.Tenant).Backlog < in.MaxBacklog {
		return nil
	}
	problem := governance.Refuse(governance.TooMany, "/tenantId", "BacklogFull",
		"The tenant may have %d unfinished requests, and this would be one more. Wait for some to end, or cancel them.", in.MaxBacklog)
	problem.RetryAfter = time.Minute
	return problem
}
