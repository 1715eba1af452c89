package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/google/uuid"

	document "github.com/tenantry/tenantry/api"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/process"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// untimed are the operations that everyRoute leaves out, and why.
var untimed = map[string]string{
	"receiveHook":  "after its signature is checked, it is submitRequest",
	"validateHook": "it is a handshake that reads nothing",
}

// everyRoute times each operation, the main commands and the console's pages, with 300 customers and with 3,000.
func everyRoute(b *bench) {
	client, err := process.Build(b.ctx, b.dir, "tenantry")
	b.must(err)
	few, many := takeTour(b, 300, client), takeTour(b, 3000, client)
	growth := func(name string) float64 { return many.times[name].Seconds() / few.times[name].Seconds() }
	top := func(work string, names []string, by func(string) float64) {
		slices.SortFunc(names, func(x, y string) int { return cmp.Compare(by(y), by(x)) })
		var rows []string
		for _, name := range names[:5] {
			rows = append(rows, fmt.Sprintf("`%s` %s, then %s", name, ms(few.times[name]), ms(many.times[name])))
		}
		b.figure(work, "%s", strings.Join(rows, "; "))
	}
	var whole, rest []string
	for name := range many.times {
		if strings.HasSuffix(name, onFleet) {
			whole = append(whole, name)
		} else {
			rest = append(rest, name)
		}
	}
	seconds := func(name string) float64 { return many.times[name].Seconds() }
	top(fmt.Sprintf("%d routes, commands and pages, with 300 customers and then 3,000: the slowest that cover them all", len(many.times)), whole, seconds)
	top("· of those, the ones that grow most", whole, growth)
	top("· the slowest of the rest", rest, seconds)
	top("· of the rest, the ones that grow most", rest, growth)
}

// onFleet ends the name of work that covers every customer, and so must grow with their number.
const onFleet = " (fleet)"

// tour keeps the least time of each piece of work, which is the one that other load has disturbed least.
type tour struct {
	*world
	// operations leads from a call to its operationId, and left has those that have not been called.
	operations *http.ServeMux
	ids        map[string]string
	left       map[string]bool
	times      map[string]time.Duration
	// customer is one of the fleet, and rollout has succeeded on all of it.
	customer api.RolloutTarget
	rollout  string
}

func takeTour(b *bench, customers int, client string) *tour {
	b.cleanUp()
	t := &tour{world: b.world(sandbox.Options{Customers: customers}, 1), times: map[string]time.Duration{}}
	t.readDocument()
	done := t.settled(rig.As[api.Rollout](t.admin.Do(http.MethodPost, "/v1/rollouts", fleetLocations("first", "")), http.StatusAccepted).ID)
	if t.awaitConfirmed(); done.Counts.Succeeded != customers {
		b.Fatalf("the rollout ended with %+v: %+v", done.Counts, done.Failures)
	}
	t.rollout = "/rollouts/" + done.ID
	t.customer = rig.Get[api.RolloutTargetList](t.admin, "/v1"+t.rollout+"/targets?limit=1").Value[0]
	_, err := t.db.Exec(b.ctx, "ANALYZE")
	b.must(err)

	browse := t.browser()
	for round := range 3 {
		t.reads()
		t.requests()
		t.blueprints(browse)
		t.webhooks()
		t.tenants(round)
		t.pages(browse)
		t.commands(client)
	}
	t.steering()
	if len(t.left) > 0 {
		b.Fatalf("these operations are neither timed nor excused: %v", slices.Sorted(maps.Keys(t.left)))
	}
	return t
}

func (t *tour) readDocument() {
	var parsed struct {
		Paths map[string]map[string]yaml.RawMessage `yaml:"paths"`
	}
	t.must(yaml.Unmarshal(document.Document, &parsed))
	t.operations, t.ids, t.left = http.NewServeMux(), map[string]string{}, map[string]bool{}
	for route, methods := range parsed.Paths {
		delete(methods, "parameters")
		for method, text := range methods {
			var operation struct {
				ID string `yaml:"operationId"`
			}
			t.must(yaml.Unmarshal(text, &operation))
			pattern := strings.ToUpper(method) + " " + route
			t.operations.Handle(pattern, http.NotFoundHandler())
			if t.ids[pattern] = operation.ID; untimed[operation.ID] == "" {
				t.left[operation.ID] = true
			}
		}
	}
}

func (t *tour) time(name string, work func()) {
	took := timed(1, work)[0]
	t.times[name] = min(took, cmp.Or(t.times[name], took))
}

// call times a call that must succeed, under its operationId and a note. Its route is a method and a path.
func (t *tour) call(user *rig.User, route string, body any, note string) (answer rig.Answer) {
	method, address, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.ctx, method, address, http.NoBody)
	t.must(err)
	_, pattern := t.operations.Handler(request)
	delete(t.left, t.ids[pattern])
	t.time(t.ids[pattern]+note, func() { answer = user.Do(method, address, body) })
	if answer.Status >= http.StatusMultipleChoices {
		t.Fatalf("%s was answered with %d: %.1000s", route, answer.Status, answer.Body)
	}
	return answer
}

