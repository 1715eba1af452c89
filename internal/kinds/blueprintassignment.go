package kinds

import (
	"encoding/json"
	"errors"

	"github.com/tenantry/tenantry/internal/api"
)

// Blueprints is where published blueprints are kept.
type Blueprints interface{}

var blueprintResources []*Resource

func planBlueprintAssignment(p *planning) {
	p.fault("", "KindNotSupported", "This kind is not supported yet.")
}

func evaluateLate(json.RawMessage, func(int) api.Outputs) (json.RawMessage, error) {
	return nil, errors.ErrUnsupported
}
