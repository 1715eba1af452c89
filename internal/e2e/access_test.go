package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	document "github.com/tenantry/tenantry/api"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

var users = [...]string{"admin", "auditor", "outsider", "requester", "approver"}

// expectation is the status that each of the users gets from a route, on things in tailspin that are none of theirs.
type expectation struct {
	statuses [len(users)]int
	// stage makes what the call is about. It is run anew for each user.
	stage func(*stage) call
}

// call is the values of a path's parameters in order, then the query and the body.
type call struct {
	values []string
	query  string
	body   any
}

func about(values ...string) call { return call{values: values} }
func (c call) with(body any) call { c.body = body; return c }
func plain(*stage) call           { return call{} }
func ofTenant(*stage) call        { return about(tailspin.ID().String()) }

// The commonest rows.
var (
	readers   = [...]int{200, 200, 404, 200, 200}
	listers   = [...]int{200, 200, 403, 200, 200}
	auditors  = [...]int{200, 200, 403, 403, 403}
	managers  = [...]int{200, 403, 404, 403, 403}
	operators = [...]int{200, 403, 403, 403, 403}
	approvers = [...]int{200, 403, 404, 403, 200}
	owner     = func(status int) [5]int { return [...]int{status, 404, 404, 404, 404} }
)

var expectations = map[string]expectation{
	"getMe":              {[...]int{200, 200, 200, 200, 200}, plain},
	"getInstallation":    {listers, plain},
	"pauseInstallation":  {operators, func(s *stage) call { s.finally("/v1/installation/resume"); return call{} }},
	"resumeInstallation": {operators, plain},
	"getDiscovery":       {[...]int{200, 200, 403, 403, 403}, plain},

	"submitRequest": {[...]int{202, 403, 403, 202, 202}, func(*stage) call { return about().with(timed(reader(), "PT1H")) }},
	"submitBatch":   {[...]int{202, 403, 403, 202, 202}, func(*stage) call { return about().with(api.Batch{Requests: []api.RequestInput{reader()}}) }},
	"listRequests":  {listers, plain},
	"getRequest":    {readers, func(s *stage) call { return about(s.awaiting().ID) }},
	"cancelRequest": {managers, func(s *stage) call { return about(s.awaiting().ID) }},
	"rejectRequest": {approvers, func(s *stage) call { return about(s.awaiting().ID).with(`{"reason": "No."}`) }},
	"approveRequest": {approvers, func(s *stage) call {
		r := s.awaiting()
		return about(r.ID).with(api.ApprovalInput{PlanHash: r.Plan.Hash})
	}},
	"retryRequest":       {[...]int{202, 403, 404, 202, 202}, func(s *stage) call { return about(s.canceled()) }},
	"getRequestTemplate": {[...]int{200, 200, 404, 404, 404}, func(s *stage) call { return about(s.awaitingCustomer()) }},

	"listAssignments":   {listers, plain},
	"getAssignment":     {readers, func(s *stage) call { return about(s.awaiting().AssignmentID) }},
	"offboardPrincipal": {[...]int{202, 403, 403, 403, 403}, func(s *stage) call { return about(s.admin.Apply(reader()).RoleAssignment.PrincipalID.String()) }},

	"listTenants":    {listers, plain},
	"getTenant":      {readers, ofTenant},
	"putTenant":      {operators, func(s *stage) call { return ofTenant(s).with(s.settings(tailspin)) }},
	"deleteTenant":   {[...]int{204, 403, 404, 404, 404}, func(s *stage) call { return about(s.registered()) }},
	"pauseTenant":    {managers, func(s *stage) call { s.finally(tailspin.Path() + "/resume"); return ofTenant(s) }},
	"resumeTenant":   {managers, ofTenant},
	"offboardTenant": {managers, func(s *stage) call { return call{ofTenant(s).values, "dryRun=true", `{"mode": "remove"}`} }},
	"verifyTenant":   {readers, ofTenant},
	"sweepTenant":    {managers, ofTenant},
	"listUnmanaged":  {readers, ofTenant},

	"listEvents":        {listers, plain},
	"listAccess":        {readers, func(*stage) call { return call{query: "tenantId=" + tailspin.ID().String()} }},
	"listAccessHistory": {listers, plain},

	"listBlueprints":        {auditors, plain},
	"putBlueprint":          {[...]int{201, 403, 403, 403, 403}, func(*stage) call { return about(uuid.NewString()).with(emptyBlueprint) }},
	"getBlueprint":          {auditors, func(s *stage) call { return about(s.blueprint()) }},
	"deleteBlueprint":       {[...]int{204, 403, 403, 403, 403}, func(s *stage) call { return about(s.blueprint()) }},
	"publishBlueprint":      {[...]int{201, 403, 403, 403, 403}, func(s *stage) call { return about(s.blueprint()).with(`{"version": "2"}`) }},
	"listBlueprintVersions": {auditors, func(s *stage) call { return about(s.blueprint()) }},
	"getBlueprintVersion":   {auditors, func(s *stage) call { return about(s.blueprint(), "1") }},
	"getBlueprintSchema":    {auditors, func(s *stage) call { return about(s.blueprint(), "1") }},
	"diffBlueprintVersions": {auditors, func(s *stage) call { return call{values: []string{s.blueprint(), "1"}, query: "from=1"} }},

	"submitRollout":      {[...]int{202, 403, 403, 202, 202}, func(*stage) call { return about().with(rollout("")) }},
	"listRollouts":       {listers, plain},
	"getRollout":         {readers, func(s *stage) call { return about(s.awaitingRollout().ID) }},
	"listRolloutTargets": {readers, func(s *stage) call { return about(s.awaitingRollout().ID) }},
	"listRolloutPlans":   {readers, func(s *stage) call { return about(s.awaitingRollout().ID) }},
	"getRolloutTarget":   {readers, func(s *stage) call { return about(s.awaitingRollout().ID, path.Base(tailspin.Subscription(1))) }},
	"approveRollout": {approvers, func(s *stage) call {
		r := s.awaitingRollout()
		return about(r.ID).with(api.ApprovalInput{PlanHash: r.Plan.Hash})
	}},
	"rejectRollout":   {approvers, func(s *stage) call { return about(s.awaitingRollout().ID).with(`{"reason": "No."}`) }},
	"cancelRollout":   {managers, func(s *stage) call { return about(s.awaitingRollout().ID) }},
	"pauseRollout":    {managers, func(s *stage) call { return about(s.pausedRollout()) }},
	"resumeRollout":   {managers, func(s *stage) call { return about(s.pausedRollout()) }},
	"retryRollout":    {[...]int{409, 403, 404, 403, 403}, func(s *stage) call { return about(s.finishedRollout()) }},
	"rollbackRollout": {[...]int{202, 403, 404, 403, 403}, func(s *stage) call { return about(s.finishedRollout()) }},

	"createWebhook":       {[...]int{201, 201, 403, 201, 201}, func(s *stage) call { return about().with(s.webhookInput()) }},
	"listWebhooks":        {listers, plain},
	"getWebhook":          {owner(200), func(s *stage) call { return about(s.webhook()) }},
	"deleteWebhook":       {owner(204), func(s *stage) call { return about(s.webhook()) }},
	"rotateWebhookSecret": {owner(200), func(s *stage) call { return about(s.webhook()) }},
	"pingWebhook":         {owner(200), func(s *stage) call { return about(s.webhook()) }},
	"replayWebhook":       {owner(202), func(s *stage) call { return about(s.webhook()) }},
	"listDeliveries":      {owner(200), func(s *stage) call { return about(s.webhook()) }},

	// A hook takes its sender's proof, and a user's token is none.
	"receiveHook":  {[...]int{401, 401, 401, 401, 401}, func(*stage) call { return about("tickets").with(reader()) }},
	"validateHook": {[...]int{400, 400, 400, 400, 400}, func(*stage) call { return about("tickets") }},
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

func TestEveryRouteAnswersEveryUserAsExpected(t *testing.T) {
	t.Parallel()
	spec, err := openapi3.NewLoader().LoadFromData(document.Document)
	require.NoError(t, err)
	r := rig.Start(t)
	endpoint := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(endpoint.Close)
	// A colleague of the requester's, whose requests none of the five users has made.
	editRules(t, r, "        - dddddddd-3333-4000-8000-000000000001 # requester\n", "        - dddddddd-3333-4000-8000-000000000001\n        - "+tailspin.User(9).String()+"\n")
	colleague := r.AsWith("requester", map[string]any{"oid": tailspin.User(9)})

	routes := 0
	for template, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			routes++
			t.Run(operation.OperationID, func(t *testing.T) {
				want, ok := expectations[operation.OperationID]
				require.True(t, ok, "the route has no expectation")
				try := func(u *rig.User) rig.Answer {
					c := want.stage(&stage{t, r.Admin.In(t), colleague.In(t), endpoint.URL})
					filled := pathParameter.ReplaceAllStringFunc(template, func(string) (value string) {
						value, c.values = c.values[0], c.values[1:]
						return value
					})
					return u.In(t).Do(method, strings.TrimSuffix(filled+"?"+c.query, "?"), c.body)
				}
				var got [len(users)]int
				for i, user := range users {
					got[i] = try(r.As(user)).Status
				}
				require.Equal(t, want.statuses, got, "for %v", users)
				anonymous := http.StatusUnauthorized
				if operation.Security != nil {
					anonymous = want.statuses[2]
				}
				require.Equal(t, anonymous, try(r.WithToken("")).Status, "with no token")
			})
		}
	}
	require.Len(t, expectations, routes, "an expectation has no route")
}

