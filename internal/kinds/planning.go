package kinds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/sosodev/duration"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// planning is one request on its way to a plan. Its methods note what is wrong
// and carry on where they can, so that the caller hears of all faults at once.
type planning struct {
	*Planner
	Order
	ctx      context.Context
	arm      *azure.Client
	readable Readable

	batch    *batch
	position int
	kinds    []*governance.Kind
	done     chan struct{}

	// replacement, if set, is looked up in place of the definition that has its id.
	replacement *azure.Policy

	// root is the pointer to the kind's field. Fields are named from there.
	root   string
	plan   governance.Plan
	faults governance.Faults
	// err stopped the planning. It is reported in place of the faults.
	err error
}

func (p *planning) run() {
	result := &p.batch.planned[p.position]
	defer func() {
		// This goroutine may not be the handler's, whose recovery would keep the process alive.
		if cause := recover(); cause != nil {
			result.Err = fmt.Errorf("panic while planning: %v\n%s", cause, debug.Stack())
		}
		if p.done != nil {
			close(p.done)
		}
	}()
	if len(p.kinds) != 1 {
		detail := "The request names no kind. Add one, such as roleAssignment or policyAssignment."
		if len(p.kinds) > 1 {
			detail = "The request names " + kindNames(p.kinds) + ". Give exactly one kind, and use a batch for more."
		}
		result.Err = governance.Refuse(governance.Malformed, "", "OneKindRequired", "%s", detail)
		return
	}
	kind := p.kinds[0]
	p.plan.Adopt, p.plan.Repair = p.Input.Adopt, p.Input.OnDrift == api.OnDriftRepair
	p.term(kind)
	p.root = "/" + string(kind.Name)
	if p.arm, p.err = p.Azure.For(p.Tenant); p.err == nil {
		implementations[kind.Name].plan(p)
		p.endWithDelegations(kind)
	}
	if p.err == nil {
		p.err = p.faults.Err(governance.Invalid)
	}
	*result = Planned{kind.Name, p.plan, p.err}
}

// fault notes that a field, such as "/scope", is wrong.
func (p *planning) fault(field, code, format string, args ...any) {
	p.faults.Add(p.root+field, code, format, args...)
}

// fail stops the planning for a reason that is not a field's.
func (p *planning) fail(err error) {
	if p.err != nil {
		return
	}
	if p.err = err; azure.AsError(err) != nil {
		p.err = azure.AsError(err).Problem()
	}
}

// answered reports whether ARM answered a read made for a field. A refusal is that field's fault.
func (p *planning) answered(field string, err error) bool {
	if refusal := azure.AsError(err); refusal != nil && refusal.Problem().Class == governance.Invalid {
		p.faults = append(p.faults, refusal.Problem().Under(p.root+field).Faults...)
	} else if err != nil {
		p.fail(err)
	}
	return err == nil
}

// ok reports whether nothing is wrong so far.
func (p *planning) ok() bool { return p.err == nil && len(p.faults) == 0 }

func (p *planning) warn(format string, args ...any) {
	p.plan.Warnings = append(p.plan.Warnings, fmt.Sprintf(format, args...))
}

// add appends a step and returns its position.
func (p *planning) add(step governance.Step) int {
	if step.Goal == "" {
		step.Goal = governance.Present
	}
	if step.Goal == governance.Present && step.Name != "" {
		step.Assignment = p.assignmentID(step.ID())
	}
	step.Privilege = governance.KindOf(step.Kind).PrivilegeOfStep(step.Privilege)
	if p.plan.Adopt && step.Privilege == "" && !step.NewIdentity {
		step.Privilege = adopting
	}
	p.plan.Steps = append(p.plan.Steps, step)
	return len(p.plan.Steps) - 1
}

const adopting = "it adopts what someone else made"

// target marks a step as the thing asked for.
func (p *planning) target(position int) { p.plan.Target = p.plan.Steps[position].Assignment }

// assignmentID is the id of the assignment for an ARM object that Tenantry names.
func (p *planning) assignmentID(id armid.ID) governance.AssignmentID {
	return governance.AssignmentIDFor(p.Tenant.ID, id.Key())
}

