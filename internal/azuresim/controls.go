package azuresim

import (
	"encoding/json"
	"errors"
	"net/http"
)

// valueList is ARM's shape for a list.
type valueList[T any] struct {
	Value []T `json:"value"`
}

func listOf[T any](entries []T) *reply {
	return answer(http.StatusOK, valueList[T]{append([]T{}, entries...)})
}

// controls serves /sim, which needs no token.
func (s *Simulator) controls() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, run func(*http.Request) (*reply, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			r.Body = http.MaxBytesReader(w, r.Body, largestRequest)
			result, err := run(r)
			if err != nil {
				result = invalid("InvalidControl", "%v", err)
			}
			result.send(w)
		})
	}
	done := &reply{status: http.StatusNoContent}
	handle("GET /sim/calls", func(*http.Request) (*reply, error) { return listOf(s.Calls()), nil })
	handle("DELETE /sim/calls", func(*http.Request) (*reply, error) { s.ClearCalls(); return done, nil })
	handle("DELETE /sim/faults", func(*http.Request) (*reply, error) { s.ClearFaults(); return done, nil })
	handle("POST /sim/faults", func(r *http.Request) (*reply, error) { return done, s.addFaultFrom(r) })
	handle("POST /sim/tokens", s.tokenFrom)
	handle("GET /sim/resources", func(r *http.Request) (*reply, error) {
		if !r.URL.Query().Has("type") {
			return nil, errors.New("name an ARM type with ?type=")
		}
		return listOf(s.Resources(r.URL.Query().Get("type"))), nil
	})
	handle("PUT /sim/resources", func(r *http.Request) (*reply, error) {
		var body json.RawMessage
		if err := readControl(r, &body); err != nil {
			return nil, err
		}
		return done, s.Plant(body)
	})
	handle("DELETE /sim/resources", func(r *http.Request) (*reply, error) {
		if !r.URL.Query().Has("id") {
			return nil, errors.New("name an object with ?id=")
		}
		s.Remove(r.URL.Query().Get("id"))
		return done, nil
	})
	return mux
}

func readControl(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	return decoder.Decode(into)
}

func (s *Simulator) addFaultFrom(r *http.Request) error {
	var f Fault
	if err := readControl(r, &f); err != nil {
		return err
	}
	if f.Status != 0 && (f.Status < 200 || f.Status > 599) {
		return errors.New("status must be from 200 to 599")
	}
	if f.Rate < 0 || f.Rate > 1 {
		return errors.New("rate must be from 0 to 1")
	}
	s.AddFault(f)
	return nil
}

func (s *Simulator) tokenFrom(r *http.Request) (*reply, error) {
	var body struct {
		User   string
		Claims map[string]any
	}
	if err := readControl(r, &body); err != nil {
		return nil, err
	}
	token, err := s.Token(body.User, body.Claims)
	return answer(http.StatusOK, map[string]string{"token": token}), err
}
