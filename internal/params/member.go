package params

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tenantry/tenantry/internal/params/expr"
)

// Member is what an initiative passes to one of its policies, parsed once. It
// is safe for concurrent use.
type Member struct {
	declared *Declarations
	passed   []passedValue
}

type passedValue struct {
	name     string
	to       *Declaration   // nil if the member does not declare the name
	template *expr.Template // nil if err is set
	err      error
}

// CompileMember reads a member's "parameters" against the declarations of its policy.
func CompileMember(passed map[string]json.RawMessage, member *Declarations) *Member {
	m := &Member{declared: member}
	for _, name := range slices.Sorted(maps.Keys(passed)) {
		value := passedValue{name: name}
		value.to, _ = member.Lookup(name)
		value.template, value.err = expr.Compile(Unwrap(passed[name]))
		m.passed = append(m.passed, value)
	}
	return m
}

// CheckMember is CompileMember followed by Check.
func CheckMember(initiative *Declarations, given Values, passed map[string]json.RawMessage, member *Declarations) (Values, []Fault) {
	return CompileMember(passed, member).Check(initiative, given)
}

// Check works out what the member receives when the initiative is assigned with
// the given values, which the initiative's Check returned. A value that only
// ARM can work out is nil, so Effective does not mistake it for the default.
// Only what came from the caller is judged, and a fault is named after the
// initiative's parameter. Names that the member does not declare are skipped.
func (m *Member) Check(initiative *Declarations, given Values) (resolved Values, faults []Fault) {
	resolved = make(Values, len(m.passed))
	evaluator := memberEvaluator(initiative, given)
	for _, passed := range m.passed {
		if passed.to == nil {
			continue
		}
		value := passed.evaluate(evaluator)
		resolved[passed.to.Name] = value.JSON
		if value.Origin == "" {
			continue
		}
		if fault := passed.to.Check(value.JSON); fault != nil {
			fault.Name, fault.Detail = value.Origin, "the initiative passes it to a member whose "+fault.Detail
			faults = append(faults, *fault)
		}
	}
	return resolved, faults
}

// evaluate returns the zero Value if only ARM can work it out.
func (v passedValue) evaluate(evaluator *expr.Evaluator) expr.Value {
	if v.err != nil {
		return expr.Value{}
	}
	value, _ := evaluator.Eval(v.template)
	return value
}

func memberEvaluator(initiative *Declarations, given Values) *expr.Evaluator {
	return &expr.Evaluator{Funcs: expr.Funcs{
		"concat": expr.Concat, "contains": expr.Contains, "empty": expr.Empty, "equals": expr.Equals,
		"parameters": expr.OfText(func(name string) (expr.Value, error) {
			p, ok := initiative.Lookup(name)
			if !ok {
				return expr.Value{}, expr.ErrLater
			}
			if value := given[p.Name]; value != nil {
				return expr.Value{JSON: value, Origin: p.Name}, nil
			}
			if p.Default == nil {
				return expr.Value{}, expr.ErrLater
			}
			return expr.Value{JSON: p.Default}, nil
		}),
	}}
}

// Validate judges a member of an initiative that a caller wrote: it sets every
// required parameter and no unknown one, reads only parameters that the
// initiative declares, and passes literals and defaults that fit. A fault is
// named after the member's parameter.
func (m *Member) Validate(initiative *Declarations) []Fault {
	var faults []Fault
	set := map[*Declaration]bool{}
	evaluator := memberEvaluator(initiative, nil)
	for _, passed := range m.passed {
		if passed.to == nil {
			faults = append(faults, m.declared.unknown(passed.name, len(faults) < maxSuggestions))
			continue
		}
		fault := passed.validate(initiative, evaluator)
		if set[passed.to] {
			fault = passed.to.fault(CodeDuplicate, "is given under two spellings; give it once")
		}
		if set[passed.to] = true; fault != nil {
			fault.Name = passed.name
			faults = append(faults, *fault)
		}
	}
	for _, p := range m.declared.all {
		if p.Required() && !set[p] {
			faults = append(faults, *p.Missing())
		}
	}
	return faults
}

func (v passedValue) validate(initiative *Declarations, evaluator *expr.Evaluator) *Fault {
	if v.err != nil {
		return v.to.fault(CodeInvalidExpression, "has a value that cannot be read: %v", v.err)
	}
	for _, call := range v.template.Calls() {
		if _, declared := initiative.Lookup(call.Subject); call.Name == "parameters" && call.Subject != "" && !declared {
			return v.to.fault(CodeUnknown, "reads from the initiative, where %s", initiative.Unknown(call.Subject).Detail)
		}
	}
	if value := v.evaluate(evaluator); value.JSON != nil {
		return v.to.Check(value.JSON)
	}
	return nil
}
