package released_test

import (
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func driftIsRepairedWhereAskedFor(e estate) {
	e.sweep(home) // the upgrade was an outage, after which only what has been seen to match is repaired
	e.Sim.Remove(e.assignment("repair").AzureID)
	e.sweep(home)
	rig.Eventually(e.t, "the grant is back", func() bool { return len(e.grantsTo(home.User(30))) == 1 })
	require.Empty(e.t, e.grantsTo(home.User(31)), "this one's drift is only reported")
}

func doubtsSettle(e estate) {
	e.succeeds("unanswered")
	const inDoubt = "SELECT id::text FROM doubts UNION SELECT id::text FROM assignments WHERE document->>'doubtUntil' IS NOT NULL"
	rig.Eventually(e.t, "no write is in doubt", func() bool { return len(query(e.t, e.Info.DatabaseURL, pgx.RowTo[string], inDoubt)) == 0 })
	require.Empty(e.t, e.grantsTo(home.User(50)), "the grant that landed after its removal is deleted")
	require.Equal(e.t, []grant{{rig.Reader, home.Group("rg-data")}}, e.grantsTo(home.User(51)))
	require.Equal(e.t, api.OriginCreated, e.assignment("unanswered").Origin, "the killed replica's write is known as Tenantry's own")
}