// each times the admin's calls that have no body.
func (t *tour) each(routes ...string) {
	for _, route := range routes {
		t.call(t.admin, route, nil, "")
	}
}

// settled returns a rollout once it has ended or is paused.
func (t *tour) settled(id string) (rollout api.Rollout) {
	for rollout.FinishedAt.IsZero() && rollout.Status != api.RolloutStatusPaused {
		rollout = rig.As[api.Rollout](t.admin.Do(http.MethodGet, "/v1/rollouts/"+id, nil, "Prefer", "wait=60"), http.StatusOK)
	}
	return rollout
}

// fleetLocations is a rollout of one step, with more of its fields ahead.
func fleetLocations(name, fields string) string {
	return `{` + fields + `"targets": {"labels": {"fleet": "true"}}, "requests": [{"policyAssignment": {"scope": "/subscriptions/{subscriptionId}",
		"name": "` + name + `", "policyDefinitionId": "` + rig.AllowedLocations + `", "parameters": {"listOfAllowedLocations": ["westeurope"]}}}]}`
}

func (t *tour) reads() {
	id, rollout := t.customer.TenantID.String(), "/v1"+t.rollout
	request := t.admin.Request(t.customer.RequestIds[0])
	t.each("GET /v1/me", "GET /v1/installation", "GET /v1/requests", "GET /v1/requests/"+request.ID, "GET /v1/assignments", "GET /v1/assignments/"+request.AssignmentID,
		"GET /v1/tenants", "GET /v1/tenants/"+id, "GET /v1/tenants/"+id+"/unmanaged", "GET /v1/events", "GET /v1/access?tenantId="+id, "GET /v1/access/history",
		"GET /v1/rollouts", "GET "+rollout, "GET "+rollout+"/targets", "GET "+rollout+"/targets/"+t.customer.SubscriptionID.String())
	t.call(t.admin, "GET /v1/discovery", nil, onFleet)
	t.call(t.admin, "POST /v1/rollouts?dryRun=true", fleetLocations("second", ""), " dry run"+onFleet)
	t.call(t.admin, "GET /v1/access/history?format=csv", nil, " as CSV"+onFleet)
}

func (t *tour) requests() {
	requester, principal := t.as("requester", t.replicas[0]), uuid.New()
	ask := func() (string, api.Request) {
		asked := rig.As[api.Request](t.call(requester, "POST /v1/requests", tailspin.Grant(tailspin.Vault(), principal, rig.Contributor), ""), http.StatusAccepted)
		return "POST /v1/requests/" + asked.ID, asked
	}
	at, _ := ask()
	t.call(t.admin, "GET /v1/requests?approvable=true", nil, " approvable")
	t.call(requester, at+"/cancel", nil, "")
	again := rig.As[api.Request](t.call(requester, at+"/retry", nil, ""), http.StatusAccepted)
	t.call(t.admin, "POST /v1/requests/"+again.ID+"/reject", api.RejectionInput{Reason: "No"}, "")
	at, asked := ask()
	t.call(t.admin, at+"/approve", api.ApprovalInput{PlanHash: asked.Plan.Hash}, "")
	t.admin.Succeeded(asked)
	t.call(t.admin, "POST /v1/principals/"+principal.String()+"/offboard", "{}", "")
	t.call(t.admin, "POST /v1/requests/batch", api.Batch{Requests: grants(10, 2)}, "")

	offered := t.admin.Run(rig.Woodgrove.Delegate(rig.Woodgrove.Subscription(1), "managed"))
	t.each("GET /v1/requests/"+offered.ID+"/template", "POST /v1/requests/"+offered.ID+"/cancel")

	// The sandbox's rules ask for approvals in tailspin alone.
	propose := func() api.Rollout {
		return rig.As[api.Rollout](requester.Do(http.MethodPost, "/v1/rollouts", grantOverTailspin(rig.Contributor)), http.StatusAccepted)
	}
	wanted, unwanted := propose(), propose()
	t.call(t.admin, "GET /v1/rollouts?approvable=true", nil, " approvable")
	t.call(t.admin, "POST /v1/rollouts/"+unwanted.ID+"/reject", api.RejectionInput{Reason: "No"}, "")
	t.call(t.admin, "POST /v1/rollouts/"+wanted.ID+"/approve", api.ApprovalInput{PlanHash: wanted.Plan.Hash}, "")
	t.settled(wanted.ID)
}

