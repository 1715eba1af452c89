package cli

import (
	"fmt"
	"strings"

	"github.com/tenantry/tenantry/client"
)

// tally counts steps by their effects.
type tally struct {
	of         [effects]int
	privileged int
}

func (t *tally) add(s step, times int) {
	for _, e := range s.effects() {
		t.of[e] += times
	}
	if s.Privileged {
		t.privileged += times
	}
}

// addDone counts a step only if it succeeded, since until then its action is a forecast.
func (t *tally) addDone(s step) {
	if s.Status == client.StepStatusSucceeded {
		t.add(s, 1)
	}
}

func (t tally) changesAnything() bool {
	t.of[unchanged] = 0
	return t.of != [effects]int{}
}

func (t tally) planned() string {
	return t.describe(unchanged+1, func(e effect) string { return wording[e].planned })
}

func (t tally) done() string {
	return t.describe(unchanged+1, func(e effect) string { return wording[e].done })
}

// brief is planned without the zeros.
func (t tally) brief() string {
	return t.describe(0, func(e effect) string { return wording[e].planned })
}

// describe leaves out a zero unless its effect is among the first few.
func (t tally) describe(always effect, words func(effect) string) string {
	var parts []string
	for e := range effects {
		if t.of[e] > 0 || e < always {
			parts = append(parts, fmt.Sprint(t.of[e], " ", words(e)))
		}
	}
	return strings.Join(parts, ", ")
}
