package released_test

import (
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

var timed = []string{"timed-role", "timed-policy", "timed-blueprint"}

// timedObjects returns the ids of what the timed requests made, as far as Azure has it.
func (e estate) timedObjects() (ids []string) {
	for _, reference := range timed {
		for _, step := range e.request(reference).Plan.Steps {
			// A blueprint's resource groups are never deleted.
			if typ := armid.Type(step.Resource); typ != armid.ResourceGroupType && e.Object(typ, step.AzureID) != nil {
				ids = append(ids, step.AzureID)
			}
		}
	}
	return ids
}

func timedHoldsEnd(e estate) {
	rig.Eventually(e.t, "nothing that was timed is in Azure", func() bool { return len(e.timedObjects()) == 0 })
	for _, reference := range timed {
		rig.Eventually(e.t, reference+" is removed", func() bool { return e.assignment(reference).Status == api.AssignmentStatusRemoved })
	}
	require.NotNil(e.t, e.policy(contoso.Subscription(1), "tags"), "it has no end")
}

func aSharedRoleGoesWithItsLastHold(e estate) {
	rig.Eventually(e.t, "the short hold has ended", func() bool { return len(e.assignment("shared-long").Holds) < 2 })
	holds := e.assignment("shared-long").Holds
	require.Len(e.t, holds, 1)
	require.Equal(e.t, e.request("shared-long").ID, holds[0].RequestID)
	require.Equal(e.t, []grant{{rig.Reader, tailspin.Group("rg-app")}}, e.grantsTo(tailspin.User(11)))

	removal := rig.Remove(e.request("shared-long"))
	removal.Removal.HoldID = holds[0].ID
	e.admin.Apply(removal)
	require.Empty(e.t, e.grantsTo(tailspin.User(11)))
}

func ownershipIsRemembered(e estate) {
	e.admin.Apply(rig.Remove(e.request("found")))
	e.admin.Apply(rig.Remove(e.request("adopted")))
	require.Len(e.t, e.grantsTo(home.User(12)), 1, "found")
	require.Empty(e.t, e.grantsTo(home.User(13)), "adopted")
	require.Len(e.t, e.grantsTo(home.User(14)), 1, "released")
}
