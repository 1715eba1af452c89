package azuresim

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"
)

// Call is one request that reached ARM.
type Call struct {
	Method string `json:"method"`
	// URL is the path and query, as sent.
	URL string `json:"url"`
	// TenantID is the token's.
	TenantID string `json:"tenantId"`
	// Status is 0 while the call runs, and if it was dropped.
	Status int `json:"status"`
	// Body is the JSON sent.
	Body json.RawMessage `json:"body"`
	At   time.Time       `json:"at"`
}

const mostCalls = 500_000

// callLog keeps the latest calls in order of arrival.
type callLog struct {
	mu    sync.Mutex
	calls []*Call
}

func (l *callLog) begin(r *http.Request, c *call) *Call {
	logged := &Call{Method: r.Method, URL: r.RequestURI, TenantID: c.caller.tenant, At: time.Now()}
	if json.Valid(c.body) {
		logged.Body = c.body
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.calls) == mostCalls {
		l.calls = l.calls[1:]
	}
	l.calls = append(l.calls, logged)
	return logged
}

func (l *callLog) end(logged *Call, status int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	logged.Status = status
}

// Calls returns the ARM calls so far, oldest first.
func (s *Simulator) Calls() []Call {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	calls := make([]Call, len(s.log.calls))
	for i, logged := range s.log.calls {
		calls[i] = *logged
	}
	return calls
}

// ClearCalls forgets the calls so far.
func (s *Simulator) ClearCalls() {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	s.log.calls = nil
}
