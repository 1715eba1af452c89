// Package webhooks sends the event log to subscribers, and takes messages from other systems.
//
// A webhook is a cursor over the log, so writing an event costs the same however
// many webhooks there are, and an endpoint that is down costs nothing per event:
// its events wait in the log. One long-lived job, in a queue of its own, follows
// the log for each webhook, in rounds: read some events and the retries that are
// due, send them side by side, then store the cursor together with each outcome.
//
// A crash before that last step leaves the cursor where it was, so the round's
// events are sent again. The worker pool's heartbeat then gives the job to another
// replica under a higher id, which fences out a predecessor that had only stalled.
//
// An event that fails is retried by itself and holds up no other. Only when many
// fail in a row does the endpoint count as down, and get one new event at a time,
// with pauses, until something succeeds.
package webhooks
