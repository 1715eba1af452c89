//nolint:bodyclose // client.Decode closes every answer.
package cli

import (
	"errors"
	"net/http"
	"time"

	"github.com/tenantry/tenantry/client"
)

// followRollout waits until the rollout is final or needs a person, and concludes.
func (s *session) followRollout(rollout *client.Rollout, w waiting) error {
	id := orZero(rollout.ID)
	s.aside().say("Rollout %s has %s.", id, count(rollout.Counts.Total, "target"))
	var err error
	if !w.NoWait {
		err = s.watchRollout(rollout)
	}
	err = errors.Join(err, s.show(rollout, func() {
		s.printRollout(rollout)
		if err == nil && !w.NoWait {
			s.printRolloutDone(rollout)
		}
	}))
	switch status := client.RequestStatus(rollout.Status); {
	case err != nil, status == client.RequestStatusSucceeded:
		return err
	case status.Final(), rollout.Counts.Failed > 0 && !w.NoWait:
		return exitWith(exitFailed, "the rollout is %s; tenantry rollout targets %s --status Failed lists what failed", status, id)
	case w.NoWait:
		return nil
	case rollout.Status == client.RolloutStatusPaused:
		return exitWith(exitUnfinished, "the rollout is paused; tenantry rollout resume %s goes on", id)
	}
	return exitWith(exitUnfinished, "the rollout is %s, which needs a person; tenantry rollout wait %s takes it up again", rollout.Status, id)
}

// printRolloutDone counts the targets' own steps, since the rollout's plan is only a forecast.
func (s *session) printRolloutDone(rollout *client.Rollout) {
	const pageSize = 100
	var done tally
	for target, err := range client.All[client.RolloutTarget](s.ctx, s.api, func() (*http.Response, error) {
		return s.api.ListRolloutTargets(s.ctx, orZero(rollout.ID), &client.ListRolloutTargetsParams{Limit: new(pageSize)})
	}) {
		if err != nil {
			s.warn("warning: could not count what was done: %s", err.Error())
			return
		}
		for _, one := range target.Steps {
			done.addDone(step{Step: one})
		}
	}
	s.printDone(done, client.RequestStatus(rollout.Status).Final())
}

func (s *session) watchRollout(rollout *client.Rollout) error {
	p := s.startProgress("targets")
	defer p.stop()
	told := ""
	for {
		if status := client.RequestStatus(rollout.Status); status.Final() || status.NeedsPerson() || rollout.Status == client.RolloutStatusPaused {
			return nil
		}
		line, counts := rolloutLine(rollout), rollout.Counts
		if p.set(counts.Succeeded+counts.Failed+counts.Canceled, counts.Total, line); p.bar == nil && line != told {
			told = line
			p.say("%s", line)
		}
		started := time.Now()
		latest, err := client.Decode[client.Rollout](s.api.GetRollout(s.ctx, orZero(rollout.ID), &client.GetRolloutParams{Prefer: new("wait=1")}))
		if err != nil {
			return err
		}
		if latest.Status == rollout.Status {
			s.pause(time.Second - time.Since(started)) // In case a proxy drops Prefer.
		}
		*rollout = *latest
	}
}
