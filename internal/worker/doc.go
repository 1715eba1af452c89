// Package worker runs the steps of requests. It orders, records and waits; each
// resource's strategy makes the calls, so it knows no kind and no API.
//
// Our tables are the truth and River only schedules. A job is a wake-up for one
// request: it runs the steps that are ready, and snoozes when all must wait, so
// waiting holds no worker. A request that waits for another has no job at all;
// the commit that ends the one inserts the job for the next.
//
// # Shares
//
// Requests that end access have a queue and workers of their own. In each queue
// a tenant has a share of the workers. A job beyond it is deferred: it leaves the
// queue until its replica has room and recalls it, or goes silent.
//
// # Order and fencing
//
// Each assignment has a line of requests, and a request starts when it is first
// in all of its lines. A step then takes its assignment's lock for as long as ARM
// may be working on it, which also orders the steps whose assignment was not known
// at submission. A request that ends access moves ahead of one that is stuck, so
// both can be running, and then the lock alone keeps their calls apart.
//
// A request remembers the highest job id that has taken it up, and every change
// by a job with a lower id is refused. A dead replica's jobs are replaced by
// copies, which have higher ids (see store.Heartbeat). So a replica that stalls
// and wakes changes nothing in the database, and does not send a write whose
// record is older than sendWithin. If it stalled in the instant of sending, it
// can still say so: it marks the assignment as in doubt.
//
// # What a crash leaves behind
//
// A step is three commits, around the calls to ARM.
//
//	Crash                          Left behind                    What follows
//	before the 202's commit        nothing                        the caller retries
//	after it, before claim         Queued, with its job           any replica runs the job
//	after claim, before begin      Running, no lock               the job's copy claims it
//	after begin, before ARM acts   Sending, locked, in doubt      the copy records a write with no
//	                                                              answer, and sends it again
//	after ARM acts, before         the same                       the same: names are fixed before the
//	conclude                                                      first call, so a repeat is harmless
//	while Polling                  the poller's resume token      the copy polls on
//	while Verifying                the lock                       the copy reads back
//	after conclude, before River   a final request, a running     the copy finds nothing to do
//	completes the job              job
//
// The last step's conclusion, the request's final status, its event and the next
// request's job are one commit.
//
// # Unknown outcomes
//
// ARM may apply a call up to a minute after the caller gave up on it, and so
// after a later request for the same assignment. Begin therefore sets the
// assignment's DoubtUntil, and only a definite answer takes that back. Package
// drift reads a doubted assignment again at that time, whatever became of the
// request, and has it put right: back if it is held, and gone if it is not.
package worker
