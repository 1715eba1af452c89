package generator

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// specimen is a column's document with every field set, which no small database could show.
type specimen struct {
	Column   string `json:"column"`
	Document any    `json:"document"`
}

// specimens leaves out a blueprint's definition, whose format is Azure's.
func specimens() []any {
	return []any{
		filled[api.TenantInput]("tenants.settings"),
		filled[governance.Content]("requests.content"),
		filled[governance.State]("requests.state"),
		filled[governance.Assignment]("assignments.document"),
		filled[api.HoldRecord]("holds.record"),
		filled[api.EventData]("events.data"),
		filled[api.Blueprint]("blueprints.summary"),
		filled[api.BlueprintVersion]("blueprint_versions.summary"),
		filled[store.RolloutContent]("rollouts.content"),
		filled[store.RolloutState]("rollouts.state"),
		filled[api.RolloutInput]("rollouts.input"),
		filled[api.Failure]("rollout_targets.failure"),
		filled[store.TargetState]("rollout_targets.document"),
		filled[store.TargetPlans]("rollout_targets.plans"),
		filled[governance.Caller]("webhooks.owner"),
		filled[store.WebhookSettings]("webhooks.settings"),
		filled[api.Delivery]("deliveries.record"),
	}
}

func filled[T any](column string) specimen {
	document := new(T)
	fill(reflect.ValueOf(document).Elem())
	return specimen{column, document}
}

// fill sets a value, and all that is in it, to something that is not zero.
func fill(v reflect.Value) {
	switch value := v.Addr().Interface().(type) {
	case *time.Time:
		*value = time.Date(2027, time.January, 1, 9, 0, 0, 0, time.UTC)
	case *uuid.UUID:
		*value = home.ID()
	case *json.RawMessage:
		*value = json.RawMessage(`{"any":1.50}`)
	case *armid.Scope:
		*value, _ = armid.ParseScope(home.Subscription(1))
	default:
		fillByKind(v)
	}
}

func fillByKind(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, element)
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}
