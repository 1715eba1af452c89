package property

import (
	"net/http"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// operation is something that happens to an installation, as often as its weight says.
type operation struct {
	name   string
	weight int
	// do returns false if it has nothing to act on.
	do func(*scenario) bool
}

var planOperations = []operation{
	{"request", 14, (*scenario).submit},
	{"dry run, then the request", 16, (*scenario).dryRunThenSubmit},
	{"request with a planHash", 6, (*scenario).submitPinned},
	{"request for what another needs, then that", 5, (*scenario).submitWithPrerequisite},
	{"batch", 6, (*scenario).submitBatch},
	{"two callers at once", 4, (*scenario).submitTwoAtOnce},
	{"cancel in the middle", 6, (*scenario).cancelMidway},
	{"short term, then a cancel in the middle", 3, (*scenario).cancelWithinTerm},
	{"write that Azure refuses", 2, (*scenario).submitRefusedByAzure},
	{"approve", 12, (*scenario).approve},
	{"reject or cancel", 2, (*scenario).withdraw},
	{"retry", 5, (*scenario).retry},

	{"rollout", 8, (*scenario).startRollout},
	{"approve a rollout", 8, (*scenario).approveRollout},
	{"resume a rollout", 6, steer("resume", "Paused")},
	{"retry a rollout", 4, steer("retry", "Failed", "Paused")},
	{"cancel a rollout", 1, steer("cancel", "Paused", awaitingApproval)},
	{"roll back", 5, steer("rollback", "Succeeded", "Failed", "Paused", "Canceled")},

	{"change in Azure", 14, (*scenario).tamper},
	{"sweep", 2, (*scenario).sweep},
	{"request with repair, drift, sweep", 4, (*scenario).driftThenSweep},
}

// step does one random operation, and checks what came of it.
func (s *scenario) step() {
	total := 0
	for _, operation := range s.suite.operations {
		total += operation.weight
	}
	for {
		roll := s.IntN(total)
		for _, operation := range s.suite.operations {
			if roll -= operation.weight; roll >= 0 {
				continue
			}
			if !operation.do(s) {
				break
			}
			s.counts.add(operation.name)
			s.settle()
			return
		}
	}
}

// sweep has drift repaired, where someone asked for that.
func (s *scenario) sweep() bool {
	s.sweepIn(s.nextSubject().subscription)
	return true
}

func (s *scenario) sweepIn(subscription string) {
	s.note("admin sweeps")
	rig.As[object](s.users[admin].Do(http.MethodPost, tenantPath(subscription)+"/sweep", nil), http.StatusOK)
}

// driftThenSweep does in a row the three things that a repair takes, which chance alone seldom does.
func (s *scenario) driftThenSweep() bool {
	a := s.askAbout(s.nextSubject())
	if a.kind == oracle.Remediation {
		return false
	}
	a.Repair, a.body["onDrift"] = true, "repair"
	s.sendAndSettle(s.callerFor(a), s.register(a))
	s.tamperWith(a.subject)
	s.sweepIn(a.subscription)
	return true
}
