package drift

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/store"
)

const (
	// CheckInEvery is how often CheckIn should run, on every replica.
	CheckInEvery = 2 * time.Second
	// silence is how long a replica that was killed still counts as running.
	silence = 15 * time.Second
	// earlySweepsAtOnce is how many tenants are swept in each round of Schedule after an outage.
	earlySweepsAtOnce = 50
	// checkOutTimeout keeps a database that is away from holding up a stop.
	checkOutTimeout = 3 * time.Second
)

// Presence tells the database that this replica runs, and so finds outages. Nothing in a database says
// that it is a copy put back, so every outage is taken as a possible restore, and has each tenant swept.
type Presence struct {
	service *Service
	checkIn store.CheckIn
}

// Presence returns that of a new replica. It is not safe for concurrent use.
func (s *Service) Presence() *Presence {
	return &Presence{s, store.CheckIn{
		Replica: uuid.New(), Silence: silence, TenantsAtOnce: earlySweepsAtOnce, Round: s.ScheduleEvery(), SweepEvery: s.SweepEvery,
	}}
}

// CheckIn says that the replica runs.
func (p *Presence) CheckIn(ctx context.Context) error {
	// A connection that a failover has cut gives no sign.
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	at, outage, err := p.service.Store.CheckIn(ctx, p.checkIn)
	if err != nil {
		return err
	}
	if outage && !p.checkIn.Last.IsZero() {
		p.service.Logger.WarnContext(ctx, "the database has lost commits, so every tenant is compared with Azure")
	}
	p.checkIn.Last = at
	return nil
}

// CheckOut says that the replica has stopped. If that fails, its silence says so.
func (p *Presence) CheckOut() {
	ctx, cancel := context.WithTimeout(context.Background(), checkOutTimeout)
	defer cancel()
	if err := p.service.Store.CheckOut(ctx, p.checkIn.Replica); err != nil {
		p.service.Logger.WarnContext(ctx, "could not record that the replica has stopped", "error", err)
	}
}
