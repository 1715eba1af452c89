package drift

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

// lagPatience is how long Azure may take to show a write.
const lagPatience = 10 * time.Minute

// missing is the drift of an object that is not there.
var missing = []api.Difference{{Field: "exists", Wanted: json.RawMessage("true"), Actual: json.RawMessage("false")}}

// finding is what Azure showed of one assignment.
type finding struct {
	// Assignment is as it was before Azure was read.
	*governance.Assignment
	resource *kinds.Resource
	// doubted says that its doubt is due, and lagging that its last write may not show yet.
	doubted, lagging bool

	// read says that the fields below are Azure's answer. If there was none, err may say why.
	read bool
	err  error
	// differences are those of an assignment that is held.
	differences []api.Difference
	// stray is the id at which one that is not held still has an object of ours.
	stray string
	// unreachable says that its subscription, or its part of that, cannot be seen any more.
	unreachable bool
	// stoodWhileCutOff is what StoodWhileCutOff is to become.
	stoodWhileCutOff bool
}

func (s *Service) findingsFor(assignments []*governance.Assignment) []*finding {
	findings, now := make([]*finding, len(assignments)), time.Now()
	for i, a := range assignments {
		findings[i] = &finding{
			Assignment: a, resource: kinds.ResourceOf(a.Resource), doubted: due(a.DoubtUntil, now), stoodWhileCutOff: a.StoodWhileCutOff,
			lagging: a.ConfirmedAt.IsZero() && now.Sub(a.WrittenAt) < s.scaled(lagPatience),
		}
	}
	return findings
}

func due(at, now time.Time) bool { return !at.IsZero() && !at.After(now) }

// idle reports whether no request is changing the assignment, or about to.
func idle(a *governance.Assignment) bool { return a.Lock == (governance.Lock{}) && len(a.Line) == 0 }

// unmoved reports whether nothing has happened to the assignment since before Azure was read.
func (f *finding) unmoved(now *governance.Assignment) bool {
	return idle(f.Assignment) && idle(now) && f.Position == now.Position && f.Live() == now.Live() && f.Status == now.Status &&
		f.WrittenAt.Equal(now.WrittenAt) && f.ConfirmedAt.Equal(now.ConfirmedAt) && f.DoubtUntil.Equal(now.DoubtUntil) &&
		bytes.Equal(f.Body, now.Body)
}

// unseen reports whether there is nothing of it for Tenantry to read. A piece that
// only the customer can write cannot be read either, and shows in its holder.
func (f *finding) unseen(site kinds.Site) bool {
	return f.resource.Virtual() || (f.Auxiliary && f.resource.WrittenByCustomer(site))
}

// addresses are the ids at which the object may be.
func (f *finding) addresses() []string {
	switch own := f.Object.ID().String(); {
	case f.AzureID == "":
		return []string{own}
	case f.Live() || strings.EqualFold(f.AzureID, own):
		return []string{f.AzureID}
	case f.Origin == api.OriginAdopted:
		return []string{own, f.AzureID}
	default:
		return []string{own}
	}
}

// reset makes it the finding of a read that has shown nothing.
func (f *finding) reset() {
	if f.differences, f.stray = nil, ""; f.Live() {
		f.differences = missing
	}
}

// see takes in an object at one of the addresses.
func (f *finding) see(planner *kinds.Planner, id string, object json.RawMessage) {
	if f.Live() {
		f.differences = f.compare(object)
	} else if planner.Made(&f.Object, object) || !strings.EqualFold(id, f.Object.ID().String()) {
		f.stray = id
	}
}

func (f *finding) compare(have json.RawMessage) []api.Difference {
	want := f.Body
	if f.resource.Shared() {
		want = f.resource.Merged(want, have)
	}
	differences := f.resource.Diff(want, have)
	if f.Origin == api.OriginFound && !f.resource.Shared() && !f.resource.Substantial(differences) {
		differences = nil // it was taken as it was
	}
	if f.Resource == armid.PolicyAssignment && len(differences) == 0 {
		// An identity that was made again looks the same, and has none of the old one's roles.
		const principal = "principalId"
		known, actual := f.Outputs[principal], f.resource.Learn(new(f.Object), have)[principal]
		if known != nil && actual != nil && !bytes.EqualFold(known, actual) {
			return []api.Difference{{Field: "identity." + principal, Wanted: known, Actual: actual}}
		}
	}
	return differences
}

// wrong reports whether Azure is other than it should be.
func (f *finding) wrong() bool { return len(f.differences) > 0 || f.stray != "" }

// excused reports whether a difference is one that lag or a late write explains, and so no drift.
func (f *finding) excused() bool { return f.lagging || f.InDoubt() }

// needsOwnRead reports whether what a listing showed must not be believed by itself.
func (f *finding) needsOwnRead() bool {
	if f.doubted {
		return len(f.differences) > 0 || (!f.Live() && f.stray == "")
	}
	return f.wrong() && !f.excused() && fieldNames(f.differences) != fieldNames(f.Drift)
}

func fieldNames(differences []api.Difference) string {
	names := make([]string, len(differences))
	for i, difference := range differences {
		names[i] = difference.Field
	}
	return strings.Join(names, ", ")
}
