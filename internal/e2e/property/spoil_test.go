package property

import (
	"net/http"
	"time"

	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
)

// lateBy is how long after it was sent a late write lands.
const lateBy = 500 * time.Millisecond

var (
	throttled = azuresim.Fault{
		Status: http.StatusTooManyRequests, Headers: map[string]string{"Retry-After": "1"},
		Body: `{"error": {"code": "TooManyRequests", "message": "Slow down."}}`,
	}
	unavailable = azuresim.Fault{Status: http.StatusServiceUnavailable}
	dropped     = azuresim.Fault{Drop: true}

	// landings are the ways in which a write takes effect with no answer that says so.
	landings = []azuresim.Fault{
		{Status: http.StatusGatewayTimeout, Apply: true},
		{Drop: true, Apply: true},
		{Status: http.StatusGatewayTimeout, ApplyAfterMs: int(lateBy / time.Millisecond)},
		{ApplyAfterMs: int(lateBy / time.Millisecond)},
	}
	refusals = []azuresim.Fault{throttled, unavailable, dropped}
)

// untilHealed is the number of calls that a lasting fault spoils.
const untilHealed = -1

func (s *scenario) addFault(fault azuresim.Fault, method string, times int) {
	fault.Method, fault.Times, s.spoiling = method, times, true
	s.note("ARM will spoil %s", encode(fault))
	s.rig.Sim.AddFault(fault)
}

func (s *scenario) stopSpoiling() bool {
	if !s.spoiling {
		return false
	}
	s.note("ARM answers again")
	s.rig.Sim.ClearFaults()
	s.spoiling = false
	return true
}

// spoil has ARM spoil some of the next calls.
func (s *scenario) spoil() bool {
	switch method := oneOf(s.dice, http.MethodPut, http.MethodPut, http.MethodDelete); {
	case s.chance(15):
		s.addFault(oneOf(s.dice, refusals...), http.MethodGet, 1+s.IntN(3))
	case s.chance(50):
		s.addFault(oneOf(s.dice, landings...), method, 1+s.IntN(2))
	default:
		s.addFault(oneOf(s.dice, refusals...), method, oneOf(s.dice, 1, 2, untilHealed))
	}
	return true
}

// loseAnswer has one of the next PUTs land with no answer, and those after it fail, so that its request stays unfinished.
func (s *scenario) loseAnswer() {
	s.stopSpoiling()
	if passed := s.IntN(3); passed > 0 && s.subject.kind != oracle.RoleAssignment {
		s.addFault(azuresim.Fault{}, http.MethodPut, passed)
	}
	s.addFault(oneOf(s.dice, landings...), http.MethodPut, 1)
	s.addFault(oneOf(s.dice, refusals...), http.MethodPut, untilHealed)
}
