package main

import (
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// readsAtScale stores 10,000 requests through the API, times the reads, copies the
// rows in SQL until there are 1,000,000 requests and assignments, and times them again.
func readsAtScale(b *bench) {
	w := b.world(sandbox.Options{Subscriptions: 100}, 1)
	inputs := grants(9900, 100)
	for i := range 99 {
		inputs = append(inputs, rig.Contoso.TagPolicy(rig.Contoso.Subscription(1+i%2), fmt.Sprint("tags-", i)))
		inputs[i].Reference, inputs[i].ExpiresIn = "CHG-1", "P1D"
	}
	w.confirm(inputs)
	requester := w.as("requester", w.replicas[0])
	asked := requester.Submit(tailspin.Grant(tailspin.Vault(), tailspin.User(1), rig.Contributor))
	grant := rig.Get[api.AssignmentList](w.admin, "/v1/assignments?limit=1&kind=roleAssignment&tenantId="+tailspin.ID().String()+"&status=Active").Value[0]

	type read struct {
		user *rig.User
		path string
	}
	reads := []read{
		{w.admin, "/v1/requests/" + asked.ID}, {requester, "/v1/requests?requestedBy=me"}, {requester, "/v1/requests"},
		{w.as("approver", w.replicas[0]), "/v1/requests?approvable=true"}, {w.admin, "/v1/assignments/" + grant.ID},
	}
	contoso := "tenantId=" + rig.Contoso.ID().String()
	for list, filters := range map[string][]string{
		"/v1/requests": {"", contoso, "kind=policyAssignment", "status=Failed", "status=Succeeded", "reference=CHG-1", contoso + "&status=Succeeded", "kind=roleAssignment&status=Failed"},
		"/v1/assignments": {
			"", contoso, "kind=policyAssignment", "status=Drifted", "principalId=" + grant.RoleAssignment.PrincipalID.String(), "scope=" + grant.Scope,
			"azureId=" + url.QueryEscape(grant.AzureID), "expiresBefore=2100-01-01T00:00:00Z",
		},
		"/v1/events":         {"", contoso, "subject=" + asked.ID},
		"/v1/access/history": {"", "principalId=" + grant.RoleAssignment.PrincipalID.String()},
	} {
		for _, filter := range filters {
			reads = append(reads, read{w.admin, list + "?" + filter})
		}
	}
	measure := func() (times []time.Duration) {
		_, err := w.db.Exec(b.ctx, "ANALYZE")
		b.must(err)
		for _, r := range reads {
			times = append(times, timed(51, func() {
				if answer := r.user.Do(http.MethodGet, r.path, nil); answer.Status != http.StatusOK {
					b.Fatalf("%s: %s", r.path, answer.Body)
				}
			}).median())
		}
		return times
	}
	before := measure()
	w.multiply()
	after := measure()

	worst, slowest := 0, 0
	ratio := func(i int) float64 { return after[i].Seconds() / before[i].Seconds() }
	for i := range reads {
		if ratio(i) > ratio(worst) {
			worst = i
		}
		if after[i] > after[slowest] {
			slowest = i
		}
	}
	name := func(i int) string { return fmt.Sprintf("`%.45s`", reads[i].path) }
	b.goal(fmt.Sprintf("%d reads and filtered lists, with %d requests stored", len(reads), w.count("requests")), "within 2 times their time with 10,000", ratio(worst) <= 2,
		"at worst %.2f times (%s, %s); the slowest takes %s", ratio(worst), name(worst), ms(after[worst]), ms(after[slowest]))
	w.consolePages()
	w.memoryGoal()
}

// multiply adds 990,000 copies of tailspin's grants, each with a request, an event and a hold.
// They are newer than the rest, so a list that looked through them for a rare match would show it.
func (w *world) multiply() {
	const copies = ` t, generate_series(1, 100) n WHERE t.tenant_id = 'dddddddd-0000-4000-8000-000000000000' AND `
	const newer = `('7' || lpad(to_hex(row_number() OVER ()), 31, '0'))::uuid`
	for _, statement := range []string{
		"SET synchronous_commit = off",
		`INSERT INTO requests (tenant_id, id, caller, kind, status, content, state)
		SELECT tenant_id, ` + newer + `, caller, kind, status, content, state FROM requests` + copies + `status = 'Succeeded'`,
		`INSERT INTO assignments (tenant_id, id, position, principal_id, scope_key, azure_key, auxiliary, kind, status, resource, container, document)
		SELECT tenant_id, key, key, key, scope_key, key, auxiliary, kind, status, resource, container, document
		FROM (SELECT t.*, ` + newer + ` AS key FROM assignments` + copies + `status = 'Active') copied`,
		`INSERT INTO holds (tenant_id, id, principal_id, since, kind, record)
		SELECT tenant_id, key, key, since, kind, record FROM (SELECT t.*, ` + newer + ` AS key FROM holds` + copies + `true) copied`,
		`INSERT INTO events (tenant_id, time, type, subject, data)
		SELECT tenant_id, time, type, n || subject, data FROM events` + copies + `type = 'tenantry.request.succeeded'`,
		"CHECKPOINT",
	} {
		_, err := w.db.Exec(w.ctx, statement)
		w.must(err)
	}
}
