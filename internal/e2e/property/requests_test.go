package property

import (
	"net/http"
	"slices"

	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
)

// send submits one request, and returns nil if it is refused.
func (s *scenario) send(caller string, input object) *request {
	var accepted oracle.Record
	if !s.post(caller, "/v1/requests", input, &accepted) {
		return nil
	}
	return s.remember(caller, accepted)
}

func (s *scenario) submit() bool {
	a := s.nextAsk()
	s.send(s.callerFor(a), a.input())
	return true
}

func (s *scenario) sendAndSettle(caller string, a ask) {
	if r := s.send(caller, a.input()); r != nil {
		s.approveIfAwaiting(r)
	}
	s.settle()
}

// submitWithPrerequisite asks for two things, of which the second is refused unless the first is there.
func (s *scenario) submitWithPrerequisite() bool {
	usable := slices.DeleteFunc(slices.Clone(prerequisites), func(pair [2]subject) bool {
		return !slices.Contains(s.theme, pair[0].kind) || !slices.Contains(s.theme, pair[1].kind)
	})
	if len(usable) == 0 {
		return false
	}
	subscription := s.nextSubject().subscription
	for _, about := range oneOf(s.dice, usable...) {
		about.subscription = subscription
		a := s.askAbout(about)
		s.sendAndSettle(s.callerFor(a), a)
		s.subject = about
	}
	return true
}

func (s *scenario) submitTwoAtOnce() bool {
	s.submit()
	return s.submit()
}

func (s *scenario) dryRunThenSubmit() bool {
	a := s.nextAsk()
	caller, unconfirmed := s.callerFor(a), s.awaitConfirmation()
	var shown oracle.Record
	planned := s.post(caller, "/v1/requests?dryRun=true", a.input(), &shown)
	sent := s.send(caller, a.input())
	if planned {
		s.compare(shown.Plan.Steps, unconfirmed, slices.DeleteFunc([]*request{sent}, func(r *request) bool { return r == nil }))
	}
	return true
}

// compare sees the requests through, and has the oracle hold them to their dry run.
func (s *scenario) compare(shown []oracle.Step, unconfirmed []string, sent []*request) {
	for _, r := range sent {
		s.approveIfAwaiting(r)
	}
	turn := s.observe()
	isSent := func(id string) bool { return slices.ContainsFunc(sent, func(r *request) bool { return r.id == id }) }
	if !slices.ContainsFunc(s.open, isSent) {
		s.expectExactly(turn, shown, unconfirmed, func(run *oracle.Run) bool { return isSent(run.Record.ID) })
	}
	s.check(turn)
}

// expectExactly gives a turn its dry run, unless something else ran in it, or the dry run could not rely on what it read.
func (s *scenario) expectExactly(turn *oracle.Turn, shown []oracle.Step, unconfirmed []string, isOwn func(*oracle.Run) bool) {
	// A request that a removal cancels never ran.
	disturbs := func(run *oracle.Run) bool { return !isOwn(run) && run.Record.Status != "Canceled" }
	unsure := func(step oracle.Step) bool { return slices.Contains(unconfirmed, step.AssignmentID) }
	if !slices.ContainsFunc(turn.Runs, disturbs) && !slices.ContainsFunc(shown, unsure) {
		turn.DryRun = &oracle.DryRun{Steps: shown}
		s.counts.add(dryRunCompared)
	}
}

// submitPinned lets something else happen between the dry run and the request, half of the time.
func (s *scenario) submitPinned() bool {
	a := s.nextAsk()
	caller := s.callerFor(a)
	var shown oracle.Record
	if !s.post(caller, "/v1/requests?dryRun=true", a.input(), &shown) {
		return true
	}
	s.perhapsInterfere()
	if r := s.send(caller, with(a.input(), "planHash", shown.Plan.Hash)); r != nil {
		r.pinned, r.plan = true, shown.Plan.Steps
	}
	return true
}

func (s *scenario) perhapsInterfere() {
	if s.chance(50) && s.subject.kind != "" && s.suite.interfere(s) {
		s.settle()
	}
}

func (s *scenario) tamperOrSubmit() bool {
	tamper := func() bool { return s.tamperWith(s.subject) }
	return oneOf(s.dice, tamper, tamper, s.submit)()
}

// randomBatch returns a batch, and a caller for it.
func (s *scenario) randomBatch() (string, object) {
	asks := []ask{s.nextAsk(), s.nextAsk(), s.nextAsk()}[:2+s.IntN(2)]
	var inputs []object
	for _, a := range asks {
		inputs = append(inputs, a.input())
	}
	return s.callerFor(asks...), object{"requests": inputs}
}

func (s *scenario) sendBatch(caller string, batch object) (sent []*request) {
	var accepted struct{ Value []oracle.Record }
	s.post(caller, "/v1/requests/batch", batch, &accepted)
	for _, record := range accepted.Value {
		sent = append(sent, s.remember(caller, record))
	}
	return sent
}

func (s *scenario) submitBatch() bool {
	caller, batch := s.randomBatch()
	unconfirmed := s.awaitConfirmation()
	var shown struct{ Value []oracle.Record }
	planned := s.chance(50) && s.post(caller, "/v1/requests/batch?dryRun=true", batch, &shown)
	sent := s.sendBatch(caller, batch)
	if planned && !overlap(shown.Value) {
		var steps []oracle.Step
		for _, record := range shown.Value {
			steps = append(steps, record.Plan.Steps...)
		}
		s.compare(steps, unconfirmed, sent)
	}
	return true
}