// stage makes things for the routes to be about.
type stage struct {
	t                *testing.T
	admin, colleague *rig.User
	endpoint         string
}

func (s *stage) finally(route string) {
	s.t.Cleanup(func() { require.Equal(s.t, http.StatusOK, post(s.admin, route, nil).Status) })
}

func (s *stage) awaiting() api.Request { return s.colleague.Submit(contributor()) }

func (s *stage) canceled() string {
	return rig.As[api.Request](post(s.colleague, "/v1/requests/"+s.awaiting().ID+"/cancel", nil), http.StatusOK).ID
}

func (s *stage) awaitingCustomer() string {
	return s.admin.Submit(rig.Woodgrove.Delegate(rig.Woodgrove.Subscription(1), uuid.NewString())).ID
}

func (s *stage) settings(tenant rig.Tenant) api.TenantInput {
	now := rig.Get[api.Tenant](s.admin, tenant.Path())
	return api.TenantInput{DisplayName: now.DisplayName, Access: now.Access, Credential: now.Credential, Location: now.Location}
}

func (s *stage) registered() string {
	id := uuid.NewString()
	rig.As[api.Tenant](s.admin.Do(http.MethodPut, "/v1/tenants/"+id, s.settings(contoso)), http.StatusCreated)
	return id
}

