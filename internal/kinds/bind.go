package kinds

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// Bind returns a request's step with its late values filled in from the steps before it.
func (p *Planner) Bind(r *governance.Request, position int) (governance.Step, error) {
	return p.bind(r.ID, *r.Step(position), func(earlier int) api.Outputs { return r.Progress[earlier].Outputs })
}

func (p *Planner) bind(request governance.RequestID, step governance.Step, outputsOf func(int) api.Outputs) (governance.Step, error) {
	for _, late := range step.Late {
		value := outputsOf(late.Step)[late.Output]
		if late.Expression != nil {
			var err error
			if value, err = evaluateLate(late.Expression, outputsOf); err != nil {
				return step, err
			}
		}
		if value == nil {
			return step, fmt.Errorf("step %d gave no %s", late.Step, late.Output)
		}
		step.Body = setMember(step.Body, strings.Split(late.Pointer, "/")[1:], value)
	}
	if lateReach := ResourceOf(step.Resource).lateReach; lateReach != nil && hasLateParameters(&step) {
		step.Reaches = outside(step.Scope, step.Reaches, lateReach(request.Tenant, &step))
	}
	if identify := ResourceOf(step.Resource).identify; step.Name == "" && identify != nil {
		if err := identify(p, request, &step); err != nil {
			return step, err
		}
	}
	return step, nil
}

var pointerUnescapes = strings.NewReplacer("~1", "/", "~0", "~")

// setMember returns object with the value at a path of JSON pointer tokens.
func setMember(object json.RawMessage, path []string, value json.RawMessage) json.RawMessage {
	if len(path) == 0 {
		return value
	}
	all, key := membersOf(object), pointerUnescapes.Replace(path[0])
	all[key] = setMember(all[key], path[1:], value)
	return encode(all)
}