// overlap reports whether two requests of a batch are about one object, or about the delegations of one subscription.
// The first then changes Azure between the second's plan and its run.
func overlap(batch []oracle.Record) bool {
	first := map[string]int{}
	for i, record := range batch {
		for _, step := range record.Plan.Steps {
			about := step.AssignmentID
			if step.Resource == oracle.DelegationType {
				about = step.Scope
			}
			if earlier, seen := first[about]; seen && earlier != i && about != "" {
				return true
			}
			first[about] = i
		}
	}
	return false
}

// holdUpWrite makes one of the next writes slow, which leaves time to act while it is under way.
func (s *scenario) holdUpWrite() (underWay func() bool) {
	for _, method := range []string{http.MethodPut, http.MethodDelete} {
		s.rig.Sim.AddFault(azuresim.Fault{Method: method, DelayMs: 250})
	}
	return func() bool { return len(s.writes()) > 0 }
}

func (s *scenario) cancelMidway() bool {
	s.sendAndCancel(s.nextAsk())
	return true
}

// cancelWithinTerm stops a second request for a thing while a short term on it runs, which must still end.
func (s *scenario) cancelWithinTerm() bool {
	about := s.nextSubject()
	timed := s.askAbout(about)
	if about.kind == oracle.Remediation || canBeBuiltOn(timed.Things[0]) {
		return false
	}
	// A longer hold would refuse the short term.
	if id := s.oracle.AssignmentOf(timed.in(about.subscription).Things[0]); id != "" {
		s.sendAndSettle(admin, s.register(removalOf(id, about.subscription)))
	}
	timed.Term, timed.body["expiresIn"] = shortTerm, duration(shortTerm)
	s.sendAndSettle(admin, s.register(timed))
	s.sendAndCancel(s.askAbout(about))
	return true
}

func (s *scenario) sendAndCancel(a ask) {
	underWay := s.holdUpWrite()
	defer s.rig.Sim.ClearFaults()
	if r := s.send(s.callerFor(a), a.input()); r != nil {
		s.approveIfAwaiting(r)
		s.await("a write is under way", func() bool { return underWay() || (!s.readEvents() && s.quiet()) })
		s.post(r.caller, "/v1/requests/"+r.id+"/cancel", nil, &object{})
	}
}

// refuseWrite has a customer's policy deny one of the next PUTs.
func (s *scenario) refuseWrite() {
	s.rig.Sim.AddFault(azuresim.Fault{
		Method: http.MethodPut, URLContains: oneOf(s.dice, "", "Assignments/"), Status: http.StatusForbidden,
		Body: `{"error": {"code": "RequestDisallowedByPolicy", "message": "A policy denies this."}}`,
	})
}

func (s *scenario) submitRefusedByAzure() bool {
	s.refuseWrite()
	defer s.rig.Sim.ClearFaults()
	s.submit()
	s.settle()
	return true
}

// lastOf is one of the three latest that match, or nil.
func lastOf[T any](d dice, all []*T, matches func(*T) bool) *T {
	matching := slices.DeleteFunc(slices.Clone(all), func(item *T) bool { return !matches(item) })
	if len(matching) == 0 {
		return nil
	}
	return oneOf(d, matching[max(0, len(matching)-3):]...)
}

func (r *request) unapproved() bool { return r.status == "" && !r.approved }

func (s *scenario) approve() bool {
	r := lastOf(s.dice, s.requests, (*request).unapproved)
	if r == nil {
		return false
	}
	s.returnTo(s.asks[s.record(r.id).Reference])
	s.perhapsInterfere()
	return s.approveIfAwaiting(r)
}

// returnTo makes what an earlier ask was about the subject again.
func (s *scenario) returnTo(a ask) {
	if a.kind != oracle.Removal {
		s.subject = a.subject
	}
}

func (s *scenario) approveIfAwaiting(r *request) bool {
	shown := s.record(r.id)
	if shown.Status != awaitingApproval || !s.post(approver, "/v1/requests/"+r.id+"/approve", object{"planHash": shown.Plan.Hash}, &object{}) {
		return false
	}
	r.approved, r.plan = true, shown.Plan.Steps
	return true
}

func (s *scenario) withdraw() bool {
	r := lastOf(s.dice, s.requests, (*request).unapproved)
	switch {
	case r == nil:
		return false
	case s.chance(50):
		s.post(approver, "/v1/requests/"+r.id+"/reject", object{"reason": "Not now."}, &object{})
	default:
		s.post(oneOf(s.dice, r.caller, oneOf(s.dice, callers...)), "/v1/requests/"+r.id+"/cancel", nil, &object{})
	}
	return true
}

// retry is sometimes by another caller, whose request it then is.
func (s *scenario) retry() bool {
	r := lastOf(s.dice, s.requests, func(r *request) bool { return r.status == "Failed" || r.status == "Canceled" })
	if r == nil {
		return false
	}
	r.status = "retried"
	caller := oneOf(s.dice, r.caller, r.caller, oneOf(s.dice, callers...))
	var accepted oracle.Record
	if s.post(caller, "/v1/requests/"+r.id+"/retry", nil, &accepted) {
		s.remember(caller, accepted)
		s.counts.add(retryAccepted)
	}
	return true
}
