package governance

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
)

// Assignment is a lasting thing that Tenantry looks after. It exists in Azure
// for as long as it has a hold.
type Assignment struct {
	ID AssignmentID `json:"-"`
	// Position orders lists. It is renewed when a removed assignment comes back.
	Position uuid.UUID `json:"position"`
	Object
	Status api.AssignmentStatus `json:"status"`
	Origin api.Origin           `json:"origin,omitzero"`
	// AzureID is ARM's id, whole, as ARM returned it.
	AzureID string      `json:"azureId,omitzero"`
	Outputs api.Outputs `json:"outputs,omitempty"`
	// OnDrift is repair while any of its holds asks for that.
	OnDrift api.OnDrift `json:"onDrift,omitzero"`
	// Left says that Tenantry let go of the object. Whatever its name, it is someone else's until it is adopted.
	Left bool `json:"left,omitzero"`

	Holds []Hold `json:"holds,omitempty"`
	// Parts are the assignments on which this one has a hold.
	Parts []AssignmentID `json:"parts,omitempty"`
	// Doubted are the parts for which a write got no answer. They may be in Azure with no hold.
	Doubted []AssignmentID `json:"doubted,omitempty"`

	// Line is the unfinished requests for it, in the order in which they run.
	Line []RequestID `json:"line,omitempty"`
	// Awaiting is the requests for it that await a person, or follow one that does, and have no place in line yet.
	Awaiting []RequestID `json:"awaiting,omitempty"`
	// WantedBy is the unfinished requests that will be built on it.
	WantedBy []RequestID `json:"wantedBy,omitempty"`
	// LastRequest is the request that last joined the line, at LastQueuedAt.
	LastRequest  RequestID `json:"lastRequest,omitzero"`
	LastQueuedAt time.Time `json:"lastQueuedAt,omitzero"`
	// LastChange and LastRemoval are the last requests of a person's that set its content, and that took it away.
	LastChange  RequestID `json:"lastChange,omitzero"`
	LastRemoval RequestID `json:"lastRemoval,omitzero"`
	// SetBy has, for what belongs to nobody, the holder for which Tenantry wrote each field, in lower case.
	SetBy map[string]AssignmentID `json:"setBy,omitempty"`
	// Lock is the step that ARM may be working on it for.
	Lock Lock `json:"lock,omitzero"`

	// WrittenAt is when ARM last acknowledged a write.
	WrittenAt   time.Time `json:"writtenAt,omitzero"`
	ConfirmedAt time.Time `json:"confirmedAt,omitzero"`
	// MatchedAt is when Azure was seen to match one that asks for repair. Sweeps renew it only after an outage.
	MatchedAt time.Time `json:"matchedAt,omitzero"`
	// StoodWhileCutOff says that a delegation was intact while its scope was out of reach, so it is not Tenantry's way in.
	StoodWhileCutOff bool `json:"stoodWhileCutOff,omitzero"`
	// CheckAt is when it is next read back.
	CheckAt time.Time `json:"checkAt,omitzero"`
	// DoubtUntil is set while a write that got no answer may still land. It is
	// read back then, and put right.
	DoubtUntil time.Time        `json:"doubtUntil,omitzero"`
	Unanswered *Unanswered      `json:"unanswered,omitzero"`
	Drift      []api.Difference `json:"drift,omitempty"`
}

// Lock names one step of one request.
type Lock struct {
	Request RequestID `json:"request"`
	Step    int       `json:"step"`
}

// Hold is a reason for an assignment to exist.
type Hold struct {
	ID      HoldID    `json:"id"`
	Request RequestID `json:"request"`
	// Owner asked for it, through RequestedBy if that is a portal.
	Owner       Principal `json:"owner,omitzero"`
	RequestedBy api.Actor `json:"requestedBy"`
	// Rollout took it, and ends it if it is rolled back.
	Rollout RolloutID `json:"rollout,omitzero"`
	// HeldBy is the assignment that needs this one, or zero for a request's own hold.
	HeldBy       AssignmentID `json:"heldBy,omitzero"`
	Prerequisite bool         `json:"prerequisite,omitzero"`
	OnDrift      api.OnDrift  `json:"onDrift,omitzero"`
	Since        time.Time    `json:"since"`
	ExpiresAt    time.Time    `json:"expiresAt,omitzero"`
	// Expiry is the removal last submitted for it. If that fails, another follows at RetryAt.
	Expiry  RequestID `json:"expiry,omitzero"`
	RetryAt time.Time `json:"retryAt,omitzero"`
}

