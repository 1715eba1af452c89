package app

import (
	"github.com/riverqueue/river"

	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers"
	"github.com/tenantry/tenantry/internal/webhooks"
)

func (s *service) wireWebhooks() error {
	cfg := s.cfg.Webhooks
	outbound, err := webhooks.New(webhooks.Options{
		Store: s.Store, Rules: s.Rules, Key: cfg.EncryptionKey.Bytes(), AllowedRanges: cfg.AllowedRanges, AllowHTTP: cfg.AllowHTTP,
		Stopping: s.Stopping, Logger: s.log, MeterProvider: s.tel.MeterProvider,
	})
	if err != nil {
		return err
	}
	if cfg.EncryptionKey != "" {
		river.AddWorker(s.pool.Workers, outbound)
		s.pool.Queues[webhooks.Queue] = webhooks.QueueConfig
	}
	s.Intake.ForLeavers = append(s.Intake.ForLeavers, outbound.EndForLeaver)
	inbound := &webhooks.Inbound{Hooks: map[string]webhooks.Hook{}, Intake: s.Intake, Verifier: s.verifier}
	for name, hook := range s.cfg.Hooks {
		inbound.Hooks[name] = webhooks.Hook{
			Name: name, Caller: hook.Caller.Caller(), Secret: hook.Secret, Sender: governance.Principal(hook.Sender), Subscription: hook.SubscriptionName,
		}
	}
	s.Webhooks = handlers.NewWebhooks(outbound, inbound)
	return nil
}
