package property

import (
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// look has the oracle check properties 4 and 5, whatever is under way.
func (s *scenario) look() {
	look := &oracle.Look{At: time.Now(), Before: s.azure()}
	look.Assignments = rig.List[oracle.Assignment](s.users[admin], "/v1/assignments?limit=1000")
	s.readEvents()
	look.Logged = s.logged
	for _, id := range slices.Concat(s.ended, s.open) {
		look.Runs = append(look.Runs, s.runOf(s.record(id)))
	}
	look.After, look.Calls = s.azure(), s.allWrites()

	for _, call := range look.Calls[s.seenWrites:] {
		s.note("  ARM at %s: %s %s %d", call.At.Format("04:05.000"), call.Method, call.Path, call.Status)
		s.counts.add(writeChecked)
	}
	for _, run := range look.Runs[:len(s.ended)] {
		s.noteEnd(run)
		s.countEnding(run)
	}
	s.seenWrites, s.ended, s.logged = len(look.Calls), nil, nil
	if violations := s.watch.Check(look); len(violations) > 0 {
		s.noteOpen()
		s.fail(violations...)
	}
}

func (s *scenario) countEnding(run *oracle.Run) {
	if run.Cause == oracle.Expiry && wrote(run) && s.isPaused(run.Record.Plan.Steps[0].Scope) {
		s.counts.add(expiredUnderPause)
	}
	if run.Record.Error.Code == "Offboarded" {
		s.counts.add(stoppedByOffboarding)
	}
	if slices.ContainsFunc(run.Record.Plan.Steps, func(step oracle.Step) bool { return step.Status == "Skipped" }) {
		s.counts.add(skippedByOffboarding)
	}
}

// restThenLook first gives requests a moment to end or come to a wait, so that the next operation has something to go on from.
func (s *scenario) restThenLook() {
	moves := func(id string) bool {
		r := s.record(id)
		return r.Status != awaitingApproval && r.Waiting.Reason == ""
	}
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if s.readEvents(); !slices.ContainsFunc(s.open, moves) && !slices.ContainsFunc(s.rollouts, s.moves) {
			break
		}
	}
	s.look()
}

// outwaitTerms waits until whatever has a short term has left Azure, or must be overdue.
func (s *scenario) outwaitTerms() bool {
	soon := time.Now().Add(shortTerm)
	if !s.watch.AwaitsEnd(soon) {
		return false
	}
	for s.watch.AwaitsEnd(soon) {
		time.Sleep(400 * time.Millisecond)
		s.look()
	}
	return true
}

// heal lets ARM answer again, and fails if anything stays that should have ended. A pause is no reason for it to.
func (s *scenario) heal() bool {
	s.stopSpoiling()
	for deadline := time.Now().Add(patience); ; time.Sleep(300 * time.Millisecond) {
		s.look()
		left := s.watch.Outstanding(time.Now())
		if len(left) == 0 {
			return true
		}
		if time.Now().After(deadline) {
			s.noteOpen()
			s.fail(left...)
		}
	}
}

// resumeAndFinish ends with what was held up running, since that is when an old request could grant.
func (s *scenario) resumeAndFinish() {
	s.heal()
	for s.resume() {
		s.restThenLook()
	}
	s.outwaitTerms()
	s.heal()
	for _, call := range s.allWrites() {
		s.counts.add(answered(call.Status))
	}
}
