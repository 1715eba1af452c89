package webhooks

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// Queue is River's queue for webhooks, so that no endpoint can take a worker from a request.
const Queue = "webhooks"

// QueueConfig has room for every webhook on one replica. Jobs come seldom, so it is seldom polled.
var QueueConfig = river.QueueConfig{MaxWorkers: 2 * mostInAll, FetchPollInterval: 250 * time.Millisecond}

const (
	// roundPause lets a busy log's events share a round.
	roundPause = 15 * time.Millisecond
	errorPause = time.Second
	// idleRound is how often a webhook that nothing wakes moves its cursor past what it does not want.
	idleRound = 30 * time.Second
	// stopGrace is how long attempts may go on after the signal to stop.
	stopGrace = 2 * time.Second
	// trimEvery is how many deliveries are logged between two trims.
	trimEvery = 500
)

var keptInLog = map[api.DeliveryStatus]int{api.DeliveryStatusSucceeded: 1000, api.DeliveryStatusFailed: 10_000}

// Follow is the job that delivers to one webhook for as long as that exists.
type Follow struct {
	ID governance.WebhookID `json:"id"`
}

// Kind implements river.JobArgs.
func (Follow) Kind() string { return "webhook" }

// Timeout implements river.Worker: there is none.
func (*Service) Timeout(*river.Job[Follow]) time.Duration { return -1 }

// follower is one run of the job.
type follower struct {
	*Service
	*listener
	id      governance.WebhookID
	job     int64
	claimed bool
	// untilTrim counts deliveries down to the next trim of the log.
	untilTrim int
}

// errNotOurs ends a job whose webhook has been deleted or taken over.
var errNotOurs = errors.New("the webhook is no longer this job's")

// Work implements river.Worker.
func (s *Service) Work(ctx context.Context, job *river.Job[Follow]) error {
	listener, leave := s.tail.listen()
	defer leave()
	f := &follower{Service: s, listener: listener, id: job.Args.ID, job: job.ID}
	attempts, interrupt := context.WithCancel(ctx)
	defer interrupt()
	go func() {
		select {
		case <-s.Stopping:
			sleep(attempts, stopGrace)
			interrupt()
		case <-attempts.Done():
		}
	}()

	for failing := false; ; {
		started := time.Now()
		next, err := f.round(ctx, attempts)
		if errors.Is(err, errNotOurs) {
			return nil
		}
		if err != nil {
			if next = (pause{length: errorPause, firm: true}); !failing {
				s.Logger.WarnContext(ctx, "cannot deliver to a webhook, and will try again", "webhook", f.id.String(), "error", err)
			}
		}
		failing = err != nil
		if f.wait(ctx, next); f.stopping() || ctx.Err() != nil {
			s.transport.CloseIdleConnections()
			return river.JobSnooze(0)
		}
		sleep(ctx, roundPause-time.Since(started))
	}
}

// pause is how long a follower rests at most. New events end it, unless it is firm.
type pause struct {
	length time.Duration
	firm   bool
}

func (f *follower) wait(ctx context.Context, p pause) {
	news := f.news
	if p.firm {
		news = nil
	}
	select {
	case <-news:
	case <-f.changed:
	case <-time.After(p.length):
	case <-f.Stopping:
	case <-ctx.Done():
	}
}

func (f *follower) stopping() bool {
	select {
	case <-f.Stopping:
		return true
	default:
		return false
	}
}
