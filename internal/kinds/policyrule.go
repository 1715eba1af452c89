package kinds

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

var policyEffects = []string{
	"addToNetworkGroup", "append", "audit", "auditAction", "auditIfNotExists", "deny", "denyAction", "deployIfNotExists",
	"disabled", "enforceOPAConstraint", "enforceRegoPolicy", "enforceSetting", "manual", "modify", "mutate",
}

func remediating(effect string) bool {
	return strings.EqualFold(effect, "deployIfNotExists") || strings.EqualFold(effect, "modify")
}

func hasCaseless(list []string, text string) bool {
	return slices.ContainsFunc(list, func(entry string) bool { return strings.EqualFold(entry, text) })
}

// checkRule checks a rule's outline, its effect and, given declarations, its use of them.
func (p *planning) checkRule(rule json.RawMessage, declared *params.Declarations) {
	var outline struct {
		If   members
		Then struct{ Effect string }
	}
	if json.Unmarshal(rule, &outline) != nil || len(outline.If) == 0 || outline.Then.Effect == "" {
		p.fault("/policyRule", "InvalidRule", `A rule is written {"if": {…}, "then": {"effect": "…"}}.`)
		return
	}
	switch policy, err := azure.ParsePolicy(armid.ID{}, encode(envelope[members]{Properties: members{"policyRule": rule}})); {
	case err != nil:
		p.fault("/policyRule/then/details", "InvalidRule", "The details cannot be used: %v.", err)
	case expr.Is(policy.Effect):
	case !hasCaseless(policyEffects, policy.Effect):
		p.fault("/policyRule/then/effect", "InvalidEffect", "There is no effect %q; %s.", rawjson.Brief(policy.Effect), params.Suggest(policy.Effect, policyEffects))
	case remediating(policy.Effect) && len(policy.Roles) == 0:
		p.fault("/policyRule/then/details", "InvalidRule", "The effect %s needs roleDefinitionIds, the roles with which it changes resources.", policy.Effect)
	}
	if declared != nil {
		reads := newParameterReads(declared)
		reads.wrong = p.fault
		reads.scan(rule, "policyRule")
		p.refuseUnread(reads)
	}
}

// parameterReads finds which of a definition's parameters its expressions read.
type parameterReads struct {
	declared *params.Declarations
	read     map[*params.Declaration]bool
	// unsure is set once an expression may read any parameter.
	unsure bool
	// wrong hears of each faulty expression, if it is set.
	wrong func(field, code, format string, args ...any)
}

func newParameterReads(declared *params.Declarations) *parameterReads {
	return &parameterReads{declared: declared, read: map[*params.Declaration]bool{}}
}

// scan looks at each expression on its own, since a rule may nest deeper than an expr.Template.
func (r *parameterReads) scan(raw json.RawMessage, path ...string) {
	value, _ := rawjson.Decode(raw) // it was part of a request that decoded
	r.walk(value, path)
}

// deployedTemplate has parameters of its own.
var deployedTemplate = []string{"policyRule", "then", "details", "deployment", "properties", "template"}

func (r *parameterReads) walk(value any, path []string) {
	switch value := value.(type) {
	case map[string]any:
		if !slices.EqualFunc(path, deployedTemplate, strings.EqualFold) {
			for _, key := range slices.Sorted(maps.Keys(value)) {
				r.walk(value[key], append(path, key))
			}
		}
	case []any:
		for i, element := range value {
			r.walk(element, append(path, strconv.Itoa(i)))
		}
	case string:
		if expr.Is(value) {
			r.expression(value, path)
		}
	}
}

func (r *parameterReads) expression(text string, path []string) {
	template, err := expr.Compile(encode(text))
	if err != nil {
		r.unsure = true
		r.report(path, params.CodeInvalidExpression, "The expression cannot be read: "+err.Error()+".")
		return
	}
	for _, call := range template.Calls() {
		switch declaration, declared := r.declared.Lookup(call.Subject); {
		case call.Name != "parameters":
		case declared:
			r.read[declaration] = true
		case call.Subject == "":
			r.unsure = true
		default:
			r.report(path, params.CodeUnknown, "Declare what the rule reads: "+r.declared.Unknown(call.Subject).Detail+".")
		}
	}
}

func (r *parameterReads) report(path []string, code, detail string) {
	if r.wrong != nil {
		r.wrong(rawjson.Pointer(path...), code, "%s", detail)
	}
}

func (p *planning) refuseUnread(reads *parameterReads) {
	for _, declaration := range reads.declared.All() {
		if !reads.read[declaration] && !reads.unsure {
			p.fault(governance.Pointer("/parameters", declaration.Name), "ParameterUnused",
				`Azure refuses a parameter that nothing reads. Remove it, or read it with "[parameters('%s')]"; "[[", as in an ARM template, makes that plain text.`, declaration.Name)
		}
	}
}
