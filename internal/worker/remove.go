package worker

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// remove deletes the object, unless someone else's has taken its place.
func (t *task) remove(ctx context.Context, arm *azure.Client) result {
	ref := t.ref()
	if t.resource.Mark != nil && t.before.Origin != api.OriginAdopted {
		// Nothing there may be a read that lags, so the delete is sent all the same.
		have, err := arm.Get(ctx, ref)
		if err != nil {
			return result{err: err}
		}
		if have != nil && !t.Planner.Made(&t.step.Object, have) {
			return result{action: api.ActionNone}
		}
	}
	answer, err := arm.Delete(ctx, ref)
	t.wrote(http.MethodDelete, ref, err)
	switch {
	case err != nil:
		return result{err: err, deleteHeld: true}
	case answer.Resume != "":
		return result{action: api.ActionDelete}.with(answer)
	default:
		return t.readBack(ctx, arm)
	}
}

// deleteAgainAfter is how long a deleted object may go on showing before the
// delete is sent again, in case an earlier write has landed since. If one
// is known to have gone unanswered, it is sent again at once.
const deleteAgainAfter = 20 * time.Second

// readBack succeeds once the object reads as gone.
func (t *task) readBack(ctx context.Context, arm *azure.Client) result {
	have, err := arm.Get(ctx, t.ref())
	if (have == nil && err == nil) || t.gone(err) {
		return result{action: api.ActionDelete, deleted: true}
	}
	res := result{err: err, phase: governance.Verifying}
	if err == nil {
		res.err = notYet(fmt.Sprintf("Azure has accepted the delete, and still shows %s.", t.step.Summary))
		if wait := t.progress.Wait; wait != nil {
			since, shown := wait.Since[string(azure.Replication)]
			if shown && (t.before.InDoubt() || time.Since(since) > deleteAgainAfter) {
				res.phase = ""
			}
		}
	}
	return res
}

// promise adds the steps that must follow a delete before it is sent, so that no crash can lose them.
func (t *task) promise(ctx context.Context, mends []governance.Step) error {
	if len(mends) == 0 {
		return nil
	}
	return t.update(ctx, t.position, func(l governance.Ledger, r *governance.Request) {
		for _, step := range mends {
			if !l.Assignment(step.Assignment).Live() {
				step.Assignment = governance.AssignmentID{} // there is no lock to take
			}
			r.Mend(t.position, step)
		}
	}, nil)
}
