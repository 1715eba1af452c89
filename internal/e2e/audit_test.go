package e2e

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/telemetry"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestEventsSayWhoWhatAndWhy(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := reader()
	input.Reason, input.Reference = "On call", "INC-7"
	made := r.Admin.Apply(input)
	r.Admin.Apply(rig.Remove(made))
	events := rig.List[api.Event](r.As("auditor"), "/v1/events?subject="+made.ID)
	for _, event := range events {
		require.Equal(t, api.Actor{TenantID: home.ID(), ObjectID: home.User(1), Name: made.RequestedBy.Name}, event.Data.Actor)
		require.Equal(t, []string{"On call", "INC-7"}, []string{event.Data.Reason, event.Data.Reference})
	}
	written := events[1].Data
	require.Equal(t, []string{"PUT", made.Plan.Steps[0].AzureID}, []string{written.Method, written.AzureID})
	require.NoError(t, uuid.Validate(written.CorrelationID))
	require.Equal(t, []string{"assignment.activated", "assignment.removed"}, eventTypes(r.Admin, made.AssignmentID))

	before := len(rig.List[api.Event](r.Admin, "/v1/events"))
	post(r.As("outsider"), "/v1/requests?dryRun=true", input)
	r.As("outsider").Post(input)
	refusals := rig.List[api.Event](r.Admin, "/v1/events")[before:]
	require.Len(t, refusals, 1, "a dry run stores nothing")
	require.Equal(t, "tenantry.request.refused", refusals[0].Type)
	require.Equal(t, home.User(3), refusals[0].Data.Actor.ObjectID)
}

func TestAReaderOfTheFeedMissesNothingWhileManyCommit(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	other := *r.Admin
	other.URL = r.Replica().URL()
	var writers sync.WaitGroup
	for i := range 8 {
		tenant, u := []rig.Tenant{home, tailspin}[i%2], []*rig.User{r.Admin, &other}[i/2%2]
		writers.Go(func() {
			for range 15 {
				u.Run(tenant.Grant(tenant.Subscription(1), uuid.New(), rig.Reader))
			}
		})
	}
	finished := make(chan struct{})
	go func() { writers.Wait(); close(finished) }()

	var followed []api.Event
	for next, last := "/v1/events?limit=1000", false; !last; {
		select {
		case <-finished:
			last = true
		default:
		}
		page := rig.Get[api.EventList](r.Admin, next)
		followed, next = append(followed, page.Value...), page.NextLink
	}
	require.GreaterOrEqual(t, len(followed), 8*15*4)
	require.Equal(t, rig.List[api.Event](r.Admin, "/v1/events?limit=1000"), followed)
}

func TestAccessIsReadFromAzureWithLighthousesGrants(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u := r.As("auditor")
	identity := rig.Field[uuid.UUID](t, r.Admin.Apply(contoso.TagPolicy(contoso.Group("rg-app"), "tags")).Plan.Steps[1].Body, "properties", "principalId")
	local := contoso.Grant(contoso.Vault(), uuid.New(), rig.Reader)
	local.RoleAssignment.Condition = "@Resource[x] StringEquals 'y'"
	plantGrant(r, local)

	path := "/v1/access?tenantId=" + contoso.ID().String()
	all := rig.List[api.AccessEntry](u, path+"&limit=3")
	has := func(principal uuid.UUID, role string, source api.AccessEntrySource) bool {
		return slices.ContainsFunc(all, func(e api.AccessEntry) bool {
			return e.PrincipalID == principal && e.RoleName == role && e.Source == source
		})
	}
	require.True(t, has(identity, "Contributor", api.AccessEntrySourceRoleAssignment), "a cross-tenant grant")
	require.True(t, has(local.RoleAssignment.PrincipalID, "Reader", api.AccessEntrySourceRoleAssignment), "the customer's own grant")
	require.True(t, has(rig.Tenantry, "Resource Policy Contributor", api.AccessEntrySourceLighthouse), "a delegation")
	require.Len(t, rig.List[api.AccessEntry](u, path+"&principalId="+identity.String()), 1)

	rows, err := csv.NewReader(strings.NewReader(string(u.Do(http.MethodGet, path, nil, "Accept", "text/csv").Body))).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, len(all)+1)
	require.Contains(t, slices.Concat(rows...), "'@Resource[x] StringEquals 'y'")

	r.Admin.Apply(tailspin.Delegate(tailspin.Group("rg-data"), "One group"))
	require.Len(t, rig.List[api.AccessEntry](u, fmt.Sprintf("/v1/access?tenantId=%s&principalId=%s", tailspin.ID(), rig.Tenantry)), 3)

	r.Sim.AddFault(refuse("GET", contoso.Subscription(2)+"/providers/Microsoft.Authorization/roleAssignments", -1, http.StatusInternalServerError, "Broken"))
	require.Equal(t, http.StatusServiceUnavailable, u.Do(http.MethodGet, path, nil).Status, "a part must not pass for the whole")
}

func TestTheRecordsSayWhoHeldWhatOnAPastDate(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	first := r.Admin.Apply(reader())
	removed := r.Admin.Apply(rig.Remove(first))
	second := r.Admin.Apply(reader())
	heldAt := func(at time.Time) (requests []string) {
		for _, record := range rig.List[api.HoldRecord](r.Admin, "/v1/access/history?at="+url.QueryEscape(at.Format(time.RFC3339Nano))) {
			requests = append(requests, record.RequestID)
		}
		return requests
	}
	require.Empty(t, heldAt(first.CreatedAt))
	require.Equal(t, []string{first.ID}, heldAt(removed.CreatedAt))
	require.Equal(t, []string{second.ID}, heldAt(second.FinishedAt))
}

func TestOneTraceRunsFromThePOSTToEachARMCall(t *testing.T) {
	t.Parallel()
	spans := tracetest.NewSpanRecorder()
	tel, err := telemetry.Setup(t.Context(), telemetry.Options{LogWriter: t.Output()})
	require.NoError(t, err)
	tel.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	r := rig.Start(t, func(o *sandbox.Options) { o.Telemetry = tel })

	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	answer := r.Admin.Post(contoso.TagPolicy(contoso.Group("rg-app"), "tags"), "traceparent", "00-"+trace+"-00f067aa0ba902b7-01")
	r.Admin.Succeeded(rig.As[api.Request](answer, http.StatusAccepted))
	rig.Eventually(t, "the trace has the POST, the worker's run and both writes", func() bool {
		var names []string
		for _, span := range spans.Ended() {
			if span.SpanContext().TraceID().String() == trace {
				names = append(names, span.Name())
			}
		}
		all := strings.Join(names, "\n")
		return strings.Contains(all, "POST /v1/requests") && strings.Contains(all, "run policyAssignment") && strings.Count(all, "PUT") == 2
	})
}
