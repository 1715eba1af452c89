package main

import (
	"cmp"

	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/config"
)

type configFlag struct {
	Config string `required:"" env:"TENANTRY_CONFIG" placeholder:"FILE" help:"The configuration file."`
}

type serveCommand struct {
	configFlag
	Listen  string `placeholder:"ADDR" help:"The address of the API, in place of the file's (default 127.0.0.1:8080)."`
	Workers *int   `placeholder:"N" help:"How many requests to work on at once, in place of the file's; 0 runs the API alone."`
}

func (c *serveCommand) Run(s *session) error {
	cfg, err := config.Load(c.Config, func(cfg *config.Config) {
		cfg.Listen = cmp.Or(c.Listen, cfg.Listen)
		cfg.Workers = *cmp.Or(c.Workers, &cfg.Workers)
	})
	if err != nil {
		return err
	}
	return app.Run(s.ctx, cfg, s.app)
}