// scope reads a scope. It is zero if the text is none.
func (p *planning) scope(field, text string) armid.Scope {
	scope, err := armid.ParseScope(text)
	if err != nil {
		p.fault(field, "InvalidScope", "This is not a scope: %v.", err)
	}
	return scope
}

// id reads the id of a resource of one of these types.
func (p *planning) id(field, text string, types ...armid.Type) (armid.ID, bool) {
	id, err := armid.ParseID(text, types...)
	if err != nil {
		p.fault(field, "InvalidId", "This is not the id that is needed here: %v.", err)
	}
	return id, err == nil
}

// atHome reports whether a scope belongs to the request's tenant. One Lighthouse
// token reaches every customer, so ARM would not catch a mix-up.
func (p *planning) atHome(field string, scope armid.Scope) bool {
	return p.answered(field, p.home(scope))
}

// home returns why a scope is not the tenant's, or nil.
func (p *planning) home(scope armid.Scope) error {
	if _, err := p.arm.Home(p.ctx, scope); !p.delegatedEarlier(scope, err) {
		return err
	}
	return nil
}

// longestTerm keeps ends within what every store and client can represent.
const longestTerm = 100 * 365 * 24 * time.Hour

func (p *planning) term(kind *governance.Kind) {
	in := p.Input
	if kind.RunsOnce {
		for field, given := range map[string]bool{"/expiresIn": in.ExpiresIn != "", "/expiresAt": !in.ExpiresAt.IsZero(), "/adopt": in.Adopt, "/onDrift": in.OnDrift != ""} {
			if given {
				p.fault(field, "NotForThisKind", "A %s leaves nothing to look after, so leave out %s.", kind.Name, field[1:])
			}
		}
		return
	}
	switch left := time.Until(in.ExpiresAt); {
	case in.ExpiresIn != "" && !in.ExpiresAt.IsZero():
		p.fault("/expiresAt", "InvalidExpiry", "Give expiresIn or expiresAt, not both.")
	case in.ExpiresIn != "":
		var err error
		if p.plan.Term.For, err = ParseDuration(in.ExpiresIn); err != nil {
			p.fault("/expiresIn", "InvalidExpiry", "%q cannot be used: %v.", in.ExpiresIn, err)
		}
	case in.ExpiresAt.IsZero():
	case left <= 0 || left > longestTerm:
		p.fault("/expiresAt", "InvalidExpiry", "%s must be in the future, by at most 100 years.", in.ExpiresAt.Format(time.RFC3339))
	default:
		p.plan.Term.Until = in.ExpiresAt.UTC()
	}
}

// ParseDuration reads an ISO 8601 duration that has one length.
func ParseDuration(text string) (time.Duration, error) {
	d, err := duration.Parse(strings.ToUpper(strings.TrimSpace(text)))
	if err != nil {
		return 0, errors.New("it is not an ISO 8601 duration such as PT8H or P30D")
	}
	if d.Years != 0 || d.Months != 0 {
		return 0, errors.New("months and years vary in length, so give days, as in P30D (minutes are written PT30M)")
	}
	seconds := (((d.Weeks*7+d.Days)*24+d.Hours)*60+d.Minutes)*60 + d.Seconds
	if d.Negative || seconds < 0.001 || seconds > longestTerm.Seconds() {
		return 0, errors.New("it must be more than nothing and at most 100 years")
	}
	return d.ToTimeDuration(), nil
}

// encode is for this package's own types, which always encode.
func encode[T any](value T) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// envelope is the shape that ARM objects share.
type envelope[P any] struct {
	ID         string `json:"id,omitzero"`
	Name       string `json:"name,omitzero"`
	Location   string `json:"location,omitzero"`
	Properties P      `json:"properties"`
}

// open reads the parts of an ARM object that P names. What does not fit P is left zero.
func open[P any](object json.RawMessage) (parts envelope[P]) {
	_ = json.Unmarshal(object, &parts)
	return parts
}
