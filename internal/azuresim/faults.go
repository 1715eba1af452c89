package azuresim

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// Fault spoils the ARM calls that match it. It reaches Entra too if URLContains
// holds "oauth2", ".well-known" or "discovery".
type Fault struct {
	// Method and URLContains match without regard to case; empty matches all.
	Method      string `json:"method,omitempty"`
	URLContains string `json:"urlContains,omitempty"`
	// Times is how many calls it spoils: 0 is once, and negative is until cleared.
	Times int `json:"times,omitempty"`
	// Rate is the chance that it spoils a matching call; 0 is always.
	Rate float64 `json:"rate,omitempty"`

	// Status, Headers and Body are the answer given in place of the real one.
	Status  int               `json:"status,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`
	// DelayMs holds the call up.
	DelayMs int `json:"delayMs,omitempty"`
	// Drop cuts the call off with no answer.
	Drop bool `json:"drop,omitempty"`
	// Apply lets the call take effect first.
	Apply bool `json:"apply,omitempty"`
	// ApplyAfterMs drops the call now, unless Status answers it, and lets it take effect that much later.
	ApplyAfterMs int `json:"applyAfterMs,omitempty"`
}

type faults struct {
	mu     sync.Mutex
	active []Fault
	dice   *rand.Rand
}

func newFaults(seed uint64) *faults {
	return &faults{dice: rand.New(rand.NewPCG(seed, seed))}
}

// AddFault arms a fault. The oldest one that matches a call spoils it.
func (s *Simulator) AddFault(f Fault) {
	f.Times, f.URLContains = cmp.Or(f.Times, 1), strings.ToLower(f.URLContains)
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	s.faults.active = append(s.faults.active, f)
}

// ClearFaults disarms every fault.
func (s *Simulator) ClearFaults() {
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	s.faults.active = nil
}

func (f Fault) matches(r *http.Request, entra bool) bool {
	mentions := func(word string) bool { return strings.Contains(f.URLContains, word) }
	return (f.Method == "" || strings.EqualFold(f.Method, r.Method)) &&
		strings.Contains(strings.ToLower(r.RequestURI), f.URLContains) &&
		(!entra || slices.ContainsFunc([]string{"oauth2", ".well-known", "discovery"}, mentions))
}

// match spends the fault that spoils a request. The zero Fault spoils nothing.
func (fs *faults) match(r *http.Request, entra bool) Fault {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for i, f := range fs.active {
		if !f.matches(r, entra) || f.Rate > 0 && fs.dice.Float64() >= f.Rate {
			continue
		}
		if f.Times == 1 {
			fs.active = slices.Delete(fs.active, i, i+1)
		} else if f.Times > 1 {
			fs.active[i].Times--
		}
		return f
	}
	return Fault{}
}

// suffer runs a call under a fault. It returns nil for a dropped call. A client
// that gives up does not stop its call, as it would not in Azure.
func (s *Simulator) suffer(f Fault, run func() *reply) *reply {
	var result *reply
	if f.ApplyAfterMs > 0 {
		go func() {
			if s.sleep(time.Duration(f.ApplyAfterMs) * time.Millisecond) {
				run()
			}
		}()
	} else if f.Apply {
		result = run()
	}
	switch {
	case !s.sleep(time.Duration(f.DelayMs) * time.Millisecond), f.Drop, f.ApplyAfterMs > 0 && f.Status == 0:
		return nil
	case f.Status != 0:
		result = &reply{status: f.Status, body: []byte(f.Body)}
	case result == nil:
		result = run()
	}
	for name, value := range f.Headers {
		result.with(name, value)
	}
	return result
}

func (s *Simulator) serveEntra(w http.ResponseWriter, r *http.Request, entra http.Handler) {
	r.Body = http.MaxBytesReader(w, r.Body, largestRequest)
	if err := r.ParseForm(); err != nil {
		oauthFailure(http.StatusBadRequest, "invalid_request", 900144, "The form could not be read.").send(w)
		return
	}
	result := s.suffer(s.faults.match(r, true), func() *reply {
		recorded := httptest.NewRecorder()
		entra.ServeHTTP(recorded, r)
		return &reply{status: recorded.Code, header: recorded.Header(), body: recorded.Body.Bytes()}
	})
	if result == nil {
		panic(http.ErrAbortHandler)
	}
	result.send(w)
}
