//nolint:bodyclose // client.Decode closes every answer.
package cli

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/client"
)

const (
	watchInterval = 2 * time.Second
	// maxChain bounds how far a line of requests, each behind the next, is traced.
	maxChain = 8
)

type waiting struct {
	NoWait bool `help:"Return once it is accepted."`
}

// follow updates each request until it is final or cannot move without a person.
func (s *session) follow(requests []client.Request, w waiting) error {
	p := s.startProgress("requests")
	defer p.stop()
	p.set(0, len(requests), "")
	var lock sync.Mutex
	done := 0
	group, ctx := errgroup.WithContext(s.ctx)
	group.SetLimit(parallelCalls)
	for i := range requests {
		group.Go(func() error {
			request := &requests[i]
			if !w.NoWait {
				if err := s.watch(ctx, request, p); err != nil {
					return err
				}
			}
			p.say("%s", statusLine(*request))
			lock.Lock()
			defer lock.Unlock()
			done++
			p.set(done, len(requests), "")
			return nil
		})
	}
	return group.Wait()
}

func (s *session) watch(ctx context.Context, request *client.Request, p *progress) error {
	if stuck, err := s.behindPerson(ctx, *request); stuck || err != nil || request.Status.Final() {
		return err
	}
	for latest, err := range s.api.Watch(ctx, orZero(request.ID), watchInterval) {
		if err != nil {
			return err
		}
		*request = *latest
		if stuck, err := s.behindPerson(ctx, *request); stuck || err != nil {
			return err
		}
		if wait := request.Waiting; wait != nil && wait.Reason != waitsForEarlier && !request.Status.Final() {
			p.sayOnce(wait.Reason+withoutOwnIDs(orZero(wait.Detail)), statusLine(*request))
		}
	}
	return nil
}

const waitsForEarlier = "EarlierRequest"

// behindPerson reports whether a request waits for a person: itself, to resume
// its tenant, or by way of the earlier requests that it runs after.
func (s *session) behindPerson(ctx context.Context, request client.Request) (bool, error) {
	for range maxChain {
		wait := orZero(request.Waiting)
		earlier := orZero(wait.RequestID)
		switch {
		case request.Status.Final():
			return false, nil
		case request.Status.NeedsPerson():
			return true, nil
		case wait.Reason == "Paused", wait.Reason == "Halted":
			return s.stillPaused(ctx, request.TenantID), nil
		case wait.Reason != waitsForEarlier || earlier == "":
			return false, nil
		}
		ahead, err := client.Decode[client.Request](s.api.GetRequest(ctx, earlier, nil))
		if exitCode(err) == exitRefused {
			return false, nil // It is not the caller's to see.
		} else if err != nil {
			return false, err
		}
		request = *ahead
	}
	return false, nil
}

// stillPaused looks for itself, since a request says that it is paused until a
// worker next takes it up. If it cannot look, it takes the request's word.
func (s *session) stillPaused(ctx context.Context, tenantID client.GUID) bool {
	tenant, err := client.Decode[client.Tenant](s.api.GetTenant(ctx, tenantID))
	if err != nil || tenant.Paused || orZero(tenant.Halted) {
		return true
	}
	installation, err := client.Decode[client.Installation](s.api.GetInstallation(ctx))
	return err != nil || installation.Paused || installation.Halted
}

// seeThrough follows requests, prints them as a list and concludes.
func (s *session) seeThrough(requests []client.Request, w waiting) error {
	err := s.follow(requests, w)
	return errors.Join(err, s.conclude(requests, w))
}
