package property

import (
	"net/http"
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
)

var endingOperations = []operation{
	{"request", 14, (*scenario).submit},
	{"request for what another needs, then that", 8, (*scenario).submitWithPrerequisite},
	{"two callers at once", 4, (*scenario).submitTwoAtOnce},
	{"batch", 3, func(s *scenario) bool { s.sendBatch(s.randomBatch()); return true }},
	{"approve", 6, (*scenario).approve},
	{"reject or cancel", 2, (*scenario).withdraw},
	{"retry", 8, (*scenario).retry},

	{"rollout", 8, (*scenario).submitRollout},
	{"approve a rollout", 8, (*scenario).approveRollout},
	{"resume a rollout", 10, steer("resume", "Paused")},
	{"retry a rollout", 4, steer("retry", "Failed", "Paused")},
	{"roll back", 5, steer("rollback", "Succeeded", "Failed", "Paused", "Canceled")},

	{"pause", 2, (*scenario).pause},
	{"resume", 20, (*scenario).resume},
	{"offboard", 3, (*scenario).offboard},
	{"spoil ARM's answers", 6, (*scenario).spoil},
	{"ARM answers again", 15, (*scenario).stopSpoiling},
	{"terms run out", 3, (*scenario).outwaitTerms},

	{"lost answer, then something ends it", 7, (*scenario).loseAnswerThenEnd},
	{"role in doubt, paused past its term", 4, (*scenario).expireInDoubt},
	{"term runs out while deletes fail", 3, (*scenario).expireWhileDeletesFail},
	{"offboard while a request is held up", 6, (*scenario).offboardMidway},
	{"request that fails, offboard, retry", 3, (*scenario).offboardThenRetry},
	{"offboard, then drift and a sweep", 3, (*scenario).offboardThenRepair},
}

func (s *scenario) submitRollout() bool {
	body, asks := s.randomRollout()
	if len(asks) > 0 {
		s.sendRollout(s.newRollout(asks), body)
	}
	return len(asks) > 0
}

// startAfresh returns an ask for something that nobody holds, in an installation that is at work.
func (s *scenario) startAfresh(about subject, term time.Duration) ask {
	s.resume()
	s.stopSpoiling()
	a := s.askAbout(about)
	if id := s.watch.AssignmentOf(a.in(a.subscription).Things[0]); id != "" {
		s.sendAndSettle(admin, s.register(removalOf(id, a.subscription)))
	}
	return s.withTerm(a, term)
}

func (s *scenario) withTerm(a ask, term time.Duration) ask {
	if a.Term = term; term == 0 {
		delete(a.body, "expiresIn")
	} else {
		a.body["expiresIn"] = duration(term)
	}
	return s.register(a)
}

// loseAnswerThenEnd leaves a write in doubt, and then has its term, a cancel, a removal or an offboarding end it.
func (s *scenario) loseAnswerThenEnd() bool {
	a := s.startAfresh(s.nextSubject(), oneOf(s.dice, shortTerm, shortTerm, 0))
	// It may then be a change to something that is about to end.
	if s.chance(30) {
		s.sendAndSettle(admin, s.withTerm(s.askAbout(a.subject), shortTerm))
	}
	if a.Term > 0 && s.chance(30) {
		delete(a.body, "expiresIn")
		a.body["expiresAt"] = time.Now().Add(a.Term)
	}
	s.loseAnswer()
	r := s.send(admin, a.input())
	if r == nil {
		return true
	}
	s.settle()
	if s.chance(50) {
		s.pause()
	}
	if s.chance(80) {
		s.addFault(oneOf(s.dice, refusals...), http.MethodDelete, untilHealed)
	}
	switch s.IntN(6) {
	case 0:
		s.post(admin, "/v1/requests/"+r.id+"/cancel", nil, &object{})
	case 1:
		s.send(admin, s.register(removalOf(s.lastAssignment, a.subscription)).input())
	case 2:
		s.offboard()
	}
	time.Sleep(lateBy)
	s.settle()
	s.outwaitTerms()
	return s.heal()
}

// expireInDoubt does in a row what it takes for something that was never held to be overdue, which chance alone seldom does.
func (s *scenario) expireInDoubt() bool {
	s.subject = subject{oracle.RoleAssignment, subscriptions[1], s.IntN(3)}
	a := s.startAfresh(s.subject, shortTerm)
	s.loseAnswer()
	s.addFault(oneOf(s.dice, refusals...), http.MethodDelete, untilHealed)
	s.sendAndSettle(admin, a)
	s.pause()
	time.Sleep(lateBy)
	s.look()
	s.outwaitTerms()
	return s.heal()
}

// expireWhileDeletesFail sometimes has a second request for the thing stuck or paused as well.
func (s *scenario) expireWhileDeletesFail() bool {
	a := s.startAfresh(s.nextSubject(), shortTerm)
	s.addFault(oneOf(s.dice, refusals...), http.MethodDelete, untilHealed)
	s.sendAndSettle(admin, a)
	if s.chance(60) {
		s.pause()
	}
	if s.chance(50) {
		s.sendAndSettle(admin, s.askAbout(a.subject))
	}
	s.outwaitTerms()
	return s.heal()
}

// offboardMidway offboards while a request or a rollout is paused, is refused by ARM, or has a write on its way.
func (s *scenario) offboardMidway() bool {
	a := s.startAfresh(s.nextSubject(), oneOf(s.dice, 0, longTerm))
	switch s.IntN(3) {
	case 0:
		s.pause()
	case 1:
		s.addFault(oneOf(s.dice, refusals...), http.MethodPut, untilHealed)
	default:
		s.addFault(azuresim.Fault{DelayMs: 400}, http.MethodPut, untilHealed)
	}
	if s.chance(40) {
		s.submitRollout()
	} else {
		s.send(s.callerFor(a), a.input())
	}
	time.Sleep(time.Duration(s.IntN(700)) * time.Millisecond)
	s.offboard()
	s.stopSpoiling()
	s.resume()
	s.settle()
	return s.heal()
}

// offboardThenRetry retries what failed part of the way, most times after an offboarding.
func (s *scenario) offboardThenRetry() bool {
	a := s.startAfresh(s.nextSubject(), oneOf(s.dice, 0, shortTerm))
	s.refuseWrite()
	s.sendAndSettle(s.callerFor(a), a)
	s.rig.Sim.ClearFaults()
	if s.chance(70) {
		s.offboard()
		s.settle()
	}
	s.retry()
	return true
}

// offboardThenRepair has a repair plan again what, most times, is by or for someone who has been offboarded since.
func (s *scenario) offboardThenRepair() bool {
	a := s.startAfresh(s.nextSubject(), 0)
	a.Repair, a.body["onDrift"] = true, "repair"
	s.sendAndSettle(s.callerFor(a), s.register(a))
	s.awaitConfirmation()
	if s.chance(70) {
		s.offboard()
		s.settle()
	}
	things := slices.DeleteFunc(a.in(a.subscription).Things, func(thing oracle.Thing) bool { return thing.Inert || canBeBuiltOn(thing) })
	for _, id := range s.watch.Find(things...) {
		s.note("In Azure, %s is deleted", id)
		s.rig.Sim.Remove(id)
	}
	s.look()
	s.sweepIn(a.subscription)
	s.settle()
	return s.heal()
}
