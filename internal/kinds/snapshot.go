package kinds

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	// fewObjects are read one by one, which costs less than a list of all that lies around them.
	fewObjects  = 2
	readsAtOnce = 16
	// mostScopesAsked bounds the scopes of which a snapshot asks one by one whether they exist.
	mostScopesAsked = 32
)

// Snapshot is what Azure showed of the objects that some plans in one tenant are about.
//
// What a removal or an upgrade deletes is known only from the ledger, where nothing may call Azure. So a
// forecast notes what it lacks, and is made again once that is read.
type Snapshot struct {
	planner *Planner
	site    Site

	mu sync.Mutex
	// objects has nil for what is not there. What could not be read is in failures instead.
	objects       map[governance.AssignmentID]json.RawMessage
	failures      map[governance.AssignmentID]error
	missingScopes map[string]bool
	lacking       map[governance.AssignmentID]*Attempt
}

// NewSnapshot returns one in which nothing has been read.
func (p *Planner) NewSnapshot(tenant *governance.Tenant) *Snapshot {
	return &Snapshot{
		planner: p, site: Site{p.Azure, tenant}, objects: map[governance.AssignmentID]json.RawMessage{},
		failures: map[governance.AssignmentID]error{}, missingScopes: map[string]bool{}, lacking: map[governance.AssignmentID]*Attempt{},
	}
}

// lookUp returns the object of an attempt's step, and whether that was read. The snapshot may be nil.
func (s *Snapshot) lookUp(a *Attempt) (object json.RawMessage, read bool) {
	if s == nil || a.Virtual() {
		return nil, false
	}
	id := a.Step.Assignment
	if object, read = s.objects[id]; !read && s.failures[id] == nil {
		s.lacking[id] = &Attempt{Resource: a.Resource, Planner: s.planner, Site: s.site, Step: a.Step}
	}
	return object, read
}

// Incomplete reports whether a forecast has lacked something. It is false for nil.
func (s *Snapshot) Incomplete() bool { return s != nil && len(s.lacking) > 0 }

// Read reads what forecasts have lacked, and the objects of these plans' steps. What cannot be read is left to
// the records. It returns an error only if the cause passes, or if a subscription has gone out of sight.
func (s *Snapshot) Read(ctx context.Context, plans ...*governance.Plan) error {
	ctx = azure.Patient(ctx, readPatience)
	for s.want(plans); s.Incomplete(); s.want(plans) {
		attempts := slices.Collect(maps.Values(s.lacking))
		clear(s.lacking)
		s.readAll(ctx, attempts)
		s.findMissingScopes(ctx, attempts)
	}
	for _, err := range s.failures {
		if refusal := azure.AsError(err); refusal != nil && refusal.Problem().Passing() {
			return refusal.Problem()
		}
	}
	return cmp.Or(s.lostSubscription(ctx, plans), ctx.Err())
}

// lostSubscription refuses plans that were made while a revoked delegation was still believed to work.
func (s *Snapshot) lostSubscription(ctx context.Context, plans []*governance.Plan) error {
	arm, err := s.site.Azure.For(s.site.Tenant)
	if err != nil {
		return nil //nolint:nilerr // planning has said so where it matters
	}
	asked := map[string]bool{}
	for _, plan := range plans {
		for _, step := range plan.Steps {
			_, isOnARM := ResourceOf(step.Resource).Strategy.(armStrategy)
			byCustomer := !isOnARM || ResourceOf(step.Resource).WrittenByCustomer(s.site)
			if byCustomer || len(plan.After) > 0 || !ShutOut(s.failures[step.Assignment]) || asked[step.Scope.Container().Key()] {
				continue
			}
			asked[step.Scope.Container().Key()] = true
			if _, err := arm.HomeNow(ctx, step.Scope); ShutOut(err) {
				return azure.AsError(err).Problem()
			}
		}
	}
	return nil
}

// want notes the objects of the steps whose names are known by now.
func (s *Snapshot) want(plans []*governance.Plan) {
	for _, plan := range plans {
		outputsOf := func(position int) api.Outputs {
			source := &plan.Steps[position]
			if object := s.objects[source.Assignment]; object != nil {
				return ResourceOf(source.Resource).Learn(new(source.Object), object)
			}
			return nil
		}
		for _, step := range plan.Steps {
			if step.Goal == governance.Present && step.Name == "" {
				step, _ = s.planner.bind(governance.RequestID{Tenant: s.site.Tenant.ID}, step, outputsOf) // if it fails, there is still no name
			}
			if step.Goal == governance.Present && step.Name != "" {
				s.lookUp(&Attempt{Resource: ResourceOf(step.Resource), Step: step})
			}
		}
	}
}

