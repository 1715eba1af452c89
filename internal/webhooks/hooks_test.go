package webhooks_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func grantOf(t *testing.T, tenant rig.Tenant, role string) string {
	input := tenant.Grant(tenant.Group("rg-app"), uuid.New(), role)
	input.ExpiresIn = "PT1H"
	body, err := json.MarshalIndent(input, "", "\t")
	require.NoError(t, err)
	return string(body)
}

func signature(t *testing.T, secret, id string, at time.Time, body string) []string {
	signer, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	signed, err := signer.Sign(id, at, []byte(body))
	require.NoError(t, err)
	return []string{"webhook-id", id, "webhook-timestamp", strconv.FormatInt(at.Unix(), 10), "webhook-signature", signed}
}

func TestASignedMessageIsOneRequestOfTheHooksCaller(t *testing.T) {
	t.Parallel()
	const path = "/v1/hooks/tickets"
	r := rig.Start(t)
	sender, secret := r.WithToken(""), r.Info.Hooks["tickets"]
	send := func(id, body string) rig.Answer {
		return sender.Do(http.MethodPost, path, body, signature(t, secret, id, time.Now(), body)...)
	}
	body, answers := "\ufeff"+grantOf(t, rig.Tailspin, rig.Reader)+"\r\n", make([]rig.Answer, 4)
	var twins sync.WaitGroup
	for i := range answers {
		twins.Go(func() { answers[i] = send("msg_1", body) })
	}
	twins.Wait()
	made := r.Admin.Succeeded(rig.As[api.Request](send("msg_1", body), http.StatusAccepted))
	require.Equal(t, rig.Tailspin.User(1), made.RequestedBy.ObjectID)
	for _, answer := range answers {
		require.Equal(t, made.ID, rig.As[api.Request](answer, http.StatusAccepted).ID)
	}

	other := grantOf(t, rig.Tailspin, rig.Contributor)
	send("msg_1", other).Problem(http.StatusUnprocessableEntity, "IdempotencyKeyReused")
	require.Equal(t, http.StatusForbidden, send("msg_2", grantOf(t, rig.Tailspin, rig.Owner)).Status)
	send("msg_3", "{]").Problem(http.StatusBadRequest, "InvalidJson")
	for code, signatures := range map[string][][]string{
		"InvalidSignature": {nil, signature(t, secret, "msg_4", time.Now(), body), signature(t, string(r.Config.Console.SessionKey), "msg_4", time.Now(), other)},
		"StaleTimestamp":   {signature(t, secret, "msg_4", time.Now().Add(-time.Hour), other), signature(t, secret, "msg_4", time.Now().Add(time.Hour), other)},
	} {
		for _, headers := range signatures {
			sender.Do(http.MethodPost, path, other, headers...).Problem(http.StatusUnauthorized, code)
		}
	}
	r.Admin.Do(http.MethodPost, path, other).Problem(http.StatusUnauthorized, "InvalidSignature")
	sender.Do(http.MethodPost, "/v1/hooks/other", other).Problem(http.StatusNotFound, "NotFound")
	require.Len(t, rig.List[api.Request](r.Admin, "/v1/requests"), 1)
	require.Equal(t, api.RequestStatusAwaitingApproval, rig.As[api.Request](send("msg_4", other), http.StatusAccepted).Status)
}

const gridPath = "/v1/hooks/azure"

// startGrid returns a rig with an Event Grid hook that acts as requester, and a sender with Event Grid's token.
func startGrid(t *testing.T) (*rig.Rig, *rig.User) {
	principal := uuid.New()
	r := rig.Start(t, rig.Config(func(c *config.Config) {
		c.Hooks["azure"] = config.Hook{
			Type: config.EventGrid, Caller: c.Hooks["tickets"].Caller, SubscriptionName: "to-tenantry",
			Sender: config.Sender{TenantID: rig.Home.ID(), ObjectID: principal},
		}
	}))
	return r, r.AsWith("outsider", map[string]any{"oid": principal.String(), "scp": nil, "idtyp": "app", "roles": []string{"AzureEventGridSecureWebhookSubscriber"}})
}

