package drift

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
)

// unheld gathers the listed objects that bear this installation's name or mark, and are not held.
// Its maps are by ARM's id in lower case.
type unheld struct {
	planner *kinds.Planner
	held    map[string]bool
	found   map[string]ownObject
}

// ownObject is an object in Azure that bears this installation's name or mark.
type ownObject struct {
	id      armid.ID
	azureID string
	// createdOn is zero but for a role assignment.
	createdOn time.Time
}

func (s *Service) newUnheld() *unheld {
	return &unheld{planner: s.Planner, held: map[string]bool{}, found: map[string]ownObject{}}
}

// except leaves out these assignments, also if they have been listed already: a subscription's listings show what is above it.
func (u *unheld) except(held []*governance.Assignment) {
	for _, a := range held {
		key := strings.ToLower(a.AzureID)
		u.held[key] = true
		delete(u.found, key)
	}
}

// add is a visitor.
func (u *unheld) add(id armid.ID, azureID string, object json.RawMessage) {
	key := strings.ToLower(azureID)
	if u.held[key] || !slices.Contains(recognisable, id.Type) || !u.planner.Recognises(id, object) {
		return
	}
	var listed struct{ Properties struct{ CreatedOn time.Time } }
	_ = json.Unmarshal(object, &listed) // without the time, only the id tells
	u.found[key] = ownObject{id, azureID, listed.Properties.CreatedOn}
}

func (u *unheld) objects() []ownObject {
	return slices.SortedFunc(maps.Values(u.found), func(a, b ownObject) int { return strings.Compare(a.azureID, b.azureID) })
}

// noticeUnrecorded announces, once each, those of the objects that the database has no record of making. A role assignment
// also halts the tenant, since its name is derived for that one grant. A mark travels with any copy of an object.
//
// Every write is recorded before it is sent, so what a listing showed is on record by now unless the record was lost.
func (s *Service) noticeUnrecorded(ctx context.Context, tenant uuid.UUID, objects []ownObject) error {
	for chunk := range slices.Chunk(objects, findingsAtOnce) {
		about := store.Change{Tenants: []uuid.UUID{tenant}}
		for _, o := range chunk {
			about.Assignments = append(about.Assignments, governance.AssignmentIDFor(tenant, o.id.Key()))
		}
		err := s.Store.UpdateDrift(ctx, about, func(l store.DriftLedger) error {
			for i, o := range chunk {
				if l.Tenant(tenant) != nil && !s.accountsFor(l.Assignment(about.Assignments[i]), o) && l.NoteUnrecorded(tenant, o.azureID, o.createdOn) {
					announceUnrecorded(l, l.Tenant(tenant), o)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// accountsFor reports whether an assignment's record, which may be nil, explains an object under its name.
// The same role is often granted again and again, so a removal does not explain what was made well after it.
func (s *Service) accountsFor(a *governance.Assignment, o ownObject) bool {
	if a == nil {
		return false
	}
	if a.Status != api.AssignmentStatusRemoved || a.InDoubt() || !idle(a) {
		return true
	}
	// The time of doubt allows for a late write, and for ARM's clock.
	made := o.createdOn.Add(-s.Doubt)
	return !made.After(a.WrittenAt) || !made.After(a.LastQueuedAt)
}

func announceUnrecorded(l store.DriftLedger, tenant *governance.Tenant, o ownObject) {
	event := governance.Event{Type: AzureUnrecorded, Subject: tenant.ID.String(), Data: api.EventData{
		TenantID: tenant.ID, Actor: sweeper.Actor(), Scope: o.id.Scope.String(), AzureID: o.azureID,
		Summary: "It bears this installation's name or mark, and the database has no record of it.",
	}}
	if o.id.Type != armid.RoleAssignment {
		l.Record(event)
		return
	}
	event.Data.Kind = api.KindRoleAssignment
	l.Record(event)
	if !tenant.Halted {
		tenant.Halted = true
		l.SkipLostEvents()
		event.Type, event.Data.Summary = governance.TenantHalted, "Azure has a grant of this installation's that the database lacks, so the database seems to have been restored."
		l.Record(event)
	}
}