func (t *tour) blueprints(browse func(page string)) {
	at := "/v1/blueprints/" + uuid.NewString()
	const draft = `{"properties": {"targetScope": "subscription", "resourceGroups": {"network": {"name": "rg-network", "location": "westeurope"}}}}`
	t.call(t.admin, "PUT "+at, draft, "")
	t.each("DELETE " + at)
	t.call(t.admin, "PUT "+at, draft, "")
	t.call(t.admin, "POST "+at+"/versions", api.BlueprintVersionInput{Version: "1"}, "")
	t.each("GET /v1/blueprints", "GET "+at, "GET "+at+"/versions", "GET "+at+"/versions/1", "GET "+at+"/versions/1/schema", "GET "+at+"/versions/1/diff?from=1")
	t.time("/console/blueprints/ID", func() { browse("/blueprints/" + path.Base(at)) })
}

func (t *tour) webhooks() {
	receiver := httptest.NewServer(&endpoint{})
	defer receiver.Close()
	made := t.call(t.admin, "POST /v1/webhooks", api.WebhookInput{URL: receiver.URL}, "")
	at := "/v1/webhooks/" + rig.As[api.Webhook](made, http.StatusCreated).ID
	t.each("GET /v1/webhooks", "GET "+at, "POST "+at+"/ping", "POST "+at+"/rotate", "POST "+at+"/replay", "GET "+at+"/deliveries", "DELETE "+at)
}

func (t *tour) tenants(round int) {
	at := "/v1/tenants/" + t.customer.TenantID.String()
	t.each("POST "+at+"/verify", "POST "+at+"/sweep", "POST "+at+"/pause", "POST "+at+"/resume", "POST /v1/installation/pause", "POST /v1/installation/resume")

	// Another customer leaves in each round.
	fleet := rig.Get[api.RolloutTargetList](t.admin, fmt.Sprintf("/v1%s/targets?limit=%d", t.rollout, 2+round)).Value
	leaving := "/v1/tenants/" + fleet[len(fleet)-1].TenantID.String()
	t.call(t.admin, "POST "+leaving+"/offboard", `{"mode": "remove"}`, "")
	t.awaitConfirmed()
	t.call(t.admin, "PUT "+leaving, api.TenantInput{DisplayName: "Leaving", Access: api.AccessLighthouse, Credential: "home"}, "")
	t.each("DELETE " + leaving)
}

func (t *tour) pages(browse func(page string)) {
	id := t.customer.TenantID.String()
	for name, page := range map[string]string{
		"/": "/", "/requests" + onFleet: "/requests", "/requests/new" + onFleet: "/requests/new", "/requests/ID": "/requests/" + t.customer.RequestIds[0],
		"/rollouts": "/rollouts", "/rollouts/ID": t.rollout, "/rollouts/ID/targets/ID": t.rollout + "/targets/" + t.customer.SubscriptionID.String(),
		"/access" + onFleet: "/access?tenant=" + id, "/tenants" + onFleet: "/tenants", "/tenants/ID": "/tenants/" + id, "/blueprints": "/blueprints",
	} {
		t.time("/console"+name, func() { browse(page) })
	}
}

func (t *tour) commands(client string) {
	id, rollout := t.customer.TenantID.String(), path.Base(t.rollout)
	policy := `{"tenantId": "` + id + `", "policyAssignment": {"scope": "/subscriptions/` + t.customer.SubscriptionID.String() + `", "name": "tags",
		"policyDefinitionId": "` + rig.InheritTag + `", "parameters": {"tagName": "project"}, "identity": {"type": "SystemAssigned"}}}`
	for name, rest := range map[string]string{
		"whoami": "", "plan": "-", "apply": "-", "requests list": "", "assignments list": "", "events": "", "export": "--tenant " + id,
		"tenants list" + onFleet: "--limit 0", "tenants show": id, "tenants verify": id, "rollout show": rollout, "rollout targets" + onFleet: rollout + " --limit 0",
	} {
		command := exec.CommandContext(t.ctx, client, strings.Fields(strings.TrimSuffix(name, onFleet)+" "+rest)...)
		command.Env, command.Stdin = append(os.Environ(), "TENANTRY_URL="+t.admin.URL, "TENANTRY_TOKEN="+t.admin.Token), strings.NewReader(policy)
		t.time("tenantry "+name, func() {
			if output, err := command.CombinedOutput(); err != nil {
				t.Fatalf("tenantry %s: %v: %.1000s", name, err, output)
			}
		})
	}
}

// steering takes a rollout over the fleet through every action, once each. Its first target fails, and few of the rest start.
func (t *tour) steering() {
	t.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "policyAssignments/second", Status: http.StatusBadRequest, Body: `{"error": {"code": "Refused"}}`})
	input := fleetLocations("second", `"waves": ["1", "2", "3", "4"], "confirmWaves": true,`)
	id := rig.As[api.Rollout](t.call(t.admin, "POST /v1/rollouts", input, onFleet), http.StatusAccepted).ID
	for _, action := range []string{"retry", "resume", "pause", "cancel", "rollback"} {
		t.settled(id)
		t.call(t.admin, "POST /v1/rollouts/"+id+"/"+action, nil, onFleet)
	}
}