// deliver names the subscription in capitals, as Event Grid does.
func deliver(sender *rig.User, body string, headers ...string) rig.Answer {
	return sender.Do(http.MethodPost, gridPath, body, append([]string{"aeg-subscription-name", "TO-TENANTRY", "aeg-event-type", "Notification"}, headers...)...)
}

func gridEvent(id, typ, data string) string {
	return fmt.Sprintf(`{"id":%q,"topic":"/topics/access","subject":"s","eventType":%q,"eventTime":"2027-03-01T09:00:00Z","dataVersion":"1","data":%s}`, id, typ, data)
}

func cloudEvent(id, typ, data string) string {
	return fmt.Sprintf(`{"specversion":"1.0","id":%q,"source":"/portal","type":%q,"data":%s}`, id, typ, data)
}

func list(events ...string) string { return "[" + strings.Join(events, ",") + "]" }

func TestEventGridsHandshakesAndToken(t *testing.T) {
	t.Parallel()
	r, grid := startGrid(t)
	anybody, validating := r.WithToken(""), []string{"aeg-event-type", "SubscriptionValidation"}
	validation := list(gridEvent("1", "Microsoft.EventGrid.SubscriptionValidationEvent", `{"validationCode":"512d38b6"}`))
	require.Equal(t, api.HookReceipt{ValidationResponse: "512d38b6"}, rig.As[api.HookReceipt](deliver(anybody, validation, validating...), http.StatusOK))
	deliver(anybody, validation, append(validating, "aeg-subscription-name", "other")...).Problem(http.StatusForbidden, "UnknownSubscription")

	origin := []string{"WebHook-Request-Origin", "eventgrid.azure.net"}
	consent := anybody.Do(http.MethodOptions, gridPath, nil, origin...)
	require.Equal(t, http.StatusOK, consent.Status)
	require.Equal(t, []string{"eventgrid.azure.net", "*", "POST"},
		[]string{consent.Header.Get("WebHook-Allowed-Origin"), consent.Header.Get("WebHook-Allowed-Rate"), consent.Header.Get("Allow")})
	for _, refused := range []rig.Answer{
		anybody.Do(http.MethodOptions, gridPath, nil, append(origin, "aeg-subscription-name", "other")...),
		anybody.Do(http.MethodOptions, "/v1/hooks/tickets", nil, origin...),
	} {
		require.Empty(t, refused.Header.Get("WebHook-Allowed-Origin"))
	}

	event := list(gridEvent("2", "Access.Wanted", grantOf(t, rig.Tailspin, rig.Reader)))
	deliver(anybody, event).Problem(http.StatusUnauthorized, "MissingToken")
	deliver(anybody, event, validating...).Problem(http.StatusBadRequest, "InvalidEvent")
	deliver(r.WithToken("none"), event).Problem(http.StatusUnauthorized, "InvalidToken")
	deliver(r.Admin, event).Problem(http.StatusForbidden, "UnknownSender")
	deliver(grid, event, "aeg-subscription-name", "other").Problem(http.StatusForbidden, "UnknownSubscription")
	require.Empty(t, rig.List[api.Request](r.Admin, "/v1/requests"))
}

