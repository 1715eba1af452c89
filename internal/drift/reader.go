package drift

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

const (
	// fewObjects are read one by one, which costs less than a listing of all that lies around them.
	fewObjects  = 2
	readsAtOnce = 8
)

// reader reads one container of one tenant: a subscription, or a scope above subscriptions.
type reader struct {
	planner   *kinds.Planner
	site      kinds.Site
	container armid.Scope
	// pace may refuse a call, to leave ARM's budget to others.
	pace func(context.Context) error

	// visit is shown, once and one at a time, each object in a listing of the whole container. None is kept.
	visit   visitor
	mu      sync.Mutex
	visited map[string]bool
}

type visitor func(id armid.ID, azureID string, object json.RawMessage)

func (s *Service) readerOf(tenant *governance.Tenant, container armid.Scope, visit visitor) *reader {
	return &reader{
		planner: s.Planner, site: kinds.Site{Azure: s.Planner.Azure, Tenant: tenant}, container: container,
		pace: func(context.Context) error { return nil }, visit: visit, visited: map[string]bool{},
	}
}

// batch is the findings that one listing serves.
type batch struct {
	arm      *azure.Client
	query    azure.Query
	findings []*finding
	// census asks for the listing even if its findings could do with less.
	census bool
	// whole says that all of the container was listed, and err is why a listing failed.
	whole bool
	err   error
}

type batchKey struct {
	typ                     armid.Type
	scope                   string
	lighthouse, crossTenant bool
}

type batches map[batchKey]*batch

func keyOf(arm *azure.Client, query azure.Query) batchKey {
	return batchKey{query.Type, query.Scope.Key(), arm.Lighthouse(), query.CrossTenant}
}

func (all batches) of(arm *azure.Client, query azure.Query) *batch {
	key := keyOf(arm, query)
	if all[key] == nil {
		all[key] = &batch{arm: arm, query: query}
	}
	return all[key]
}

// survey reads the findings, and lists all that the container has of these types.
func (r *reader) survey(ctx context.Context, findings []*finding, census ...armid.Type) (batches, error) {
	own, err := r.site.Azure.For(r.site.Tenant)
	if err != nil {
		return nil, err
	}
	all := r.divide(findings)
	for _, typ := range census {
		for _, crossTenant := range own.Ways(typ) {
			all.of(own, azure.ListingAt(typ, r.container, crossTenant)).census = true
		}
	}
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for _, b := range all {
		group.Go(func() error { r.readBatch(ctx, b); return nil })
	}
	return all, group.Wait()
}

// complete reports whether every object of a type in the container was visited.
func (all batches) complete(typ armid.Type) bool {
	for key, b := range all {
		if key.typ == typ && b.whole {
			key.crossTenant = !key.crossTenant
			return len(b.arm.Ways(typ)) == 1 || (all[key] != nil && all[key].whole)
		}
	}
	return false
}

func (r *reader) clientFor(f *finding) (*azure.Client, error) {
	return f.resource.ClientFor(r.site, &governance.Step{Object: f.Object, Goal: governance.Present, Assignment: f.ID})
}

// divide sorts findings by the listing that shows them.
func (r *reader) divide(findings []*finding) batches {
	all := batches{}
	for _, f := range findings {
		var arm *azure.Client
		if arm, f.err = r.clientFor(f); f.err != nil {
			continue
		}
		b := all.of(arm, azure.ListingOf(f.Resource, f.Scope, f.CrossTenant))
		b.findings = append(b.findings, f)
	}
	return all
}

func (r *reader) readBatch(ctx context.Context, b *batch) {
	// One Lighthouse token reaches every customer, and subscriptions move between them.
	if _, b.err = b.arm.Home(ctx, r.container); b.err != nil {
		b.conclude(b.err)
		return
	}
	switch roles := b.query.Type == armid.RoleAssignment; {
	case !b.census && !roles && len(b.findings) <= fewObjects:
		r.getEach(ctx, b.arm, b.findings)
		return
	case !b.census && roles && len(b.findings) == 1:
		only := b.findings[0]
		b.query.Scope, b.query.Principal = only.Scope, only.Principals[0]
	}
	b.err = r.match(ctx, b)
	if hasStatus(b.err, http.StatusForbidden) {
		r.matchNarrowly(ctx, b)
	}
	r.getEach(ctx, b.arm, slices.DeleteFunc(slices.Clone(b.findings), func(f *finding) bool { return !f.read || !f.needsOwnRead() }))
}

// match makes the batch's listing. It is the one lister.
func (r *reader) match(ctx context.Context, b *batch) error {
	wanted := make(map[string]*finding, len(b.findings))
	for _, f := range b.findings {
		f.reset()
		for _, id := range f.addresses() {
			wanted[strings.ToLower(id)] = f
		}
	}
	wide := b.query.Scope.Equal(r.container) && b.query.Principal == uuid.Nil
	err := r.list(ctx, b, func(id string, object json.RawMessage) {
		if f := wanted[strings.ToLower(id)]; f != nil {
			f.see(r.planner, id, object)
		}
		if wide {
			r.show(b.query.Type, id, object)
		}
	})
	b.whole = wide && err == nil
	if hasStatus(err, http.StatusNotFound) && !b.query.Scope.Equal(r.container) {
		err = nil // the group or resource has gone, and taken with it all that was there
	}
	b.conclude(err)
	return err
}

func (r *reader) list(ctx context.Context, b *batch, each func(id string, object json.RawMessage)) error {
	if err := r.pace(ctx); err != nil {
		return err
	}
	for object, err := range b.arm.List(ctx, b.query) {
		if err != nil {
			return err
		}
		each(kinds.AzureID(object), object)
	}
	return nil
}

func (r *reader) show(typ armid.Type, azureID string, object json.RawMessage) {
	id, err := armid.ParseID(azureID, typ)
	if err != nil {
		return // no request could name it
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// Azure may show a grant both with tenantId and without.
	if key := id.Key(); !r.visited[key] {
		r.visited[key] = true
		r.visit(id, azureID, object)
	}
}

// matchNarrowly lists each scope by itself, for a credential that may read only parts of the subscription.
func (r *reader) matchNarrowly(ctx context.Context, wide *batch) {
	narrow := batches{}
	for _, f := range wide.findings {
		if !f.Scope.Equal(wide.query.Scope) {
			b := narrow.of(wide.arm, azure.ListingAt(f.Resource, f.Scope, f.CrossTenant))
			b.findings = append(b.findings, f)
		}
	}
	for _, b := range narrow {
		_ = r.match(ctx, b) // its findings have the error
	}
}

func (b *batch) conclude(err error) {
	for _, f := range b.findings {
		f.conclude(err)
	}
}

func (f *finding) conclude(err error) { f.read, f.err = err == nil, err }

func (r *reader) getEach(ctx context.Context, arm *azure.Client, findings []*finding) {
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for _, f := range findings {
		group.Go(func() error { f.conclude(r.get(ctx, arm, f)); return nil })
	}
	_ = group.Wait() // each finding has its own error
}

func (r *reader) get(ctx context.Context, arm *azure.Client, f *finding) error {
	f.reset()
	for _, id := range f.addresses() {
		if err := r.pace(ctx); err != nil {
			return err
		}
		object, err := arm.Get(ctx, azure.Ref{Type: f.Resource, ID: id, CrossTenant: f.CrossTenant})
		if err != nil {
			return err
		}
		if object != nil {
			f.see(r.planner, id, object)
		}
	}
	return nil
}

func hasStatus(err error, statuses ...int) bool {
	refusal := azure.AsError(err)
	return refusal != nil && slices.Contains(statuses, refusal.Status)
}
