package governance

import (
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
)

// Ledger is the state of some tenants, during one change that has them to
// itself. Assignments, the State of requests and a tenant's Backlog are altered in
// place, and all of the change is kept or none. Its getters return nil for what does not exist.
type Ledger interface {
	// Now is the database's time, on which all replicas agree.
	Now() time.Time
	Installation() api.Installation
	Tenant(uuid.UUID) *Tenant
	Request(RequestID) *Request
	Assignment(AssignmentID) *Assignment
	// Preload and PreloadRequests read many at once, ahead of their use.
	Preload(...AssignmentID)
	PreloadRequests(...RequestID)

	// Offboarding returns the last offboarding of a principal in a tenant, or of WholeTenant.
	Offboarding(tenant, principal uuid.UUID) Offboarding

	SetOffboarding(tenant, principal uuid.UUID, o Offboarding)
	AddRequest(*Request)
	AddAssignment(*Assignment)
	Record(Event)
	// HoldTaken and HoldEnded keep the history of who held what.
	HoldTaken(HoldID, api.HoldRecord)
	HoldEnded(HoldID)
	// Wake has a worker take up the request, in place of any that had it.
	Wake(*Request)
}
