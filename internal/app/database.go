package app

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/embeddedpg"
	"github.com/tenantry/tenantry/internal/store"
)

// openStore opens the database as Start does, for a command that serves nothing. The function closes it.
func openStore(ctx context.Context, cfg *config.Config, logger *slog.Logger) (*store.Store, func(), error) {
	return Options{}.openStore(ctx, cfg, logger, nil)
}

// openStore calls onDeath if an embedded PostgreSQL ends by itself.
func (o Options) openStore(ctx context.Context, cfg *config.Config, logger *slog.Logger, onDeath func(error)) (*store.Store, func(), error) {
	url, stopPostgres := cfg.Database.URL, func() {}
	if cfg.StateDir != "" {
		postgres, err := embeddedpg.Start(ctx, embeddedpg.Options{Dir: cfg.StateDir, Offline: o.Offline, NoSync: o.NoSync, OnDeath: onDeath})
		if err != nil {
			return nil, nil, fmt.Errorf("stateDir: %w", err)
		}
		url, stopPostgres = postgres.URL(), func() {
			if err := postgres.Stop(); err != nil {
				logger.Error("the embedded PostgreSQL did not stop cleanly", "error", err)
			}
		}
	}
	db, err := store.Open(ctx, store.Options{URL: url, MigrationURL: cfg.Database.MigrationURL, InstallationID: cfg.InstallationID, Logger: logger})
	if err != nil {
		stopPostgres()
		return nil, nil, err
	}
	return db, func() { db.Close(); stopPostgres() }, nil
}