const emptyBlueprint = `{"properties": {"targetScope": "subscription"}, "artifacts": {}}`

func (s *stage) blueprint() string {
	name := uuid.NewString()
	rig.As[api.Blueprint](s.admin.Do(http.MethodPut, "/v1/blueprints/"+name, emptyBlueprint), http.StatusCreated)
	rig.As[api.BlueprintVersion](post(s.admin, "/v1/blueprints/"+name+"/versions", `{"version": "1"}`), http.StatusCreated)
	return name
}

func rollout(more string) string {
	return fmt.Sprintf(`{%s "targets": {"tenantIds": [%q]}, "requests": [{"roleAssignment": {
		"scope": "/subscriptions/{subscriptionId}", "principalId": %q, "principalType": "User", "roleName": "Reader"}}]}`, more, tailspin.ID(), uuid.New())
}

func (s *stage) awaitingRollout() api.Rollout {
	return rig.As[api.Rollout](post(s.colleague, "/v1/rollouts", rollout("")), http.StatusAccepted)
}

func (s *stage) pausedRollout() string {
	return rig.As[api.Rollout](post(s.admin, "/v1/rollouts", rollout(`"waves": ["1", "100%"], "confirmWaves": true,`), "Prefer", "wait=60"), http.StatusAccepted).ID
}

func (s *stage) finishedRollout() string {
	return rig.As[api.Rollout](post(s.admin, "/v1/rollouts", rollout(""), "Prefer", "wait=60"), http.StatusAccepted).ID
}

func (s *stage) webhookInput() api.WebhookInput {
	return api.WebhookInput{URL: s.endpoint, Types: []string{"tenantry.tenant.deleted"}}
}

func (s *stage) webhook() string {
	return rig.As[api.Webhook](post(s.admin, "/v1/webhooks", s.webhookInput()), http.StatusCreated).ID
}
