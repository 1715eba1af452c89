package property

import (
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
)

const installation = "/v1/installation"

func tenantPath(subscription string) string { return "/v1/tenants/" + tenantOf(subscription) }

func (s *scenario) pause() bool {
	path := oneOf(s.dice, installation, tenantPath(s.currentSubject().subscription))
	if !slices.Contains(s.paused, path) && s.post(admin, path+"/pause", nil, &object{}) {
		s.paused = append(s.paused, path)
	}
	return true
}

func (s *scenario) resume() bool {
	for _, path := range s.paused {
		s.post(admin, path+"/resume", nil, &object{})
	}
	resumed := len(s.paused) > 0
	s.paused = nil
	return resumed
}

func (s *scenario) isPaused(scope string) bool {
	return slices.Contains(s.paused, installation) || slices.Contains(s.paused, tenantPath(scope))
}

// offboard is usually of someone whom the last request was for, or by.
func (s *scenario) offboard() bool {
	var leavers []string
	for _, thing := range s.asks[reference(len(s.asks))].Things {
		leavers = append(leavers, thing.Principals...)
	}
	if len(s.requests) > 0 {
		leavers = append(leavers, s.requests[len(s.requests)-1].caller)
	}
	leavers = slices.DeleteFunc(leavers, func(id string) bool { return id == admin || id == oracle.NewIdentity })
	if len(leavers) == 0 {
		leavers = narrowCallers
	}
	if s.chance(30) {
		s.offboardTenant(s.currentSubject().subscription)
	} else {
		s.offboardPrincipal(oneOf(s.dice, leavers...))
	}
	return true
}

// tenants has the subscriptions of each.
var tenants = [][]string{subscriptions[:2], subscriptions[2:]}

func (s *scenario) offboardPrincipal(principal string) {
	o := s.sendOffboarding("/v1/principals/"+principal+"/offboard", nil)
	o.Principal = principal
	for _, o.Subscriptions = range tenants {
		s.watch.Offboarded(o)
	}
	s.counts.add(principalOffboarded)
}

func (s *scenario) offboardTenant(subscription string) {
	o := s.sendOffboarding(tenantPath(subscription)+"/offboard", object{"mode": oneOf(s.dice, "remove", "remove", "remove", "remove", "remove", "release")})
	o.Subscriptions = tenants[slices.IndexFunc(tenants, func(own []string) bool { return slices.Contains(own, subscription) })]
	s.watch.Offboarded(o)
	s.counts.add(tenantOffboarded)
}

// sendOffboarding insists, as an operator would while ARM cannot be read.
func (s *scenario) sendOffboarding(path string, body any) (o oracle.Offboarding) {
	var accepted struct {
		Value    []oracle.Record
		Warnings []string
	}
	s.await("the offboarding is accepted", func() bool {
		o.SentAt = time.Now()
		return s.post(admin, path, body, &accepted)
	})
	s.readEvents()
	for _, id := range s.open {
		o.Unfinished = append(o.Unfinished, s.record(id))
	}
	o.ReadAt = time.Now()
	for _, record := range accepted.Value {
		o.Requests = append(o.Requests, s.remember(admin, record).id)
	}
	s.note("  It makes %s, and warns: %.300q", o.Requests, accepted.Warnings)
	return o
}
