package generator

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// policies are made through Lighthouse, so their identities' grants cross tenants.
func (w *world) policies() {
	scope := contoso.Subscription(1)
	provider := scope + "/providers/Microsoft.Authorization"
	w.Admin.Apply(api.RequestInput{TenantID: contoso.ID(), Reference: "definition", PolicyDefinition: &api.PolicyDefinition{
		Scope: scope, Name: "audit-public-ips", Mode: "All",
		PolicyRule: json.RawMessage(`{"if": {"field": "type", "equals": "Microsoft.Network/publicIPAddresses"}, "then": {"effect": "audit"}}`),
	}})
	w.Admin.Apply(api.RequestInput{TenantID: contoso.ID(), Reference: "initiative", PolicySetDefinition: &api.PolicySetDefinition{
		Scope: scope, Name: "network",
		PolicyDefinitions: []api.PolicySetMember{{PolicyDefinitionID: provider + "/policyDefinitions/audit-public-ips"}},
	}})
	w.Admin.Apply(named("policy", contoso.TagPolicy(scope, "tags")))
	w.Admin.Apply(named("timed-policy", lasting(shortTerm, contoso.TagPolicy(contoso.Group("rg-app"), "trial"))))

	// Its end is near enough to be announced.
	w.Admin.Apply(api.RequestInput{TenantID: contoso.ID(), Reference: "exemption", PolicyExemption: &api.PolicyExemption{
		Scope: contoso.Group("rg-data"), Name: "legacy", PolicyAssignmentID: provider + "/policyAssignments/tags",
		ExemptionCategory: api.PolicyExemptionExemptionCategoryWaiver, ExpiresOn: time.Now().UTC().Add(72 * time.Hour).Truncate(time.Second),
	}})
	w.awaitRow("lapse_notices")
}

// runningRemediation is left polling a task that Azure has accepted.
func (w *world) runningRemediation() {
	scope := contoso.Subscription(1)
	const tasks = "Microsoft.PolicyInsights/remediations"
	// The read before the write must pass, so reads are throttled only while the write's answer is held back.
	w.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: tasks, Apply: true, DelayMs: 1000})
	request := w.Admin.Submit(api.RequestInput{TenantID: contoso.ID(), Reference: "remediation", Remediation: &api.Remediation{
		Scope: scope, PolicyAssignmentID: scope + "/providers/Microsoft.Authorization/policyAssignments/tags",
	}})
	rig.Eventually(w.t, "Azure has the task", func() bool { return len(w.Sim.Resources(tasks)) > 0 })
	w.throttle(http.MethodGet, tasks)
	w.awaitWaiting(request.ID, "Throttled")
}
