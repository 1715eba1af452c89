package main

import (
	"fmt"
	"strings"

	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/config"
)

type checkCommand struct{ configFlag }

func (c *checkCommand) Run(s *session) error {
	cfg, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	findings := append([]app.Finding{{Subject: "configuration", Detail: c.Config}}, app.Check(s.ctx, cfg)...)
	var failed []string
	for _, found := range findings {
		verdict, text := "ok", found.Detail
		if found.Err != nil {
			verdict, text = "FAILED", strings.ReplaceAll(found.Err.Error(), "\n", "\n        ")
			failed = append(failed, found.Subject)
		}
		fmt.Fprintf(s.out, "%-7s %s: %s\n", verdict, found.Subject, text)
	}
	if failed != nil {
		return fmt.Errorf("these checks failed: %s", strings.Join(failed, ", "))
	}
	return nil
}
