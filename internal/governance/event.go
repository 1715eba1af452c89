package governance

import (
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
)

// EventType is an event's CloudEvents type.
type EventType string

// The events of requests, assignments and tenants. Features add their own.
const (
	RequestAccepted     EventType = "tenantry.request.accepted"
	RequestRefused      EventType = "tenantry.request.refused"
	RequestApproved     EventType = "tenantry.request.approved"
	RequestStopping     EventType = "tenantry.request.stopping"
	RequestSucceeded    EventType = "tenantry.request.succeeded"
	RequestFailed       EventType = "tenantry.request.failed"
	RequestCanceled     EventType = "tenantry.request.canceled"
	AzureWritten        EventType = "tenantry.azure.written"
	AssignmentActivated EventType = "tenantry.assignment.activated"
	AssignmentUpdated   EventType = "tenantry.assignment.updated"
	AssignmentRemoved   EventType = "tenantry.assignment.removed"
	AssignmentReleased  EventType = "tenantry.assignment.released"
	TenantSaved         EventType = "tenantry.tenant.saved"
	TenantDeleted       EventType = "tenantry.tenant.deleted"
	TenantPaused        EventType = "tenantry.tenant.paused"
	TenantHalted        EventType = "tenantry.tenant.halted"
	TenantResumed       EventType = "tenantry.tenant.resumed"
	TenantOffboarded    EventType = "tenantry.tenant.offboarded"
	PrincipalOffboarded EventType = "tenantry.principal.offboarded"
	OffboardingLifted   EventType = "tenantry.offboarding.lifted"
	InstallationPaused  EventType = "tenantry.installation.paused"
	InstallationHalted  EventType = "tenantry.installation.halted"
	InstallationResumed EventType = "tenantry.installation.resumed"
	RulesReloaded       EventType = "tenantry.rules.reloaded"
	RulesRefused        EventType = "tenantry.rules.refused"
)

// Event is one fact, written in the transaction that made it true. Its tenant
// is Data.TenantID, which is zero for the whole installation.
type Event struct {
	// Sequence and Time are set by the store. Sequences rise in the order of commits.
	Sequence int64
	Time     time.Time
	Type     EventType
	Subject  string
	Data     api.EventData
}

// CloudEvent is the event as the feed and webhooks show it.
func (e Event) CloudEvent() api.Event {
	source := "/"
	if e.Data.TenantID != uuid.Nil {
		source = "/tenants/" + e.Data.TenantID.String()
	}
	return api.Event{
		Specversion: "1.0", ID: strconv.FormatInt(e.Sequence, 10), Source: source, Type: string(e.Type),
		Subject: e.Subject, Time: e.Time, Datacontenttype: "application/json", Data: e.Data,
	}
}

// Event returns an event about the request, with who asked for it and why.
func (r *Request) Event(typ EventType) Event {
	return Event{Type: typ, Subject: r.ID.String(), Data: api.EventData{
		TenantID: r.ID.Tenant, RequestID: r.ID.String(), AssignmentID: r.Plan.Target.String(), RolloutID: r.Rollout.String(),
		Kind: r.Kind, Status: string(r.Status), Actor: r.Caller.Actor(), OnBehalfOf: r.Input.OnBehalfOf,
		Reason: r.Input.Reason, Reference: r.Input.Reference,
	}}
}

// Event returns an event about the assignment. The request that caused it may be nil.
func (a *Assignment) Event(typ EventType, cause *Request) Event {
	event := Event{Type: typ}
	if cause != nil {
		event = cause.Event(typ)
	}
	event.Subject = a.ID.String()
	data := &event.Data
	data.TenantID, data.AssignmentID, data.Kind, data.Status = a.ID.Tenant, event.Subject, a.Kind, string(a.Status)
	data.Scope, data.Summary, data.AzureID, data.ExpiresAt = a.Scope.String(), a.Summary, a.AzureID, a.ExpiresAt()
	return event
}
