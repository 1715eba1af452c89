package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

// entry is a request or a rollout as a file has it.
type entry struct {
	document *textfile.Document
	pointer  string
	json     json.RawMessage
	// retyped holds, by pointer, the faults that led to reading a scalar the other way.
	retyped map[string]client.Fault
}

func (e *entry) place() string {
	return fmt.Sprintf("%s:%d", e.document.File, e.document.Line(e.pointer))
}

var yamlBooleans = map[string]bool{"yes": true, "on": true, "y": true, "no": false, "off": false, "n": false}

// retype reads an unquoted YAML scalar of the wrong type the other way, since
// only the service knows whether no is text or false, and 1.10 text or a number.
// A scalar has at most two readings, and the first is known to be wrong.
func (e *entry) retype(fault client.Fault) bool {
	if _, tried := e.retyped[fault.Pointer]; tried || !isTypeFault(fault) {
		return false
	}
	for _, pointer := range []string{fault.Pointer, fault.Pointer + "/value"} {
		typed, unquoted := e.document.Unquoted(e.pointer + pointer)
		other := rawjson.Encode(typed)
		if truth, ok := yamlBooleans[strings.ToLower(typed)]; ok {
			other = rawjson.Encode(truth)
		}
		if !unquoted {
			continue
		}
		if e.retyped == nil {
			e.retyped = map[string]client.Fault{}
		}
		before := e.json
		e.json, e.retyped[fault.Pointer] = replaced(e.json, strings.Split(pointer, "/")[1:], other), fault
		return !rawjson.Equal(before, e.json)
	}
	return false
}

func isTypeFault(fault client.Fault) bool {
	return fault.Code == "InvalidType" || fault.Code == params.CodeWrongType
}

var unescapeStep = strings.NewReplacer("~1", "/", "~0", "~")

// replaced returns JSON with a new value at a path that it has.
func replaced(whole json.RawMessage, path []string, value json.RawMessage) json.RawMessage {
	if len(path) == 0 {
		return value
	}
	if members, ok := rawjson.Members(whole); ok {
		key := unescapeStep.Replace(path[0])
		members[key] = replaced(members[key], path[1:], value)
		return rawjson.Encode(members)
	}
	elements, _ := rawjson.Elements(whole)
	i, _ := strconv.Atoi(path[0])
	elements[i] = replaced(elements[i], path[1:], value)
	return rawjson.Encode(elements)
}

// locate gives a fault its file and line. If neither reading of a scalar fits, it tells of the first.
func (e *entry) locate(fault client.Fault) error {
	if first, ok := e.retyped[fault.Pointer]; ok && isTypeFault(fault) {
		fault = first
	}
	return e.document.Errorf(e.pointer+fault.Pointer, "%s", describeFault(fault))
}

// send makes a call whose body comes from files, again for as long as a refusal
// settles the type of a scalar. owner returns the entry that a pointer into the
// body leads to, if any, and the rest of the pointer.
func send[T any](call func() (*http.Response, error), owner func(pointer string) (*entry, string)) (*T, error) {
	for {
		result, err := client.Decode[T](call())
		problem, refused := errors.AsType[*client.Problem](err)
		if !refused || exitCode(problem) != exitRefused {
			return result, err
		}
		var located []error
		again := false
		for _, fault := range faultsOf(problem) {
			e, rest := owner(fault.Pointer)
			if e == nil {
				located = append(located, unlocated(fault))
				continue
			}
			fault.Pointer = rest
			again = e.retype(fault) || again
			located = append(located, e.locate(fault))
		}
		if !again {
			return nil, &exitError{exitRefused, errors.Join(located...)}
		}
	}
}
