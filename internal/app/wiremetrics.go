package app

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"
)

// wireMetrics reports the installation's unfinished work, which every replica sees alike.
func (s *service) wireMetrics() error {
	meter := s.tel.MeterProvider.Meter("tenantry")
	requests, err1 := meter.Int64ObservableGauge("tenantry.backlog.requests", metric.WithDescription("Requests that are queued or running."))
	age, err2 := meter.Float64ObservableGauge("tenantry.backlog.age", metric.WithUnit("s"), metric.WithDescription("Age of the oldest request that is queued or running."))
	overdue, err3 := meter.Int64ObservableGauge("tenantry.removals.overdue", metric.WithDescription("Assignments whose time is up and that still stand."))
	drifted, err4 := meter.Int64ObservableGauge("tenantry.assignments.drifted", metric.WithDescription("Assignments that Azure no longer matches."))
	halted, err5 := meter.Int64ObservableGauge("tenantry.tenants.halted", metric.WithDescription("Tenants whose grants wait because the database seems to have been restored."))
	unrecorded, err6 := meter.Int64ObservableGauge("tenantry.objects.unrecorded", metric.WithDescription("Objects with our name or mark and no record, first seen in the last day."))
	if err := errors.Join(err1, err2, err3, err4, err5, err6); err != nil {
		return err
	}
	_, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		// With the database away these are absent, and the other metrics are still served.
		if backlog, err := s.Store.Backlog(ctx); err == nil {
			o.ObserveInt64(requests, backlog.Requests)
			o.ObserveFloat64(age, backlog.OldestAge.Seconds())
			o.ObserveInt64(overdue, backlog.Overdue)
			o.ObserveInt64(drifted, backlog.Drifted)
			o.ObserveInt64(halted, backlog.Halted)
			o.ObserveInt64(unrecorded, backlog.Unrecorded)
		}
		return nil
	}, requests, age, overdue, drifted, halted, unrecorded)
	return err
}