func TestEventGridsEventsSubmitOnceAndAnswerByItsRetryRules(t *testing.T) {
	t.Parallel()
	r, grid := startGrid(t)
	wanted := func() string { return grantOf(t, rig.Tailspin, rig.Reader) }
	taken := func(body string, headers ...string) []string {
		return rig.As[api.HookReceipt](deliver(grid, body, headers...), http.StatusOK).RequestIds
	}

	// A passing fault is worth a retry, whatever else was refused.
	first, wrong := gridEvent("1", "Access.Wanted", wanted()), gridEvent("2", "Access.Wanted", `{"tenantId":7}`)
	r.Sim.AddFault(azuresim.Fault{URLContains: "/subscriptions", Status: http.StatusServiceUnavailable})
	require.Equal(t, http.StatusServiceUnavailable, deliver(grid, list(wrong, first)).Status)
	r.Sim.ClearFaults()
	var problem api.Problem
	rig.Eventually(t, "the fault has passed", func() bool {
		answer := deliver(grid, list(wrong, first))
		return json.Unmarshal(answer.Body, &problem) == nil && answer.Status == http.StatusBadRequest
	})
	require.Equal(t, "/0/data/tenantId", problem.Errors[0].Pointer)
	made := rig.List[api.Request](r.Admin, "/v1/requests")
	require.Len(t, made, 1)
	require.Equal(t, []string{made[0].ID}, taken(list(first)))
	r.Admin.Succeeded(made[0])

	// The same id from another source is another event.
	single := cloudEvent("1", "access.wanted", wanted())
	ids := taken(single, "Content-Type", "application/cloudevents+json; charset=utf-8")
	require.NotEqual(t, made[0].ID, ids[0])
	batch := taken(list(single, cloudEvent("2", "access.wanted", wanted()), cloudEvent("3", "Microsoft.Storage.BlobCreated", "{}")), "Content-Type", "application/cloudevents-batch+json")
	require.Len(t, batch, 2)
	require.Equal(t, ids[0], batch[0])

	// What would be refused again gets a status that Event Grid does not retry.
	unknownScope := strings.ReplaceAll(wanted(), "/resourceGroups/", "/groups/")
	require.Equal(t, http.StatusUnprocessableEntity, r.As("requester").Post(unknownScope).Status)
	require.Equal(t, http.StatusBadRequest, deliver(grid, cloudEvent("4", "access.wanted", unknownScope)).Status)
	require.Equal(t, http.StatusForbidden, deliver(grid, cloudEvent("5", "access.wanted", grantOf(t, rig.Contoso, rig.Reader))).Status)
	for _, body := range []string{"", "[", "[null]", `{"id":"6"}`} {
		deliver(grid, body).Problem(http.StatusBadRequest, "InvalidEvent")
	}
	deliver(grid, "["+strings.Repeat("0,", 5000)+"0]").Problem(http.StatusRequestEntityTooLarge, "TooManyEvents")
	require.Len(t, rig.List[api.Request](r.Admin, "/v1/requests"), 3)
}

func TestAnARMEventPromptsADriftCheck(t *testing.T) {
	t.Parallel()
	r, grid := startGrid(t)
	confirmed := func(tenant rig.Tenant) (a api.Assignment) {
		made := r.Admin.Apply(tenant.Grant(tenant.Group("rg-app"), uuid.New(), rig.Reader))
		rig.Eventually(t, "it is confirmed", func() bool {
			a = r.Admin.Assignment(made.AssignmentID)
			return !a.ConfirmedAt.IsZero()
		})
		return a
	}
	deleted := func(resource string) []string {
		event := gridEvent(uuid.NewString(), "Microsoft.Resources.ResourceDeleteSuccess", fmt.Sprintf(`{"resourceUri":%q,"status":"Succeeded"}`, resource))
		return rig.As[api.HookReceipt](deliver(grid, list(event)), http.StatusOK).AssignmentIds
	}
	readable, foreign := confirmed(rig.Tailspin), confirmed(rig.Home)
	require.Empty(t, deleted(foreign.AzureID))
	require.Empty(t, deleted(rig.Tailspin.Vault()))

	r.Sim.Remove(readable.AzureID)
	require.Equal(t, []string{readable.ID}, deleted(strings.ToLower(readable.AzureID)))
	rig.Eventually(t, "it has drifted", func() bool { return r.Admin.Assignment(readable.ID).Status == api.AssignmentStatusDrifted })
	require.Equal(t, []string{readable.ID}, deleted(rig.Tailspin.Group("rg-app")))
}
