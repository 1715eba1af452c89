package azuresim

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"
)

// world is all of ARM's state. Its lock is held only while memory is read or
// changed, never across a wait or a write to a client.
type world struct {
	opts    Options
	timing  timing
	catalog *catalog
	url     string

	mu            sync.Mutex
	now           time.Time
	tenants       map[string]*tenant
	subscriptions map[string]*subscription
	principals    map[string]principal
	operations    map[string]*operation
	// due holds what happens later, soonest first. It runs when the world is
	// next entered, so there are no timers to stop.
	due []task
}

type task struct {
	at  time.Time
	run func()
}

type tenant struct {
	id, name string
	shelf    shelf
	// reach is every subscription that is, or once was, at home here or offered to this tenant, by id.
	reach []*subscription
	// grantNames finds a role assignment by its name, which is unique in a tenant.
	grantNames map[string]*object
	// customRoles finds a role by its GUID, wherever in the tenant it was written.
	customRoles map[string]*object
}

type subscription struct {
	id, name, state string
	tenant          *tenant
	managementGroup string // a key
	shelf           shelf
	// cut is the delegated access that was lost with another delegation that shared it.
	cut map[delegatedRole]bool
}

// principal is an identity that the directory knows.
type principal struct {
	tenant, kind string
	replicated   time.Time
}

// site is where a path lies.
type site struct {
	tenant *tenant
	sub    *subscription // nil above subscriptions
	// groups are the keys of the management groups at and above it, nearest first.
	groups []string
}

func newWorld(opts Options) (*world, error) {
	timing, err := opts.timing()
	if err != nil {
		return nil, err
	}
	catalog, err := openCatalog(opts.CatalogDir)
	if err != nil {
		return nil, err
	}
	opts.RoleAssignmentLimit = cmp.Or(opts.RoleAssignmentLimit, 5000)
	return &world{
		opts: opts, timing: timing, catalog: catalog, now: opts.now(),
		tenants: map[string]*tenant{}, subscriptions: map[string]*subscription{},
		principals: map[string]principal{}, operations: map[string]*operation{},
	}, nil
}

// enter locks the world and brings it up to date. It returns the unlock.
func (w *world) enter() func() {
	w.mu.Lock()
	now := w.opts.now()
	for len(w.due) > 0 && !w.due[0].at.After(now) {
		next := w.due[0]
		w.due[0], w.due = task{}, w.due[1:]
		w.now = next.at
		next.run()
	}
	w.now = now
	return w.mu.Unlock
}

func (w *world) after(d time.Duration, run func()) {
	at := w.now.Add(d)
	i := sort.Search(len(w.due), func(i int) bool { return w.due[i].at.After(at) })
	w.due = slices.Insert(w.due, i, task{at, run})
}

func (w *world) timestamp() string { return w.now.UTC().Format("2006-01-02T15:04:05.0000000Z") }

// locate finds a path's site. A path outside any subscription lies in the given tenant.
func (w *world) locate(in *tenant, p path) (site, bool) {
	at, group := site{tenant: in}, ""
	if p.subscription != "" {
		if at.sub = w.subscriptions[p.subscription]; at.sub == nil {
			return at, false
		}
		at.tenant, group = at.sub.tenant, at.sub.managementGroup
	} else {
		group = managementGroupOf(p.key)
	}
	at.groups = at.tenant.ancestry(group)
	return at, true
}

func (w *world) siteOf(sub *subscription) site {
	return site{tenant: sub.tenant, sub: sub, groups: sub.tenant.ancestry(sub.managementGroup)}
}

func (at site) shelf() *shelf {
	if at.sub != nil {
		return &at.sub.shelf
	}
	return &at.tenant.shelf
}

// shelves are those that can hold something at or above the site.
func (at site) shelves() []*shelf {
	if at.sub != nil {
		return []*shelf{&at.sub.shelf, &at.tenant.shelf}
	}
	return []*shelf{&at.tenant.shelf}
}

// covers reports whether scope is at or above a key that lies at this site.
func (at site) covers(scope, key string) bool {
	return within(key, scope) || slices.Contains(at.groups, scope)
}

