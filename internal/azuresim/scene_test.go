package azuresim

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// setScene plants what a recording takes for granted: the scopes that it calls
// on, and the entries of its lists that it did not make itself.
func (r *replay) setScene() {
	var made []string
	for _, e := range r.exchanges {
		p := e.path()
		if e.Method == http.MethodPut {
			made = append(made, p.key)
		}
		if !slices.Contains(made, p.scopeKey()) {
			r.plantScope(parsePath(p.scope))
		}
		if target := parsePath(textOf(field(e.RequestBody, "properties", "deploymentScope"))); !slices.Contains(made, target.key) {
			r.plantScope(target)
		}
		entries, _ := field(e.ResponseBody, "value").([]value)
		for _, entry := range entries {
			id := parsePath(textOf(field(entry, "id")))
			if (id.is(typeRoleAssignment) || id.is(typeRegistrationDefinition)) && !slices.Contains(made, id.key) {
				r.plantEntry(id, entry)
			}
		}
	}
	first := r.exchanges[0]
	switch r.name {
	case "roles/authorization-failed-403":
		for _, scope := range []string{"", tailspinSub} {
			r.Remove(resourceID(scope, typeRoleAssignment, seededName("owner", tailspinTenant, scope)))
		}
	case "lighthouse/provider-not-registered-409":
		r.plant(obj{"id": tailspinSub + "/providers/Microsoft.Relay", "registrationState": "NotRegistered"})
	case "lighthouse/subscriptions-list-managed-by":
		manager := field(index(field(index(field(first.ResponseBody, "value"), 0), "managedByTenants"), 0), "tenantId")
		definition := fresh(tailspinSub, typeRegistrationDefinition)
		r.plant(with(properties("managedByTenantId", manager), "id", definition))
		r.plant(with(properties("registrationDefinitionId", definition), "id", fresh(tailspinSub, typeRegistrationAssignment)))
	case "policy/assignment-user-identity":
		r.plant(first.ResponseBody.(obj))
	case "stacks/resource-group-crud", "stacks/resource-group-deleting":
		r.plant(obj{"id": first.path().groupPath().id, "location": "westus"})
	case "stacks/stack-export-template":
		r.as("tailspin").put(first.path().parent().id, stackOf(field(first.ResponseBody, "template"))).is(201)
	}
}

// plantEntry stores a listed entry in tailspin exactly as it was recorded.
func (r *replay) plantEntry(id path, entry value) {
	r.plantScope(parsePath(id.scope))
	defer r.world.enter()()
	at, _ := r.world.locate(r.world.tenants[tailspinTenant], id)
	r.world.put(at, newObject(id.id, entry))
}

func (r *replay) plantScope(scope path) {
	if scope.group != "" {
		r.plant(obj{"id": scope.groupPath().id, "location": "westcentralus"})
	}
	switch {
	case scope.is(typeManagementGroup):
		r.plantAbove(scope)
	case scope.group != "" && !scope.is(typeResourceGroup) && !scope.is(typePolicyAssignment):
		r.plant(obj{"id": scope.id})
	}
}

// plantAbove puts a management group directly above the subscription.
func (r *replay) plantAbove(group path) {
	defer r.world.enter()()
	sub := r.world.subscriptions[lastSegment(tailspinSub)]
	if sub.tenant.group(group.key) == nil {
		r.world.put(site{tenant: sub.tenant}, newManagementGroup(sub.tenant, group.name, group.name, lastSegment(sub.managementGroup)))
		sub.managementGroup = group.key
	}
}

// prepare does what happened between two recorded exchanges: time passed, a
// principal replicated, or a scope was deleted.
func (r *replay) prepare(i int) {
	e := r.exchanges[i]
	p, code, state := e.path(), e.answered("error", "code"), e.answered("properties", "provisioningState")
	switch status := e.answered("status"); {
	case isPoll(e) && e.Status != http.StatusAccepted && (status == "" || strings.EqualFold(status, succeeded)):
		r.advance(replayTime)
	case isPoll(e) && (status == "deploying" || status == "deletingResources"):
		// The simulator reports one state for as long as a stack's operation runs.
		e.ResponseBody.(obj)["status"] = "initializing"
	case p.is(typeRemediation) && state == running:
		r.advance(replayTime / 2)
	case code == "ResourceGroupNotFound" && p.is(typeResourceGroup):
		r.advance(replayTime)
	case code == "ResourceGroupNotFound":
		r.Remove(p.groupPath().id)
	case code == "ResourceNotFound" && p.is(typeRoleAssignment):
		r.Remove(p.scope)
	case p.is(typeRoleAssignment) && e.Method == http.MethodPut:
		r.prepareGrant(i)
	case p.is(typePolicyState + "/triggerEvaluation"):
		r.plantStates()
	case r.name == "roles/delete-absent-204" && i == 13: // it went with its resource group
		r.Remove(p.id)
	}
}

// prepareGrant tells the directory what the recording shows it to have known.
func (r *replay) prepareGrant(i int) {
	e := r.exchanges[i]
	id := textOf(field(e.RequestBody, "properties", "principalId"))
	if ours, ok := r.renamed[id]; ok {
		id = ours
	}
	known := principal{tenant: tailspinTenant, kind: e.answered("properties", "principalType")}
	if e.answered("error", "code") == "PrincipalNotFound" {
		known.replicated = time.Now().Add(1000 * replayTime)
	}
	if known.kind != "" || !known.replicated.IsZero() {
		defer r.world.enter()()
		r.world.principals[id] = known
	}
}

// plantStates makes the resources that the recorded scan found, for both of its assignments.
func (r *replay) plantStates() {
	found := field(r.exchanges[11].ResponseBody, "value").([]value)
	resource := func(deployment value) string { return textOf(field(deployment, "remediatedResourceId")) }
	// ARM lists them in no order, and the simulator by id.
	slices.SortFunc(found, func(a, b value) int { return strings.Compare(resource(a), resource(b)) })
	for _, deployment := range found {
		r.plant(obj{"id": resource(deployment), "location": field(deployment, "resourceLocation")})
		for _, assignment := range r.exchanges[1:3] {
			r.plantState(resource(deployment), assignment.path().id, "pendingEvaluation", true)
		}
	}
}

func stackOf(template value, pairs ...any) obj {
	sent := properties("template", template, "actionOnUnmanage", obj{"resources": "detach"}, "denySettings", obj{"mode": "none"})
	with(sent["properties"].(obj), pairs...)
	return with(sent, "location", "westeurope")
}