// DueAt is when the hold's expiry next needs attention, or zero.
func (h *Hold) DueAt() time.Time {
	if h.RetryAt.IsZero() {
		return h.ExpiresAt
	}
	return h.RetryAt
}

// Ended reports whether the hold's time has come.
func (h *Hold) Ended(now time.Time) bool { return !h.ExpiresAt.IsZero() && !h.ExpiresAt.After(now) }

// outlasts reports whether the hold ends after end, where zero is never.
func (h *Hold) outlasts(end time.Time) bool {
	return !end.IsZero() && (h.ExpiresAt.IsZero() || h.ExpiresAt.After(end))
}

// Live reports whether the assignment should exist in Azure. It is false for nil.
func (a *Assignment) Live() bool { return a != nil && len(a.Holds) > 0 }

// Ours reports whether Tenantry may change or delete the object.
func (a *Assignment) Ours() bool {
	return a.Origin != api.OriginFound && !a.Left
}

// InDoubt reports whether a write that got no answer may have landed, or may yet.
func (a *Assignment) InDoubt() bool { return !a.DoubtUntil.IsZero() }

// KnownGoodAt is the last time at which it is on record as written, asked for or matching Azure.
func (a *Assignment) KnownGoodAt() time.Time {
	times := []time.Time{a.WrittenAt, a.ConfirmedAt, a.MatchedAt}
	for _, hold := range a.Holds {
		times = append(times, hold.Since)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// Latest returns the request, if any, that has the last word on what the
// assignment will be: the last in line or, if none is, the last that awaits a person.
func (a *Assignment) Latest() []RequestID {
	requests := a.Line
	if len(requests) == 0 {
		requests = a.Awaiting
	}
	return requests[max(0, len(requests)-1):]
}

// NoteSet records the holder for which Tenantry has written a field of what belongs to nobody.
func (a *Assignment) NoteSet(field string, holder AssignmentID) {
	if a.SetBy == nil {
		a.SetBy = map[string]AssignmentID{}
	}
	a.SetBy[field] = holder
}

// Hold returns the hold with this id, or nil.
func (a *Assignment) Hold(id HoldID) *Hold {
	return a.holdWhere(func(h Hold) bool { return h.ID == id })
}

// HoldBy returns the hold that another assignment has on this one, or nil.
func (a *Assignment) HoldBy(holder AssignmentID) *Hold {
	return a.holdWhere(func(h Hold) bool { return h.HeldBy == holder })
}

func (a *Assignment) holdWhere(match func(Hold) bool) *Hold {
	if i := slices.IndexFunc(a.Holds, match); i >= 0 {
		return &a.Holds[i]
	}
	return nil
}

// ExpiresAt is when the last hold ends, or zero if one has no end.
func (a *Assignment) ExpiresAt() time.Time { return a.expiresWithout(nil) }

func (a *Assignment) expiresWithout(ended []HoldID) (last time.Time) {
	for _, hold := range a.Holds {
		switch {
		case slices.Contains(ended, hold.ID):
		case hold.ExpiresAt.IsZero():
			return time.Time{}
		case hold.ExpiresAt.After(last):
			last = hold.ExpiresAt
		}
	}
	return last
}

// Expired reports whether the time of every hold is up.
func (a *Assignment) Expired(now time.Time) bool {
	end := a.ExpiresAt()
	return !end.IsZero() && !end.After(now)
}

// EndsAt is when it stops having an effect: at its expiry, or when Azure stops honouring it.
func (a *Assignment) EndsAt() time.Time {
	if !a.Live() {
		return a.lastEnd()
	}
	return Earliest(a.ExpiresAt(), a.LapsesAt)
}

// DueAt is when the expiry of a hold next needs attention, or zero.
func (a *Assignment) DueAt() (first time.Time) {
	if a.MayStand() {
		return a.Unanswered.DueAt()
	}
	for i := range a.Holds {
		first = Earliest(first, a.Holds[i].DueAt())
	}
	return first
}

// Earliest returns the earlier of two times, where zero is never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
