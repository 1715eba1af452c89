package drift

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/riverqueue/river"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// RecountEvery is how often Recount should run. A count is made again well before intake stops trusting it.
const RecountEvery = store.QuotaTrust / 6

// warnAt is the percentage of a limit from which it is near.
const warnAt = 90

// limitedTypes are those that Azure has a limit on.
var limitedTypes = typesOf(governance.KindsWhere(func(kind *governance.Kind) bool { return kind.Resource.Limit > 0 }))

func typesOf(kinds []*governance.Kind) (types []armid.Type) {
	for _, kind := range kinds {
		types = append(types, kind.Resource.Type)
	}
	return types
}

// tally counts what listings show, by container and limit.
type tally map[place]int

type place struct {
	container string
	store.QuotaKey
}

func (t tally) add(id armid.ID, _ string, _ json.RawMessage) {
	t[place{id.Scope.Container().Key(), store.QuotaKeyOf(id.Type, id.Scope)}]++
}

// near returns the counts of one type in the container that are near their limit.
func (s *Service) near(counted tally, container armid.Scope, typ armid.Type) (found []store.Quota) {
	kind := governance.KindAbout(typ)
	allowed, fixed := store.FixedLimit(typ, container)
	if !fixed {
		allowed = s.RoleAssignmentLimit
	}
	for at, used := range counted {
		if at.container == container.Key() && at.Resource == typ && used*100 >= allowed*warnAt {
			found = append(found, store.Quota{
				Scope: at.Scope, Kind: kind.Name, Used: used, Allowed: allowed,
				Warning: fmt.Sprintf("%s has %d %s, and Azure's limit is %d.", at.Scope, used, kind.Resource.Plural, allowed),
			})
		}
	}
	return found
}

// saveCounts keeps the counts of the types that were listed whole, and returns the warnings among them.
func (s *Service) saveCounts(ctx context.Context, tenant *governance.Tenant, container armid.Scope, listed batches, counted tally) (warnings []string, err error) {
	if level := container.Level(); level != armid.Subscription && level != armid.ManagementGroup {
		return nil, nil
	}
	near := map[armid.Type][]store.Quota{}
	for _, typ := range limitedTypes {
		if found := s.near(counted, container, typ); listed.complete(typ) && (len(found) > 0 || tenant.Crowded) {
			near[typ] = found
			for _, q := range found {
				warnings = append(warnings, q.Warning)
			}
		}
	}
	if len(near) == 0 {
		return nil, nil
	}
	slices.Sort(warnings)
	return warnings, s.Store.UpdateDrift(ctx, store.Change{Tenants: []uuid.UUID{tenant.ID}}, func(l store.DriftLedger) error {
		if l.Tenant(tenant.ID) == nil {
			return nil
		}
		for typ, found := range near {
			for _, q := range l.SaveQuotas(store.Group{Tenant: tenant.ID, Container: container.Key(), Resource: typ}, found) {
				event := containerEvent(QuotaNear, tenant.ID, container, q.Warning)
				event.Data.Kind, event.Data.Scope = q.Kind, q.Scope
				l.Record(event)
			}
		}
		return nil
	})
}

// countJob counts one group again.
type countJob struct{ store.Group }

func (countJob) Kind() string                 { return "count" }
func (countJob) InsertOpts() river.InsertOpts { return once(sweepQueue) }

// Recount keeps fresh the counts that may refuse a request. Any number of replicas may run it.
func (s *Service) Recount(ctx context.Context) error {
	groups, err := s.Store.Counted(ctx, 2*RecountEvery)
	if err != nil {
		return err
	}
	jobs := make([]river.InsertManyParams, len(groups))
	for i, group := range groups {
		jobs[i].Args = countJob{group}
	}
	return s.Store.Enqueue(ctx, jobs)
}

func (s *Service) count(ctx context.Context, job *river.Job[countJob]) error {
	tenant, err := s.Store.Tenant(ctx, job.Args.Tenant)
	if tenant == nil || err != nil {
		return err
	}
	container, err := armid.ParseScope(job.Args.Container)
	if err != nil {
		return err
	}
	counted := tally{}
	r := s.readerOf(tenant, container, counted.add)
	r.pace = s.spareBudget(tenant, container)
	listed, err := r.survey(ctx, nil, job.Args.Resource)
	if err == nil {
		_, err = s.saveCounts(ctx, tenant, container, listed, counted)
	}
	return err
}
