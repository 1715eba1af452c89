package auth

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

// mostFaults bounds the report on one file.
const mostFaults = 100

// The fields of each mapping. A test holds the schema to them.
var (
	fileFields = []string{"$schema", "rules"}
	ruleFields = []string{
		"name", "description", "callers", "tenants", "read", "plan", "request", "adopt", "endHolds", "publishBlueprints", "manageTenants",
	}
	userFields     = []string{"tenant", "objectIds"}
	callerFields   = slices.Concat(userFields, []string{"groups", "appRoles"})
	limitFields    = []string{"kinds", "scopes", "roles", "principals", "policies", "privileged"}
	requestFields  = slices.Concat(limitFields, []string{"maxDuration", "approval", "onBehalfOf", "repair", "requireReason"})
	approvalFields = []string{"count", "by", "otherTenants", "lapsesAfter"}
)

// ParseRules reads a rules file. Its error has a line for each fault, with the file, line and field.
func ParseRules(name string, text []byte) (*Rules, error) {
	document, err := textfile.ReadOne(name, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	file := &reading{document: document}
	rules := readRules(value{file: file, raw: document.JSON})
	if len(file.faults) == 0 {
		return newRules(digest(text), rules), nil
	}

	slices.SortStableFunc(file.faults, func(a, b *textfile.Error) int { return a.Line - b.Line })
	var faults []error
	for _, fault := range file.faults[:min(len(file.faults), mostFaults)] {
		faults = append(faults, fault)
	}
	if more := len(file.faults) - mostFaults; more > 0 {
		faults = append(faults, fmt.Errorf("%s: and %d more faults", name, more))
	}
	return nil, errors.Join(faults...)
}

func digest(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

func readRules(root value) (rules []*rule) {
	top, ok := root.fields(fileFields)
	if !ok {
		return nil
	}
	entries := top.get("rules")
	if !entries.is(rawjson.Array) {
		entries.expected("a list of rules, or [] to allow nothing")
		return nil
	}
	named := map[string]value{}
	for position, entry := range entries.elements() {
		m, ok := entry.fields(ruleFields)
		if !ok {
			continue
		}
		name := m.get("name")
		r := &rule{name: strings.TrimSpace(name.text()), position: position, tenants: readTenants(m.get("tenants"))}
		if first, repeated := named[r.name]; r.name == "" {
			name.expected("a name, by which refusals refer to the rule")
		} else if repeated {
			name.fault("the rule at line %d has this name too", root.file.document.Line(first.pointer))
		} else {
			named[r.name] = name
		}
		readGrants(m, r)
		rules = append(rules, r)
	}
	return rules
}

func readGrants(m mapping, r *rule) {
	faultsBefore := len(m.file.faults)
	callers := readCallers(m.get("callers"), callerFields)
	give := func(right Right, g grant) {
		g.rule, g.right = r, right
		if g.to == nil {
			g.to = callers
		}
		r.grants = append(r.grants, &g)
	}
	for _, right := range []Right{Read, Plan, PublishBlueprints, ManageTenants} {
		switch field := m.get(string(right)); {
		case field.is(rawjson.Object):
			field.fault("%s applies to whole tenants and cannot be narrowed; write true", right)
		case !field.flag():
		case right == ManageTenants && len(r.tenants.labels) > 0:
			field.fault(`whoever manages tenants sets their labels, so labels cannot limit this right; give it by tenant ids or "*"`)
		default:
			give(right, grant{})
		}
	}

	var request grant
	if m.get("request").given() {
		request = readRequest(m.get("request"), r)
		give(Request, request)
		if request.approval != nil {
			give(Approve, grant{to: request.approval.by})
		}
	}
	for _, right := range []Right{Adopt, EndHolds} {
		switch field := m.get(string(right)); {
		case field.is(rawjson.Object):
			block, _ := field.fields(limitFields)
			give(right, grant{limits: readLimits(block)})
		case !field.flag():
		case !m.get("request").given():
			field.fault("true takes the limits of this rule's request, and it has none; write kinds and scopes here")
		default:
			give(right, grant{limits: request.limits})
		}
	}
	if len(r.grants) == 0 && len(m.file.faults) == faultsBefore {
		m.fault("the rule gives no right; add read, plan, request, adopt, endHolds, publishBlueprints or manageTenants")
	}
}

func readTenants(v value) (tenants tenantSet) {
	if !v.is(rawjson.Object) {
		return tenantSet{list: readList(v, "a list of tenant ids, or a mapping with labels", parseID)}
	}
	const what = "one or more labels, such as {tier: gold}"
	m, _ := v.fields([]string{"labels"})
	labels, ok := m.get("labels").mapping(what)
	if ok && len(labels.members) == 0 {
		labels.expected(what)
	}
	for _, key := range labels.keys() {
		text := labels.get(key).text()
		if text == "" || text == wildcard {
			labels.get(key).expected("the label's one exact value")
		}
		tenants.labels = append(tenants.labels, label{key, text})
	}
	return tenants
}

func readCallers(v value, known []string) callerSet {
	callers := callerSet{}
	ways := strings.Join(known[1:], " or ")
	for _, entry := range v.some("a list whose entries each have a tenant, and " + ways) {
		m, ok := entry.fields(known)
		if !ok {
			continue
		}
		tenant, err := parseID(m.get("tenant").text())
		if err != nil {
			m.get("tenant").expected("the id of the one tenant in which they sign in")
		}
		objects, groups, roles := m.get("objectIds"), m.get("groups"), m.get("appRoles")
		if !objects.given() && !groups.given() && !roles.given() {
			m.fault(`it names nobody; add %s, or objectIds: "*" for everyone in the tenant`, ways)
		}
		if objects.given() {
			ids := readList(objects, "a list of object ids", parseID)
			if ids.all {
				ids.items = []uuid.UUID{uuid.Nil}
			}
			for _, id := range ids.items {
				callers[subject{tenant: tenant, object: id}] = true
			}
		}
		if groups.given() {
			for _, id := range readItems(groups, "a list of groups' object ids", parseID) {
				callers[subject{tenant: tenant, group: id}] = true
			}
		}
		if roles.given() {
			for _, role := range readItems(roles, "a list of app roles' values", parseAppRole) {
				callers[subject{tenant: tenant, appRole: role}] = true
			}
		}
	}
	return callers
}

func parseAppRole(text string) (string, error) {
	if strings.ContainsFunc(text, unicode.IsSpace) {
		return "", errors.New("an app role's value, unlike its display name, has no spaces")
	}
	return text, nil
}
