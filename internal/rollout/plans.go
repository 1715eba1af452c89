package rollout

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// keepPlans makes the previewed requests the target's plans, and shows them on it.
func (b *batch) keepPlans(warnings []string) {
	t := b.target
	plans := &store.TargetPlans{Requests: make([]store.PlannedRequest, len(b.inputs)), Warnings: warnings}
	if b.tenant != nil {
		plans.Route = b.tenant.TenantInput
	}
	// What succeeded in an earlier try is left to its request.
	for position := range plans.Requests {
		plans.Requests[position] = store.PlannedRequest{Kind: b.drafts[position].Kind, Plan: governance.Plan{Target: b.drafts[position].Plan.Target}}
	}
	t.Steps, t.Warnings = nil, slices.Clone(warnings)
	for i, request := range b.previewed {
		plans.Requests[b.positions[i]] = store.PlannedRequest{
			Kind: request.Kind, Plan: request.Plan, Endings: request.Endings, Progress: request.Progress,
			Reason: request.Input.Reason, Unchanged: request.ID.IsZero(),
		}
		show(&t.TargetState, request, false)
	}
	t.Plans, t.PlanKey = plans, planKey(t, b.previewed)
}

// digest is what the rollout's hash covers of a target.
func (b *batch) digest() []byte {
	hash := sha256.New()
	fmt.Fprint(hash, b.target.Tenant, b.target.Subscription)
	for _, request := range b.previewed {
		fmt.Fprint(hash, request.Plan.Hash)
	}
	return hash.Sum(nil)
}

// templateDigest stands for a stack's template and values, which the steps also show.
var templateDigest = regexp.MustCompile(`"[0-9a-f]{64}"`)

// planKey is the same for targets whose plans differ only in their own ids, and in what is derived from those.
func planKey(t *store.RolloutTarget, requests []*governance.Request) string {
	hash := sha256.New()
	ownIDs := []string{t.Subscription.String(), "{subscription}", t.Tenant.String(), "{tenant}"}
	for _, request := range requests {
		own := slices.Clip(ownIDs)
		for position, step := range request.Steps() {
			if uuid.Validate(step.Name) == nil || step.Resource == armid.DeploymentStack {
				own = append(own, step.Name, fmt.Sprintf("{name %d}", position))
			}
			if step.NewIdentity && len(step.Principals) == 1 {
				own = append(own, step.Principals[0].String(), "{identity}")
			}
		}
		anonymous := strings.NewReplacer(own...)
		for position, step := range request.Steps() {
			effect := request.Progress[position].Effect
			if effect.Term != nil && request.Plan.Term.For > 0 {
				effect.Term = &api.Term{From: effect.Term.From}
			}
			text, _ := json.Marshal([]any{step.ID().String(), step.Summary, step.Privilege, step.Body, effect}) // all were built from JSON
			if step.Resource == armid.DeploymentStack {
				text = templateDigest.ReplaceAll(text, nil)
			}
			_, _ = anonymous.WriteString(hash, string(text)) // a hash takes everything
		}
		// An initiative's digest has its members' ids, so only the definitions' own can be compared.
		for _, id := range slices.Sorted(maps.Keys(request.Plan.ReliesOn)) {
			if _, err := armid.ParseID(id, armid.PolicyDefinition); err == nil {
				fmt.Fprint(hash, request.Plan.ReliesOn[id])
			}
		}
	}
	fmt.Fprint(hash, strings.NewReplacer(ownIDs...).Replace(strings.Join(t.Warnings, "\n")))
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// sums is what some targets' plans come to.
type sums struct {
	plan api.RolloutPlan
	// approvals is how many they need, from approvers. One lasts for lapse, and is of no use after until.
	approvals int
	approvers []api.Approver
	lapse     time.Duration
	until     time.Time
}

func newSums() *sums { return &sums{plan: api.RolloutPlan{Actions: map[string]int{}}} }

func (s *sums) add(rules *auth.Rules, b *batch) {
	for _, step := range b.target.Steps {
		if s.plan.Actions[string(step.Action)]++; step.Privileged {
			s.plan.Privileged++
		}
	}
	for i, request := range b.previewed {
		verdict := b.drafts[b.positions[i]].Verdict
		if len(request.Approvers) > 0 { // those are of an earlier round
			request.Approvers = nil
			verdict = rules.Judge(request, b.tenant, time.Now())
		}
		if verdict.Missing > 0 {
			s.approvals, s.approvers = max(s.approvals, verdict.Required), auth.SortedApprovers(append(s.approvers, verdict.Approvers...))
			s.lapse, s.until = min(cmp.Or(s.lapse, verdict.Lapse), verdict.Lapse), governance.Earliest(s.until, request.Plan.Term.Until)
		}
	}
}

// applyTo makes the sums the rollout's plan, and has it await the approvals that they need.
func (s *sums) applyTo(r *store.Rollout, now time.Time) {
	if r.Plan = s.plan; s.approvals == 0 || final(r) {
		return
	}
	r.Status, r.Waiting, r.ApprovalsRequired, r.MayApprove = api.RolloutStatusAwaitingApproval, nil, s.approvals, s.approvers
	r.ApprovalLasts, r.LapsesAt = s.lapse, governance.Earliest(now.Add(s.lapse), s.until)
}
