package drift

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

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
}

func (s *Service) readerOf(tenant *governance.Tenant, container armid.Scope) *reader {
	return &reader{
		planner: s.Planner, site: kinds.Site{Azure: s.Planner.Azure, Tenant: tenant}, container: container,
		pace: func(context.Context) error { return nil },
	}
}

// visitor is shown the objects of a listing, which are not kept.
type visitor func(id string, object json.RawMessage)

// list is the one lister. If it returns an error, what it has shown is only a part.
func (r *reader) list(ctx context.Context, arm *azure.Client, query azure.Query, visit visitor) error {
	if err := r.pace(ctx); err != nil {
		return err
	}
	for object, err := range arm.List(ctx, query) {
		if err != nil {
			return err
		}
		visit(kinds.AzureID(object), object)
	}
	return nil
}

// listsDeep reports whether a subscription's listing of a type also holds those of its groups and resources.
func listsDeep(typ armid.Type) bool {
	return typ == armid.RoleAssignment || typ == armid.PolicyAssignment || typ == armid.PolicyExemption
}

// queryAt lists a type at a scope: with all below it in a subscription, and without above subscriptions.
func queryAt(typ armid.Type, scope armid.Scope, crossTenant bool) azure.Query {
	_, inSubscription := scope.Subscription()
	return azure.Query{Type: typ, Scope: scope, AtScope: !inSubscription, CrossTenant: crossTenant}
}

// ways are the values of CrossTenant that between them list all of a type.
func ways(arm *azure.Client, typ armid.Type) []bool {
	if typ == armid.RoleAssignment && arm.Lighthouse() {
		return []bool{false, true}
	}
	return []bool{false}
}

// batch is the findings that one listing serves.
type batch struct {
	arm      *azure.Client
	query    azure.Query
	findings []*finding
	// census is set if all that the listing shows is wanted.
	census visitor
	// whole says that the listing was made as asked, and err is why not if it failed.
	whole bool
	err   error
}

type batchKey struct {
	scope                   string
	lighthouse, crossTenant bool
}

type batches map[batchKey]*batch

func (all batches) of(arm *azure.Client, query azure.Query) *batch {
	key := batchKey{query.Scope.Key(), arm.Lighthouse(), query.CrossTenant}
	if all[key] == nil {
		all[key] = &batch{arm: arm, query: query}
	}
	return all[key]
}

func (r *reader) clientFor(f *finding) (*azure.Client, error) {
	return f.resource.ClientFor(r.site, &governance.Step{Object: f.Object, Goal: governance.Present, Assignment: f.Assignment.ID})
}

// divide sorts findings of one resource by the listing that shows them.
func (r *reader) divide(findings []*finding) batches {
	all := batches{}
	for _, f := range findings {
		var arm *azure.Client
		if arm, f.err = r.clientFor(f); f.err != nil {
			continue
		}
		scope := f.Scope
		if listsDeep(f.Resource) {
			scope = r.container
		}
		b := all.of(arm, queryAt(f.Resource, scope, f.CrossTenant))
		b.findings = append(b.findings, f)
	}
	return all
}

// read fills in the batches' findings.
func (r *reader) read(ctx context.Context, all batches) {
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for _, b := range all {
		group.Go(func() error { r.readBatch(ctx, b); return nil })
	}
	_ = group.Wait() // each finding has its own error
}

func (r *reader) readBatch(ctx context.Context, b *batch) {
	// One Lighthouse token reaches every customer, and subscriptions move between them.
	if _, b.err = b.arm.Home(ctx, r.container); b.err != nil {
		b.conclude(b.err)
		return
	}
	switch roles := b.query.Type == armid.RoleAssignment; {
	case b.census == nil && !roles && len(b.findings) <= fewObjects:
		r.getEach(ctx, b.arm, b.findings)
		return
	case b.census == nil && roles && len(b.findings) == 1:
		only := b.findings[0]
		b.query.Scope, b.query.Principal = only.Scope, only.Principals[0]
	}
	b.err = r.match(ctx, b)
	b.whole = b.err == nil && b.query.Scope.Equal(r.container) && (b.census != nil || len(b.findings) > 1)
	if hasStatus(b.err, http.StatusForbidden) {
		r.matchNarrowly(ctx, b)
	}
	r.getEach(ctx, b.arm, slices.DeleteFunc(slices.Clone(b.findings), func(f *finding) bool { return !f.read || !f.needsOwnRead() }))
}

// match makes the batch's listing.
func (r *reader) match(ctx context.Context, b *batch) error {
	wanted := make(map[string]*finding, len(b.findings))
	for _, f := range b.findings {
		f.reset()
		for _, id := range f.addresses() {
			wanted[strings.ToLower(id)] = f
		}
	}
	err := r.list(ctx, b.arm, b.query, func(id string, object json.RawMessage) {
		if f := wanted[strings.ToLower(id)]; f != nil {
			f.see(r.planner, id, object)
		}
		if b.census != nil {
			b.census(id, object)
		}
	})
	if hasStatus(err, http.StatusNotFound) && !b.query.Scope.Equal(r.container) {
		err = nil // the group or resource has gone, and taken with it all that was there
	}
	b.conclude(err)
	return err
}

// matchNarrowly lists each scope by itself, for a credential that may read only parts of the subscription.
func (r *reader) matchNarrowly(ctx context.Context, wide *batch) {
	narrow := batches{}
	for _, f := range wide.findings {
		if !f.Scope.Equal(wide.query.Scope) {
			b := narrow.of(wide.arm, queryAt(f.Resource, f.Scope, f.CrossTenant))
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

func (f *finding) conclude(err error) {
	// Removing a delegation can take away the right to see that it has gone.
	if refusal := azure.AsError(err); refusal != nil && !f.Live() && f.resource.Gone != nil && f.resource.Gone(refusal) {
		f.stray, err = "", nil
	}
	f.read, f.err = err == nil, err
}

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
