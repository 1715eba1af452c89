package released_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// documents has, for each JSON column, the type into which the service reads it.
var documents = map[string]func([]byte) ([]byte, error){
	"tenants.settings":              through[api.TenantInput],
	"requests.content":              through[governance.Content],
	"requests.state":                through[governance.State],
	"assignments.document":          through[governance.Assignment],
	"holds.record":                  through[api.HoldRecord],
	"events.data":                   through[api.EventData],
	"blueprints.summary":            through[api.Blueprint],
	"blueprints.definition":         through[blueprint.Definition],
	"blueprint_versions.summary":    through[api.BlueprintVersion],
	"blueprint_versions.definition": through[blueprint.Definition],
	"rollouts.content":              through[store.RolloutContent],
	"rollouts.state":                through[store.RolloutState],
	"rollouts.input":                through[api.RolloutInput],
	"rollout_targets.failure":       through[*api.Failure],
	"rollout_targets.document":      through[store.TargetState],
	"rollout_targets.plans":         through[*store.TargetPlans],
	"webhooks.owner":                through[governance.Caller],
	"webhooks.settings":             through[store.WebhookSettings],
	"deliveries.record":             through[api.Delivery],
}

// through returns what would be written back after reading a document.
func through[T any](stored []byte) ([]byte, error) {
	var document T
	if err := json.Unmarshal(stored, &document); err != nil {
		return nil, err
	}
	return json.Marshal(&document)
}

func (l losses) writeBack(t *testing.T, column string, stored []byte) {
	t.Helper()
	require.Contains(t, documents, column, "name the type of this column")
	written, err := documents[column](stored)
	if err != nil {
		l[column] = "cannot be read: " + err.Error()
		return
	}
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
	require.NotEmpty(t, columns)
	lost := losses{}
	for _, column := range columns {
		selection := fmt.Sprintf("SELECT %[1]q::text FROM %[2]q WHERE %[1]q IS NOT NULL", column.Name, column.Table)
		for _, stored := range query(t, url, pgx.RowTo[string], selection) {
			lost.writeBack(t, column.Table+"."+column.Name, []byte(stored))
		}
	}
	lost.report(t)
}

// A specimen has every field that the release could store, including those that this database has no case of.
func TestEveryFieldThatTheReleaseCouldStoreIsStillKnown(t *testing.T) {
	t.Parallel()
	type specimen struct {
		Column   string
		Document json.RawMessage
	}
	lost := losses{}
	for _, s := range lines[specimen](stoppedAgo(t, 0), "specimens.jsonl") {
		if !isMigrated(s.Column) {
			lost.writeBack(t, s.Column, s.Document)
		}
	}
	lost.excuseMigrated()
	lost.report(t)
}
