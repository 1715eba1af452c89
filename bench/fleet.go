package main

import (
	"net/http"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const fleetPolicy = `{"targets": {"labels": {"fleet": "true"}}, "requests": [{"policyAssignment": {"scope": "/subscriptions/{subscriptionId}", "name": "tags",
	"policyDefinitionId": "` + rig.InheritTag + `", "parameters": {"tagName": "project"}, "identity": {"type": "SystemAssigned"}}}]}`

func fleetRollout(b *bench) {
	thousand, calls, _ := rollOut(b, 1000)
	b.goal("A policy with an identity and its grant, to 1,000 customers", "6.5 ARM calls each", calls <= 6.5, "%s; %.2f ARM calls each", s(thousand), calls)
	if b.terraform != nil {
		theirs := b.workspace(2, func(w *workspace) string { return policyFor(w, rig.Contoso, "") })
		b.beside("Terraform, for one customer", thousand, theirs.apply(10), 10)
	}
	many, _, memory := rollOut(b, 10_000)
	growth := many.Seconds() / thousand.Seconds()
	b.goal("· to 10,000", "11 times as long, under 300 MiB", growth <= 11 && memory < 300, "%s, %.1f times as long; %d MiB", s(many), growth, memory)
}

// rollOut returns the time until every customer's assignments are read back, the ARM calls for each, and the memory.
func rollOut(b *bench, customers int) (time.Duration, float64, int) {
	b.cleanUp()
	opts := fixed(2)
	opts.Customers = customers
	w := b.world(opts, 1)
	start := time.Now()
	rollout := rig.As[api.Rollout](w.admin.Do(http.MethodPost, "/v1/rollouts", fleetPolicy), http.StatusAccepted)
	for rollout.FinishedAt.IsZero() && rollout.Status != api.RolloutStatusPaused {
		rollout = rig.As[api.Rollout](w.admin.Do(http.MethodGet, "/v1/rollouts/"+rollout.ID, nil, "Prefer", "wait=60"), http.StatusOK)
	}
	w.awaitConfirmed()
	elapsed := time.Since(start)
	if w.requireSound(); rollout.Counts.Succeeded != customers {
		b.Fatalf("the rollout ended with %+v: %+v", rollout.Counts, rollout.Failures)
	}
	calls, _ := w.calls()
	return elapsed, float64(calls) / float64(customers), w.memory()
}