// find returns the object with an id, if it is at home in the tenant.
func (w *world) find(in *tenant, id string) *object {
	p := parsePath(id)
	if at, ok := w.locate(in, p); ok && at.tenant == in {
		return at.shelf().get(p)
	}
	return nil
}

// contains reports whether scope is at or above an id anywhere in the tenant.
func (w *world) contains(in *tenant, scope string, p path) bool {
	at, ok := w.locate(in, p)
	return ok && at.tenant == in && at.covers(scope, p.key)
}

// shelvesBelow are those that can hold something at or under a scope of the site.
func (w *world) shelvesBelow(at site, scope string) []*shelf {
	shelves := []*shelf{at.shelf()}
	if at.sub == nil {
		for _, sub := range at.tenant.reach {
			if sub.tenant == at.tenant && w.siteOf(sub).covers(scope, "/subscriptions/"+sub.id) {
				shelves = append(shelves, &sub.shelf)
			}
		}
	}
	return shelves
}

// above lists what reads see at and above a scope.
func (at site) above(wanted selection, scope string) []*object {
	var found []*object
	for _, s := range at.shelves() {
		for o := range s.allSeen(wanted) {
			if at.covers(o.scopeKey(), scope) {
				found = append(found, o)
			}
		}
	}
	return found
}

// below lists what reads see strictly under a scope.
func (w *world) below(at site, wanted selection, scope string) []*object {
	var found []*object
	for _, s := range w.shelvesBelow(at, scope) {
		for o := range s.allSeen(wanted) {
			if strings.EqualFold(o.scope, scope) {
				continue
			}
			if within(o.key, scope) || at.sub == nil && w.contains(at.tenant, scope, o.path) {
				found = append(found, o)
			}
		}
	}
	return found
}

// put stores an object, visible at once, and keeps the indexes that span shelves.
func (w *world) put(at site, o *object) {
	if old := at.shelf().get(o.path); old != nil {
		at.shelf().drop(old)
	}
	at.shelf().add(o)
	switch {
	case o.is(typeRoleAssignment):
		at.tenant.grantNames[strings.ToLower(o.name)] = o
	case o.is(typeRoleDefinition):
		at.tenant.customRoles[strings.ToLower(o.name)] = o
	case o.is(typeRegistrationDefinition) && at.sub != nil:
		if manager := w.tenants[view[registrationDefinition](o).manager()]; manager != nil {
			manager.extendReach(at.sub)
		}
	case o.is(typeRegistrationAssignment) && at.sub != nil:
		at.sub.restoreAccess(o)
	}
}

// remove deletes one object.
func (w *world) remove(at site, o *object) {
	at.shelf().drop(o)
	if o.is(typeRoleAssignment) {
		delete(at.tenant.grantNames, strings.ToLower(o.name))
	} else if o.is(typeRoleDefinition) {
		delete(at.tenant.customRoles, strings.ToLower(o.name))
	}
}

// removeTree deletes an object and everything under it.
func (w *world) removeTree(at site, key string) {
	for _, objects := range at.shelf().byType {
		for _, o := range objects {
			if within(o.key, key) {
				w.remove(at, o)
			}
		}
	}
}

// write is put, with reads lagging behind.
func (w *world) write(at site, o *object) {
	old := at.shelf().get(o.path)
	w.put(at, o)
	w.lagBehind(at.shelf(), o.key, old)
}

// erase is remove, with reads lagging behind.
func (w *world) erase(at site, o *object) {
	w.remove(at, o)
	w.lagBehind(at.shelf(), o.key, o)
}

func (w *world) lagBehind(s *shelf, key string, old *object) {
	if _, lags := s.stale[key]; w.timing.lag > 0 && !lags {
		s.stale[key] = old
		w.after(w.timing.lag, func() { delete(s.stale, key) })
	}
}

func (t *tenant) extendReach(sub *subscription) {
	i, there := slices.BinarySearchFunc(t.reach, sub.id, func(s *subscription, id string) int { return cmp.Compare(s.id, id) })
	if there {
		t.reach[i] = sub
	} else {
		t.reach = slices.Insert(t.reach, i, sub)
	}
}
