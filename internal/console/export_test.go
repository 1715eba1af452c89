package console

import (
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// Session returns the cookies of a session that the simulator's users cannot give.
func Session(key []byte, caller governance.Caller, until time.Time) ([]*http.Cookie, error) {
	j, err := newJar(key, false)
	if err != nil {
		return nil, err
	}
	w := httptest.NewRecorder()
	err = sessionCookie.set(j, w, store.Session{ID: uuid.New(), Caller: caller, Began: time.Now()}, until)
	return w.Result().Cookies(), err
}
