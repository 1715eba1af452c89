package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	// sessionLife bounds how long a role or group that was taken away still counts, much as an access token's life does.
	sessionLife = time.Hour

	sessionCookie cookie[store.Session] = "session"
)

// sessionIn returns the session in a call's cookie, which may have been ended, or the zero session.
func (c *console) sessionIn(r *http.Request) store.Session {
	if session, ok := sessionCookie.get(c.cookies, r); ok && slices.Contains(c.Tenants, session.Caller.TenantID) {
		return session
	}
	return store.Session{}
}

// resume makes the visit that of the session's user, unless the session has ended.
func (v *visit) resume(session store.Session) error {
	if session.ID == uuid.Nil {
		return nil
	}
	if ended, err := v.Store.SessionEnded(v.ctx, session); ended || err != nil {
		return err
	}
	v.session, v.caller, v.ctx = session.ID, session.Caller, edge.WithCaller(v.ctx, session.Caller)
	v.people[v.caller.ObjectID] = v.caller.Name
	return nil
}

// beginSession also ends the browser's last session, which nobody could sign out of once its cookie is replaced.
func (v *visit) beginSession(caller governance.Caller) error {
	if err := v.endSession(); err != nil {
		return err
	}
	session, err := v.Store.NewSession(v.ctx, caller)
	if err != nil {
		return err
	}
	return sessionCookie.set(v.cookies, v.w, session, time.Now().Add(sessionLife))
}

func (v *visit) endSession() error {
	if !v.known() {
		return nil
	}
	return v.Store.EndSession(v.ctx, v.session)
}

// signOut keeps the cookie if the session could not be ended, so that its user can try again.
func (v *visit) signOut() error {
	if err := v.endSession(); err != nil {
		return err
	}
	sessionCookie.clear(v.cookies, v.w)
	return v.redirect(Path + "/signed-out")
}
