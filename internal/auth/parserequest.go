package auth

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

const mostApprovals = 10

// readRequest requires every field whose absence could be read as "no limit",
// so that a line lost from the file never widens a rule.
func readRequest(v value, r *rule) (g grant) {
	m, ok := v.fields(requestFields)
	if !ok {
		return g
	}
	g.limits, g.maxDuration = readLimits(m), forever
	if longest := m.get("maxDuration"); !longest.says("unlimited") {
		g.maxDuration = longest.duration(", or unlimited")
	}
	// Repair overrides whoever revokes the thing in Azure, which is as weighty as what is privileged.
	if g.repair = g.privileged; m.get("repair").given() {
		g.repair = m.get("repair").flag()
	}
	g.requireReason = m.get("requireReason").flag()
	if users := m.get("onBehalfOf"); users.isWildcard() {
		g.forAnyone = true
	} else if users.given() {
		g.forUsers = readCallers(users, userFields)
	}
	if approval := m.get("approval"); approval.is(rawjson.Object) {
		g.approval = readApproval(approval, r)
	} else if !approval.says("none") {
		approval.expected("none, or a mapping with count and by")
	}
	return g
}

func readLimits(m mapping) (l limits) {
	l.kinds = readList(m.get("kinds"), fmt.Sprintf("a list from %v", allKinds), parseKind)
	l.scopes = readList(m.get("scopes"), "a list of scopes such as /subscriptions/{id}", parseScope)
	l.privileged = m.get("privileged").flag()

	// A field is required by the kinds that it limits, and would mislead without them.
	applies := func(field string, kinds []api.Kind) bool {
		if l.kinds.has(api.KindRemoval) || slices.ContainsFunc(kinds, l.kinds.has) {
			return true
		}
		if m.get(field).given() && len(l.kinds.items) > 0 {
			m.get(field).fault("it limits none of this rule's kinds; leave it out, or add one of %v to kinds", kinds)
		}
		return false
	}
	if applies("roles", roleKinds) {
		l.roles = readList(m.get("roles"), "a list of role definitions' GUIDs", parseRole)
	}
	if applies("principals", roleKinds) {
		l.principals = readList(m.get("principals"), "a list of self, newIdentity and object ids", l.parsePrincipal)
		l.principals.items = slices.DeleteFunc(l.principals.items, func(id uuid.UUID) bool { return id == uuid.Nil })
	}
	if applies("policies", policyKinds) {
		l.policies = readList(m.get("policies"), "a list of definitions' or initiatives' full ids", parsePolicy)
	}
	return l
}

func parseKind(text string) (api.Kind, error) {
	for _, kind := range allKinds {
		if strings.EqualFold(text, string(kind)) {
			return kind, nil
		}
	}
	return "", errors.New("there is no such kind")
}

func parseScope(text string) (string, error) {
	scope, err := armid.ParseScope(text)
	if scope.Level() == armid.Root {
		return "", errors.New("/ is every scope")
	}
	return scopePrefix(scope), err
}

func parseRole(text string) (uuid.UUID, error) {
	role, _, err := armid.ParseRole(text)
	return role, err
}

// parsePrincipal notes the two keywords, for which it returns no id.
func (l *limits) parsePrincipal(text string) (uuid.UUID, error) {
	switch strings.ToLower(text) {
	case "self":
		l.self = true
	case "newidentity":
		l.newIdentity = true
	default:
		return parseID(text)
	}
	return uuid.Nil, nil
}

func parsePolicy(text string) (string, error) {
	id, err := armid.ParseID(text, armid.PolicyDefinition, armid.PolicySetDefinition)
	return id.Key(), err
}

func readApproval(v value, r *rule) *approval {
	faultsBefore := len(v.file.faults)
	m, _ := v.fields(approvalFields)
	a := &approval{by: readCallers(m.get("by"), callerFields), otherTenants: m.get("otherTenants").flag(), lapse: DefaultLapse}
	if lapse := m.get("lapsesAfter"); lapse.given() {
		a.lapse = lapse.duration("")
	}
	var err error
	if a.count, err = strconv.Atoi(m.get("count").text()); err != nil || a.count < 1 || a.count > mostApprovals {
		m.get("count").expected(fmt.Sprintf("a number from 1 to %d", mostApprovals))
	}
	if len(v.file.faults) > faultsBefore {
		return a
	}

	// The rest are rules under which no request could ever be approved.
	onlyPeople, outsiders := true, false
	for name := range a.by {
		onlyPeople = onlyPeople && name.object != uuid.Nil
		outsiders = outsiders || (len(r.tenants.items) > 0 && !r.tenants.has(name.tenant))
	}
	if onlyPeople && len(a.by) < a.count {
		m.get("count").fault("it is more than the %d named under by", len(a.by))
	}
	if outsiders && !a.otherTenants {
		m.get("by").fault("it names approvers from outside the rule's tenants, who count only with otherTenants: true")
	}
	return a
}
