package app

import (
	"github.com/tenantry/tenantry/internal/handlers"
	"github.com/tenantry/tenantry/internal/library"
)

func (s *service) wireBlueprints() error {
	lib := library.New(s.Store, s.Rules)
	s.planner.Blueprints, s.Blueprints = lib, handlers.NewBlueprints(s.Core, lib)
	return nil
}
