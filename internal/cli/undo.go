//nolint:bodyclose // client.Decode closes every answer.
package cli

import (
	"errors"
	"net/http"
	"slices"

	"github.com/tenantry/tenantry/client"
)

// undoing is the flags of a command that takes things away.
type undoing struct {
	Reason string `help:"Why, for approvers and the audit trail."`
	DryRun bool   `help:"Only show the plan."`
	consent
	waiting
}

// undoCall plans or submits removals. If shown is not nil, they must do no more than those plans.
type undoCall func(dryRun *bool, shown []client.Request) (*http.Response, error)

// undo shows the plan that call comes to, asks, and then makes the call for real.
func (s *session) undo(u undoing, question string, call undoCall) error {
	planned, err := client.Decode[client.RequestList](call(new(true), nil))
	// A plan needs a read of Azure. Ending access does not, and must not wait for one.
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Status == http.StatusServiceUnavailable && u.Yes && !u.DryRun {
		s.warn("warning: going on without a plan: %s", problem.Detail)
		return s.submitUndo(u, call, nil)
	}
	if err != nil {
		return err
	}
	shown := append([]client.Request{}, planned.Value...)
	if u.DryRun {
		defer s.warnOfWhatIsLeft(planned)
		return s.show(client.RequestList{Value: shown, Warnings: planned.Warnings}, func() { s.printPlan(planOfRequests(shown)) })
	}
	s.aside().printPlan(planOfRequests(shown))
	s.warnOfWhatIsLeft(planned)
	if err := s.confirm(u.consent, question); err != nil {
		return err
	}
	// With --yes nobody has read the plan, so a change to it is no reason to leave access in place.
	if u.Yes {
		shown = nil
	}
	return s.submitUndo(u, call, shown)
}

func (s *session) submitUndo(u undoing, call undoCall, shown []client.Request) error {
	accepted, err := client.Decode[client.RequestList](call(nil, shown))
	if err != nil {
		return err
	}
	defer s.warnOfWhatIsLeft(accepted)
	return s.seeThrough(accepted.Value, u.waiting)
}

// warnOfWhatIsLeft prints an offboarding's warnings, but for those that its requests' plans show.
func (s *session) warnOfWhatIsLeft(list *client.RequestList) {
	inPlans := map[string]bool{}
	for _, request := range list.Value {
		for _, warning := range request.Plan.Warnings {
			inPlans[warning] = true
		}
	}
	for _, warning := range orZero(list.Warnings) {
		if !inPlans[warning] {
			s.warn("warning: %s", warning)
		}
	}
}

// checkedFirst is for a call that takes no planHash. It plans again, and stops if that is not what was shown.
func checkedFirst(call func(dryRun *bool) (*http.Response, error)) undoCall {
	return func(dryRun *bool, shown []client.Request) (*http.Response, error) {
		if shown == nil {
			return call(dryRun)
		}
		now, err := client.Decode[client.RequestList](call(new(true)))
		if err != nil {
			return nil, err
		}
		if !slices.EqualFunc(shown, now.Value, func(a, b client.Request) bool { return a.Plan.Hash == b.Plan.Hash }) {
			return nil, exitWith(exitRefused, "nothing was done, because the plan is no longer the one shown; run the command again")
		}
		return call(dryRun)
	}
}
