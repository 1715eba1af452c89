package azuresim

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

const nonCompliant = "noncompliant"

// policyState says how one resource fares under one policy. The simulator
// evaluates no rules, so these are planted, under the resource's id.
type policyState struct {
	envelope
	Properties struct {
		AssignmentID string `json:"policyAssignmentId"`
		ReferenceID  string `json:"policyDefinitionReferenceId,omitempty"`
		Compliance   string `json:"complianceState"`
		// Pending hides the state until a scan or a re-evaluation finds it.
		Pending bool `json:"pendingEvaluation,omitempty"`
	} `json:"properties"`
}

// finding is a policy state that ARM knows, with its texts in lower case.
type finding struct {
	state                             *object
	assignment, reference, compliance string
}

func (w *world) statesUnder(at site, scope string) []*object {
	var states []*object
	for _, s := range w.shelvesBelow(at, scope) {
		for _, o := range s.ofType(typePolicyState) {
			if w.contains(at.tenant, scope, o.path) {
				states = append(states, o)
			}
		}
	}
	sortByKey(states)
	return states
}

func (w *world) findings(at site, scope string) []finding {
	var found []finding
	for _, o := range w.statesUnder(at, scope) {
		p := view[policyState](o).Properties
		if p.Pending || w.find(at.tenant, p.AssignmentID) == nil {
			continue
		}
		compliance := strings.ToLower(cmp.Or(p.Compliance, nonCompliant))
		if w.exempt(at.tenant, o) {
			compliance = "exempt"
		}
		found = append(found, finding{o, keyOf(p.AssignmentID), strings.ToLower(p.ReferenceID), compliance})
	}
	return found
}

// evaluateState makes a state known, and changes its compliance if one is given.
func (w *world) evaluateState(in *tenant, o *object, compliance string) {
	if at, ok := w.locate(in, o.path); ok && at.shelf().get(o.path) != nil {
		state := *view[policyState](o)
		state.Properties.Pending, state.Properties.Compliance = false, cmp.Or(compliance, state.Properties.Compliance)
		w.put(at, newObject(o.id, state))
	}
}

func (c *call) scan() {
	for _, o := range c.world.statesUnder(c.at, c.scopeKey()) {
		c.world.evaluateState(c.at.tenant, o, "")
	}
}

func triggerEvaluation(c *call) *reply {
	return c.accepted(c.subscriptionID()+"/providers/"+typeScanOperation, func() *reply {
		c.scan()
		return answer(http.StatusOK, operationStatus{Status: succeeded})
	})
}

type complianceCount struct {
	State string `json:"complianceState"`
	Count int    `json:"count"`
}

type summaryResults struct {
	NonCompliantResources int               `json:"nonCompliantResources"`
	NonCompliantPolicies  int               `json:"nonCompliantPolicies"`
	ResourceDetails       []complianceCount `json:"resourceDetails"`
	PolicyDetails         []complianceCount `json:"policyDetails"`
	PolicyGroupDetails    []complianceCount `json:"policyGroupDetails"`
}

type policySummary struct {
	DefinitionID string         `json:"policyDefinitionId"`
	ReferenceID  string         `json:"policyDefinitionReferenceId"`
	Effect       string         `json:"effect"`
	Results      summaryResults `json:"results"`
}

type assignmentSummary struct {
	AssignmentID string          `json:"policyAssignmentId"`
	SetID        string          `json:"policySetDefinitionId"`
	Results      summaryResults  `json:"results"`
	Policies     []policySummary `json:"policyDefinitions"`
	Groups       []struct{}      `json:"policyGroups"`
}

type summary struct {
	Results     summaryResults      `json:"results"`
	Assignments []assignmentSummary `json:"policyAssignments"`
}

func byResource(f finding) string   { return f.state.scopeKey() }
func byAssignment(f finding) string { return f.assignment }
func byReference(f finding) string  { return f.reference }

func grouped(findings []finding, by func(finding) string) map[string][]finding {
	groups := map[string][]finding{}
	for _, f := range findings {
		groups[by(f)] = append(groups[by(f)], f)
	}
	return groups
}

// tally counts groups of findings by their worst state.
func tally(findings []finding, by func(finding) string) (failing int, details []complianceCount) {
	counts := map[string]int{}
	for _, group := range grouped(findings, by) {
		worst := max(slices.IndexFunc(group, func(f finding) bool { return f.compliance == nonCompliant }), 0)
		counts[group[worst].compliance]++
	}
	details = []complianceCount{}
	for _, state := range sortedNames(counts) {
		details = append(details, complianceCount{state, counts[state]})
	}
	return counts[nonCompliant], details
}

func resultsOf(findings []finding, byPolicy func(finding) string) summaryResults {
	results := summaryResults{PolicyGroupDetails: []complianceCount{}}
	results.NonCompliantResources, results.ResourceDetails = tally(findings, byResource)
	results.NonCompliantPolicies, results.PolicyDetails = tally(findings, byPolicy)
	return results
}

// summarize counts the states under a scope, or those of one assignment or definition.
func summarize(c *call) *reply {
	f, refusal := c.filter("isCompliant", "complianceState", "policyAssignmentId")
	if refusal != nil {
		return refusal
	}
	subject, scope := parsePath(c.scope), c.scopeKey()
	narrowed := subject.is(typePolicyAssignment) || subject.is(typePolicyDefinition) || subject.is(typePolicySet)
	if narrowed {
		scope = subject.scopeKey()
	}
	findings := slices.DeleteFunc(c.world.findings(c.at, scope), func(found finding) bool {
		about := c.world.find(c.at.tenant, found.assignment).path
		if !subject.is(typePolicyAssignment) {
			about = parsePath(view[policyAssignment](c.world.find(c.at.tenant, found.assignment)).Properties.DefinitionID)
		}
		return narrowed && !strings.EqualFold(about.name, subject.name) ||
			!f.allows("policyAssignmentId", found.assignment) || !f.allows("complianceState", found.compliance) ||
			!f.allows("isCompliant", string(encode(found.compliance != nonCompliant)))
	})
	all := summary{Results: resultsOf(findings, byAssignment), Assignments: []assignmentSummary{}}
	groups := grouped(findings, byAssignment)
	for _, id := range sortedNames(groups) {
		all.Assignments = append(all.Assignments, c.summarizeAssignment(id, groups[id]))
	}
	return answer(http.StatusOK, map[string]value{"@odata.count": 1, "value": []summary{all}})
}

func (c *call) summarizeAssignment(id string, findings []finding) assignmentSummary {
	assignment := view[policyAssignment](c.world.find(c.at.tenant, id))
	one := assignmentSummary{AssignmentID: id, Results: resultsOf(findings, byReference), Policies: []policySummary{}, Groups: []struct{}{}}
	if parsePath(assignment.Properties.DefinitionID).is(typePolicySet) {
		one.SetID = assignment.Properties.DefinitionID
	}
	groups := grouped(findings, byReference)
	for _, policy := range c.world.appliedPolicies(c.at.tenant, assignment) {
		if reference := strings.ToLower(policy.ReferenceID); groups[reference] != nil {
			one.Policies = append(one.Policies, policySummary{
				strings.ToLower(policy.DefinitionID), reference, strings.ToLower(policy.effect), resultsOf(groups[reference], byReference),
			})
		}
	}
	return one
}
