package rollout_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tenantry/tenantry/internal/testing/shared"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestLargePlansAreMadeAndStartedAFewAtATime(t *testing.T) {
	shared.SkipIfShort(t)
	t.Parallel()
	const total = 12
	r := rig.Start(t, customers(total))
	initiative := &api.PolicySetDefinition{Scope: anywhere, Name: "large", PolicyDefinitions: []api.PolicySetMember{{
		PolicyDefinitionID: rig.AllowedLocations,
		Parameters:         api.Parameters{"listOfAllowedLocations": json.RawMessage(fmt.Sprintf("[%q]", strings.Repeat("x", 990_000)))},
	}}}
	db, err := pgx.Connect(t.Context(), r.Info.DatabaseURL)
	require.NoError(t, err)
	defer db.Close(t.Context())
	// The triggers note the transaction in which each target is planned, and in which it starts.
	_, err = db.Exec(t.Context(), `
		CREATE TABLE noted (operation text, transaction xid8);
		GRANT INSERT ON noted TO PUBLIC;
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO noted VALUES (TG_OP, pg_current_xact_id()); RETURN NULL; END';
		CREATE TRIGGER note AFTER INSERT OR UPDATE ON rollout_targets FOR EACH ROW WHEN (NEW.status <> 'Succeeded') EXECUTE FUNCTION note()`)
	require.NoError(t, err)

	input := api.RolloutInput{Targets: fleet, Requests: []api.RolloutRequest{{PolicySetDefinition: initiative}}}
	rollout := rig.As[api.Rollout](post(r.Admin, rollouts, input), http.StatusAccepted)
	require.Equal(t, total, rests(r.Admin, rollout, api.RolloutStatusSucceeded).Counts.Succeeded)

	for _, operation := range []string{"INSERT", "UPDATE"} {
		var most int
		require.NoError(t, db.QueryRow(t.Context(), "SELECT count(*) FROM noted WHERE operation = $1 GROUP BY transaction ORDER BY 1 DESC LIMIT 1", operation).Scan(&most))
		require.LessOrEqual(t, most, 2, operation)
	}
}
