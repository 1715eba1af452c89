package auth

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

func code(p *governance.Problem) string {
	if p == nil {
		return ""
	}
	return p.Code()
}

func TestWhoMayApprove(t *testing.T) {
	t.Parallel()
	const everyone = `by: [{tenant: $tailspin, objectIds: "*"}, {tenant: $home, objectIds: $admin}]`
	strict := parse(t, file(annMay(fields{"onBehalfOf": `"*"`, "approval": "{count: 2, " + everyone + "}"}, "endHolds: true")))
	open := parse(t, file(annMay(fields{"onBehalfOf": `"*"`, "approval": "{count: 2, otherTenants: true, " + everyone + "}"})))
	for name, c := range map[string]struct {
		rules    *Rules
		approver governance.Caller
		ask      ask
		tenant   *governance.Tenant
		want     string
	}{
		"a colleague":                  {strict, bob, by(ann, role(reader, cy)), tailspin, ""},
		"the second colleague":         {strict, bob, by(ann, role(reader, cy)).approvedBy(dee), tailspin, ""},
		"twice":                        {strict, bob, by(ann, role(reader, cy)).approvedBy(bob), tailspin, "AlreadyApproved"},
		"a third":                      {strict, bob, by(ann, role(reader, ann)).approvedBy(cy, dee), tailspin, "ApprovalNotNeeded"},
		"not named":                    {open, auditor, by(ann, role(reader, cy)), tailspin, "NotAnApprover"},
		"the caller":                   {strict, ann, by(ann, role(reader, cy)).onBehalfOf(bob), tailspin, "SelfApproval"},
		"the requester":                {strict, bob, by(ann, role(reader, cy)).onBehalfOf(bob), tailspin, "SelfApproval"},
		"a beneficiary of any step":    {strict, bob, by(ann, role(reader, cy), role(reader, bob)), tailspin, "BeneficiaryApproval"},
		"a beneficiary of a release":   {strict, bob, by(ann, role(reader, bob, absent)).releasing(), tailspin, "BeneficiaryApproval"},
		"one who loses access":         {strict, bob, by(ann, role(reader, bob, others)), tailspin, ""},
		"in the group":                 {strict, inGroups(bob, team), by(ann, role(reader, cy, toTeam)), tailspin, "BeneficiaryApproval"},
		"perhaps in the group":         {strict, bob, by(ann, role(reader, cy, toTeam)), tailspin, "GroupsUnknown"},
		"not in the group":             {strict, inGroups(bob), by(ann, role(reader, cy, toTeam)), tailspin, ""},
		"from another tenant":          {strict, admin, by(ann, role(reader, cy)), tailspin, "ApproverFromAnotherTenant"},
		"not the request's tenant":     {strict, bob, by(ann, role(reader, cy)), contoso, "ApproverFromAnotherTenant"},
		"not the requester's tenant":   {strict, admin, by(ann, role(reader, cy)), home, "ApproverFromAnotherTenant"},
		"another tenant, said so":      {open, admin, by(ann, role(reader, cy)), tailspin, ""},
		"what the rules would not run": {strict, bob, by(ann, role(owner, cy, privileged)), tailspin, "NoLongerAllowed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			require.Equal(t, c.want, code(c.rules.MayApprove(c.approver, c.ask.Request, c.tenant, now)))

			// An approval that got stored anyway counts exactly if it would be accepted.
			want := c.rules.Judge(c.ask.Request, c.tenant, now).Missing
			if c.want == "" {
				want--
			}
			c.ask.Approvers = append(c.ask.Approvers, c.approver)
			require.Equal(t, want, c.rules.Judge(c.ask.Request, c.tenant, now).Missing)
		})
	}
}

func TestEachStepNeedsItsOwnApprovers(t *testing.T) {
	t.Parallel()
	rules := parse(t, file(
		annMay(fields{"roles": "$reader", "approval": "{count: 1, by: {tenant: $tailspin, objectIds: $bob}, lapsesAfter: P9D}"}),
		annMay(fields{"roles": "$contributor", "approval": "{count: 1, by: {tenant: $tailspin, groups: $team}, lapsesAfter: P8D}"}),
	))
	req, member := by(ann, role(reader, ann), role(contributor, ann)), inGroups(cy, team)
	const lapse = 8 * 24 * time.Hour
	members, person := api.Approver{TenantID: tailspin.ID, GroupID: team}, api.Approver{TenantID: tailspin.ID, ObjectID: bob.ObjectID}
	require.Equal(t, Verdict{Required: 1, Missing: 1, Lapse: lapse, Approvers: []api.Approver{members, person}}, rules.Judge(req.Request, tailspin, now))
	require.Equal(t, Verdict{Required: 2, Missing: 1, Lapse: lapse, Approvers: []api.Approver{person}}, rules.Judge(req.approvedBy(member).Request, tailspin, now))
	require.Equal(t, "ApprovalNotNeeded", code(rules.MayApprove(inGroups(dee, team), req.Request, tailspin, now)))
	require.Nil(t, rules.MayApprove(bob, req.Request, tailspin, now))
	allowed(t, rules.Judge(req.approvedBy(member, bob).Request, tailspin, now))
	require.Equal(t, "NotAnApprover", code(rules.MayApprove(bob, by(ann, role(contributor, ann)).Request, tailspin, now)))
}

func TestAnApprovalIsJudgedAgainBeforeAStepRuns(t *testing.T) {
	t.Parallel()
	rules := parse(t, file(annMay(fields{"approval": bobApproves})))
	req := by(ann, role(reader, cy, latePrincipal)).approvedBy(bob)
	require.Equal(t, Verdict{Required: 1, Lapse: DefaultLapse}, rules.Judge(req.Request, tailspin, now))

	toCy, toBob := role(reader, cy), role(reader, bob)
	allowed(t, rules.JudgeStep(req.Request, &toCy, tailspin, now))
	expect(1)(t, rules.JudgeStep(req.Request, &toBob, tailspin, now))
	later := parse(t, file(annMay(fields{"approval": "{count: 1, by: {tenant: $tailspin, objectIds: $dee}}"})))
	expect(1)(t, later.JudgeStep(req.Request, &toCy, tailspin, now))
}

func TestARequestThatComesToNeedNoApprovalCanBeMovedOn(t *testing.T) {
	t.Parallel()
	rules := parse(t, file(annMay(fields{"maxDuration": "PT8H"}), annMay(fields{"approval": bobApproves})))
	req := by(ann, role(reader, ann)).until(9 * time.Hour)
	expect(1)(t, rules.Judge(req.Request, tailspin, now))
	req.Status = api.RequestStatusAwaitingApproval
	later := now.Add(2 * time.Hour)
	allowed(t, rules.Judge(req.Request, tailspin, later))
	require.Nil(t, rules.MayApprove(bob, req.Request, tailspin, later))
	require.Equal(t, "NotAnApprover", code(rules.MayApprove(cy, req.Request, tailspin, later)))
}
