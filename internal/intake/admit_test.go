package intake

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/testing/memory"
)

// scene is an intake on a ledger in memory, where everyone may ask for anything but has no endHolds.
type scene struct {
	*memory.Ledger
	intake *Intake
}

func (*scene) Quota(uuid.UUID, store.QuotaKey, armid.Scope) (used, allowed int, known bool) {
	return 0, 0, false
}

func newScene(t *testing.T) *scene {
	l := memory.NewLedger()
	path := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `rules:
  - name: everyone
    callers: {tenant: %s, objectIds: "*"}
    tenants: "*"
    request: {kinds: "*", scopes: "*", roles: "*", principals: "*", policies: "*", privileged: true, maxDuration: unlimited, approval: none}
`, l.Home.ID), 0o600))
	rules, err := auth.OpenRules(path)
	require.NoError(t, err)
	return &scene{l, &Intake{Options: Options{Planner: &kinds.Planner{}, Rules: rules, MaxBacklog: 100}}}
}

// admit submits the plan of a request, and returns it or the code with which it is refused.
func (s *scene) admit(wanted *governance.Request) (admitted *governance.Request, refusal string) {
	submission := Submission{Caller: wanted.Caller, Inputs: []api.RequestInput{wanted.Input}, RetryOf: wanted.RetryOf}
	requests, err := s.intake.Admit(s, submission, []Draft{{Kind: wanted.Kind, Plan: wanted.Plan, Tenant: s.Home}})
	if err != nil {
		return nil, governance.AsProblem(err).Code()
	}
	return requests[0], ""
}

func (s *scene) refusal(wanted *governance.Request) string {
	_, code := s.admit(wanted)
	return code
}

func (s *scene) definitionInUse() (definition, policy governance.Step) {
	definition, policy = s.Step(api.KindPolicyDefinition, "definition"), s.Step(api.KindPolicyAssignment, "policy")
	policy.Uses = []governance.AssignmentID{definition.Assignment}
	s.Apply(s.Ask("ann", definition))
	s.Apply(s.Ask("ann", policy))
	return definition, policy
}

func TestWhatIsInUseIsRemovedOnlyAfterItsUser(t *testing.T) {
	s := newScene(t)
	definition, policy := s.definitionInUse()
	require.Equal(t, "InUse", s.refusal(s.AskRemoval("ann", definition)))

	first, _ := s.admit(s.AskRemoval("ann", policy))
	second, _ := s.admit(s.AskRemoval("ann", definition))
	require.Equal(t, []governance.RequestID{first.ID}, second.Follows)
	require.Equal(t, "BeingRemoved", s.refusal(s.Ask("ann", policy)))
	require.Equal(t, []string{"policy"}, s.Run(first))
	require.Equal(t, []string{"definition"}, s.Run(second))
}

func TestRemovingWhatAnotherAskedForNeedsEndHolds(t *testing.T) {
	s := newScene(t)
	role := s.Step(api.KindRoleAssignment, "role")
	s.Queue(s.Ask("ann", role))
	require.Equal(t, "Forbidden", s.refusal(s.AskRemoval("bob", role)), "even before it has run")
	require.Empty(t, s.refusal(s.AskRemoval("ann", role)))
}

func TestARetryCannotUndoALaterRequest(t *testing.T) {
	s := newScene(t)
	role := s.Step(api.KindRoleAssignment, "role")
	failed := s.Queue(s.Ask("ann", role))
	governance.Finish(s, failed, governance.Failed(&api.Failure{}))
	s.Clock = s.Clock.Add(time.Second)
	s.Apply(s.AskRemoval("ann", role))

	retry := s.Ask("ann", role)
	retry.RetryOf = failed.ID
	require.Equal(t, "Superseded", s.refusal(retry))
}

func TestWeakeningAPolicyIsPrivileged(t *testing.T) {
	s := newScene(t)
	_, policy := s.definitionInUse()
	policy.Body = json.RawMessage(`{"properties": {"enforcementMode": "DoNotEnforce"}}`)
	weakened, _ := s.admit(s.Ask("ann", policy))
	require.Equal(t, api.ActionUpdate, weakened.Progress[0].Action)
	require.True(t, weakened.View().Plan.Steps[0].Privileged)
}

func TestARemovalIsTakenWhenTheBacklogIsFull(t *testing.T) {
	s := newScene(t)
	_, policy := s.definitionInUse()
	s.intake.MaxBacklog = 0
	require.Equal(t, "BacklogFull", s.refusal(s.Ask("bob", policy)))
	require.Empty(t, s.refusal(s.AskRemoval("ann", policy)))
}
