package released_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/throttle"
)

// documents is the type of each JSON column.
var documents = map[string]reflect.Type{
	"assignments.document":          reflect.TypeFor[governance.Assignment](),
	"blueprint_versions.definition": reflect.TypeFor[blueprint.Definition](),
	"blueprint_versions.summary":    reflect.TypeFor[api.BlueprintVersion](),
	"blueprints.definition":         reflect.TypeFor[blueprint.Definition](),
	"blueprints.summary":            reflect.TypeFor[api.Blueprint](),
	"budgets.learned":               reflect.TypeFor[throttle.Limit](),
	"deliveries.record":             reflect.TypeFor[api.Delivery](),
	"events.data":                   reflect.TypeFor[api.EventData](),
	"holds.record":                  reflect.TypeFor[api.HoldRecord](),
	"requests.content":              reflect.TypeFor[governance.Content](),
	"requests.state":                reflect.TypeFor[governance.State](),
	"rollout_targets.document":      reflect.TypeFor[store.TargetState](),
	"rollout_targets.failure":       reflect.TypeFor[api.Failure](),
	"rollout_targets.plans":         reflect.TypeFor[store.TargetPlans](),
	"rollouts.content":              reflect.TypeFor[store.RolloutContent](),
	"rollouts.input":                reflect.TypeFor[api.RolloutInput](),
	"rollouts.state":                reflect.TypeFor[store.RolloutState](),
	"tenants.settings":              reflect.TypeFor[api.TenantInput](),
	"webhooks.owner":                reflect.TypeFor[governance.Caller](),
	"webhooks.settings":             reflect.TypeFor[store.WebhookSettings](),
}

func (l losses) writeBack(t *testing.T, column string, stored []byte) {
	t.Helper()
	document := reflect.New(documents[column]).Interface()
	if err := json.Unmarshal(stored, document); err != nil {
		l[column] = "cannot be read: " + err.Error()
		return
	}
	written, err := json.Marshal(document)
	require.NoError(t, err)
	l.compare(column, decode(t, stored), decode(t, written))
}

// Nothing is excused here: what a migration leaves in a document, the service must keep.
func TestEveryMigratedDocumentSurvivesBeingWrittenBack(t *testing.T) {
	t.Parallel()
	released := stoppedAgo(t, 0)
	url := released.load()
	released.upgrade(url)

	// River's documents are its own. The jobs' arguments are shown to be read by the jobs being done.
	columns := query(t, url, pgx.RowToStructByPos[struct{ Table, Name string }], `
		SELECT table_name::text, column_name::text FROM information_schema.columns
		WHERE table_schema = 'public' AND data_type IN ('json', 'jsonb') AND table_name NOT LIKE 'river%'`)
	require.Len(t, documents, len(columns), "name the type of each JSON column")
	lost := losses{}
	for _, column := range columns {
		selection := fmt.Sprintf("SELECT %[1]q::text FROM %[2]q WHERE %[1]q IS NOT NULL", column.Name, column.Table)
		for _, stored := range query(t, url, pgx.RowTo[string], selection) {
			lost.writeBack(t, column.Table+"."+column.Name, []byte(stored))
		}
	}
	lost.report(t)
}
