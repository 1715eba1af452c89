package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// consolePages times the console's pages over what is stored, with a full page of approvals and a rollout over tailspin.
func (w *world) consolePages() {
	var asked api.Request
	for range 20 {
		asked = w.as("requester", w.replicas[0]).Submit(tailspin.Grant(tailspin.Vault(), uuid.New(), rig.Contributor))
	}
	rollout := rig.As[api.Rollout](w.admin.Do(http.MethodPost, "/v1/rollouts", grantOverTailspin(rig.Reader), "Prefer", "wait=60"), http.StatusAccepted)

	get := w.browser()
	var slowest string
	var most time.Duration
	for _, page := range []string{
		"/", "/requests", "/requests?by=me", "/requests?status=Failed", "/requests/new", "/requests/" + asked.ID, "/rollouts", "/rollouts/" + rollout.ID,
		// Who has access is read from Azure, so its time follows the tenant's size there and not what is stored.
		"/access?tenant=" + rig.Home.ID().String(), "/tenants", "/tenants/" + tailspin.ID().String(), "/blueprints",
	} {
		if median := timed(21, func() { get(page) }).median(); median > most {
			slowest, most = page, median
		}
	}
	w.goal("· the console's slowest page", "under 100 ms", most < 100*time.Millisecond, "%s (`%.20s`)", ms(most), slowest)
}

// browser signs the admin in to the console, and returns a way to get a page that must be there.
func (w *world) browser() func(page string) {
	browser := w.Sim.Client()
	browser.Jar, _ = cookiejar.New(nil) // It never fails.
	get := func(page string) {
		response, err := browser.Get(w.replicas[0].URL + "/console" + page)
		w.must(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		// Without a session, the answer would be the simulator's page of users.
		if w.must(err); response.StatusCode != http.StatusOK || response.TLS != nil {
			w.Fatalf("the console's %s was answered with %d: %.1000s", page, response.StatusCode, body)
		}
	}
	get("/sign-in?login_hint=admin")
	return get
}

func grantOverTailspin(role string) api.RolloutInput {
	return api.RolloutInput{
		Targets:  api.RolloutSelector{TenantIds: []api.GUID{tailspin.ID()}},
		Requests: []api.RolloutRequest{{RoleAssignment: tailspin.Grant("/subscriptions/{subscriptionId}", uuid.New(), role).RoleAssignment}},
	}
}
