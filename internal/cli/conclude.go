package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tenantry/tenantry/client"
)

// outcome is what became of some requests.
type outcome struct {
	statuses map[client.RequestStatus]int
	// order has the statuses as they first occur.
	order              []client.RequestStatus
	unfinished         int
	done               tally
	failures, warnings causes
}

func outcomeOf(requests []client.Request) outcome {
	o := outcome{statuses: map[client.RequestStatus]int{}}
	for i, request := range requests {
		if o.statuses[request.Status]++; o.statuses[request.Status] == 1 {
			o.order = append(o.order, request.Status)
		}
		if !request.Status.Final() {
			o.unfinished++
		}
		for _, s := range stepsOf(request) {
			o.done.addDone(s)
		}
		o.warnings.addTexts(requestSubject(i, summary(request)), request.Plan.Warnings...)
		if failure := request.Error; failure != nil && request.Status != client.RequestStatusSucceeded {
			o.failures = append(o.failures, failureFinding(*failure, requestSubject(i, orZero(request.ID))))
		}
	}
	return o
}

func failureFinding(failure client.Failure, who subject) finding {
	return finding{text: describeFailure(failure), gist: failure.Message, code: failure.Code + orZero(failure.AzureCode), who: who}
}

// conclude prints the result, and returns the error that the requests' statuses come to.
func (s *session) conclude(requests []client.Request, w waiting) error {
	o := outcomeOf(requests)
	out := s.writingTo(s.Stderr).printer()
	out.causes("warning", out.grouped(o.warnings), unlimited)
	s.aside().printer().causes("failed", out.grouped(o.failures), unlimited)

	totals := []string{count(len(requests), "request")}
	for _, status := range o.order {
		totals = append(totals, fmt.Sprint(o.statuses[status], " ", status))
	}
	err := s.show(listOf(requests), func() {
		s.printDone(o.done, o.unfinished == 0)
		s.say("%s.", strings.Join(totals, ", "))
	})
	if o.statuses[client.RequestStatusAwaitingApproval] > 0 {
		s.warn("An approver runs: tenantry requests approve ID")
	}
	if o.statuses[client.RequestStatusAwaitingCustomer] > 0 {
		s.warn("For the customer's template, run: tenantry requests template ID")
	}
	switch bad := o.statuses[client.RequestStatusFailed] + o.statuses[client.RequestStatusCanceled]; {
	case bad > 0:
		return errors.Join(err, exitWith(exitFailed, "%s did not succeed; tenantry requests show ID tells which steps stand", count(bad, "request")))
	case o.unfinished > 0 && !w.NoWait:
		return errors.Join(err, exitWith(exitUnfinished, "stopped waiting for %s; tenantry requests wait ID takes it up again, after any approval or deployment", count(o.unfinished, "request")))
	}
	return err
}

func (s *session) printDone(done tally, final bool) {
	if final {
		s.say("Done: %s.", done.done())
	} else if done != (tally{}) {
		s.say("Done so far: %s.", done.done())
	}
}
