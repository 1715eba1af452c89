package app

import (
	"github.com/tenantry/tenantry/internal/console"
	"github.com/tenantry/tenantry/internal/handlers/edge"
)

func (s *service) wireConsole() error {
	cfg := s.cfg.Console
	if cfg.ClientID == "" {
		return nil
	}
	pages, err := console.New(console.Options{
		API: s.Server, Store: s.Store, PublicURL: s.cfg.PublicURL, Entra: s.cfg.Auth, Logger: s.log,
		ClientID: cfg.ClientID, ClientSecret: cfg.ClientSecret, Tenants: cfg.TenantIDs, SessionKey: cfg.SessionKey.Bytes(),
		Limiter: edge.NewLimiter(s.cfg.Limits.RatePerSecond, s.cfg.Limits.Burst),
		Refused: s.refused,
	})
	if err == nil {
		s.router.Mount(console.Path, pages)
	}
	return err
}
