package main

import (
	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/config"
)

type restoredCommand struct{ configFlag }

func (c *restoredCommand) Run(s *session) error {
	cfg, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	return app.Restored(s.ctx, cfg, s.out)
}