// readAll takes one list for each type and scope of which many objects are wanted.
func (s *Snapshot) readAll(ctx context.Context, attempts []*Attempt) {
	type listing struct {
		typ   armid.Type
		scope string
	}
	together := map[listing][]*Attempt{}
	for _, a := range attempts {
		key := listing{a.Type, azure.ListingOf(a.Type, a.Step.Scope, false).Scope.Key()}
		together[key] = append(together[key], a)
	}
	var lists, reads errgroup.Group
	lists.SetLimit(readsAtOnce)
	reads.SetLimit(readsAtOnce)
	for _, some := range together {
		lists.Go(func() error {
			if len(some) > fewObjects && s.list(ctx, some) {
				return nil
			}
			for _, a := range some {
				reads.Go(func() error { s.find(ctx, a); return nil })
			}
			return nil
		})
	}
	// Each object has its own failure.
	_ = lists.Wait()
	_ = reads.Wait()
}

func (s *Snapshot) find(ctx context.Context, a *Attempt) {
	var object json.RawMessage
	var err error
	if _, isOnARM := a.Strategy.(armStrategy); isOnARM {
		_, err = a.connectToWrite(ctx)
	}
	if err == nil {
		object, err = a.Find(ctx, a)
	}
	s.note(a, object, err)
}

func (s *Snapshot) note(a *Attempt, object json.RawMessage, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && !isNotFound(err) {
		s.failures[a.Step.Assignment] = err
		return
	}
	s.objects[a.Step.Assignment] = object
}

// list reads objects of one type by listing them, and reports whether that settled them.
func (s *Snapshot) list(ctx context.Context, attempts []*Attempt) bool {
	first := attempts[0]
	switch first.Strategy.(type) {
	case derivedName, callerNamed, shared:
	default:
		return false
	}
	wanted := make(map[string]json.RawMessage, len(attempts))
	for _, a := range attempts {
		wanted[a.Step.ID().Key()] = nil
	}
	c, err := first.connectToWrite(ctx)
	if err == nil {
		err = s.match(ctx, c, wanted)
	}
	// A credential may read parts of a subscription, and not the whole.
	if ShutOut(err) {
		return false
	}
	for _, a := range attempts {
		s.note(a, wanted[a.Step.ID().Key()], err)
	}
	return true
}

func (s *Snapshot) match(ctx context.Context, c armCalls, wanted map[string]json.RawMessage) error {
	for _, crossTenant := range c.arm.Ways(c.Type) {
		for object, err := range c.arm.List(ctx, azure.ListingOf(c.Type, c.Step.Scope, crossTenant)) {
			if err != nil {
				return err
			}
			key := strings.ToLower(AzureID(object))
			if id, err := armid.ParseID(AzureID(object), c.Type); err == nil {
				key = s.planner.OwnID(id, object).Key()
			}
			if _, isWanted := wanted[key]; isWanted {
				wanted[key] = object
			}
		}
	}
	return nil
}

// findMissingScopes asks whether the resource groups and resources exist at which something is to be created.
// A scope that cannot be asked about is left to the run.
func (s *Snapshot) findMissingScopes(ctx context.Context, attempts []*Attempt) {
	unsure := map[string]armid.Scope{}
	for _, a := range attempts {
		scope := a.Step.Scope
		if object, read := s.objects[a.Step.Assignment]; read && object == nil && scope.Level() >= armid.ResourceGroup {
			unsure[scope.Key()] = scope
		}
	}
	arm, err := s.site.Azure.For(s.site.Tenant)
	if err != nil {
		return
	}
	if len(unsure) > mostScopesAsked {
		dropListedGroups(ctx, arm, unsure)
	}
	keys := slices.Sorted(maps.Keys(unsure))
	var asking errgroup.Group
	asking.SetLimit(readsAtOnce)
	for _, key := range keys[:min(len(keys), mostScopesAsked)] {
		asking.Go(func() error {
			missing := scopeIsMissing(ctx, arm, unsure[key])
			s.mu.Lock()
			defer s.mu.Unlock()
			s.missingScopes[key] = missing
			return nil
		})
	}
	_ = asking.Wait() // none fails
}

func dropListedGroups(ctx context.Context, arm *azure.Client, unsure map[string]armid.Scope) {
	subscriptions := map[string]armid.Scope{}
	for _, scope := range unsure {
		subscriptions[scope.Container().Key()] = scope.Container()
	}
	for _, subscription := range subscriptions {
		for group, err := range arm.List(ctx, azure.Query{Type: armid.ResourceGroupType, Scope: subscription}) {
			if err == nil {
				delete(unsure, strings.ToLower(AzureID(group)))
			}
		}
	}
}

// scopeIsMissing lists nobody's role assignments there, which ARM serves at every scope that exists.
func scopeIsMissing(ctx context.Context, arm *azure.Client, scope armid.Scope) bool {
	for _, err := range arm.List(ctx, azure.Query{Type: armid.RoleAssignment, Scope: scope, Principal: uuid.Max}) {
		return isNotFound(err)
	}
	return false
}
