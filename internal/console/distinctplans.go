package console

import (
	"cmp"
	"slices"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/handlers/edge"
)

const (
	// plansAtOnce is small, since each plan comes with the bodies of all its steps.
	plansAtOnce = 10
	// A page's plans share these between them, so that a browser can still show it.
	stepsOnPage     = 2000
	bodyBytesOnPage = 1 << 20
	// stepsInView is how many steps of a plan need no click, besides the privileged.
	stepsInView = 8
)

// distinctPlan is the plan of all the targets that have the same. Its Steps are only those that change something.
type distinctPlan struct {
	api.DistinctPlan
	unchanged int
	// omitted is how many steps are left to the page of one of its targets.
	omitted int
}

// distinctPlans reads the first few or, for an approver, all of them, since one approval covers them all.
func (v *visit) distinctPlans(id string, all bool) (plans []distinctPlan, more bool, err error) {
	room := bodyBytesOnPage
	for params := (api.ListRolloutPlansParams{Limit: plansAtOnce}); ; {
		list, err := as[api.ListRolloutPlans200JSONResponse](v.API.ListRolloutPlans(v.ctx, api.ListRolloutPlansRequestObject{ID: id, Params: params}))
		if err != nil {
			return nil, false, err
		}
		for _, listed := range list.Value {
			p := changesOf(listed)
			room = p.keepBodies(room)
			plans = append(plans, p)
		}
		params.Cursor = edge.Cursor(list.NextLink)
		if more = params.Cursor != ""; !more || !all {
			break
		}
	}
	for i := range plans {
		plans[i].keepSteps(max(stepsInView, stepsOnPage/len(plans)))
	}
	return plans, more, nil
}

func changesOf(listed api.DistinctPlan) distinctPlan {
	p := distinctPlan{DistinctPlan: listed}
	p.Steps = slices.DeleteFunc(slices.Clone(listed.Steps), func(s api.Step) bool { return !changes(s) && !s.Privileged })
	p.unchanged = len(listed.Steps) - len(p.Steps)
	slices.SortStableFunc(p.Steps, func(a, b api.Step) int { return cmp.Compare(rank(a), rank(b)) })
	return p
}

// rank is lowest for what an approver must not miss.
func rank(s api.Step) int {
	return slices.Index([]bool{s.Privileged, s.Action == api.ActionDelete, s.Adopts, s.Action != api.ActionCreate, true}, true)
}

// keepBodies drops the bodies for which there is no room, and returns the room that is left.
func (p *distinctPlan) keepBodies(room int) int {
	for i := range p.Steps {
		if room -= len(p.Steps[i].Body); room < 0 {
			p.Steps[i].Body = nil
		}
	}
	return room
}

func (p *distinctPlan) keepSteps(most int) {
	kept := p.first(most)
	p.Steps, p.omitted = p.Steps[:kept], len(p.Steps)-kept
}

// first is n, or more if that would leave out a privileged step.
func (p *distinctPlan) first(n int) int {
	for n < len(p.Steps) && p.Steps[n].Privileged {
		n++
	}
	return min(n, len(p.Steps))
}

func targetsOf(plans []distinctPlan) (n int) {
	for _, p := range plans {
		n += p.Count
	}
	return n
}
