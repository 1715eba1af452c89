//nolint:bodyclose // client.Decode closes every answer.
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
	// An entry of a saved plan has no document, only the source that it was planned from.
	document *textfile.Document
	pointer  string
	source   string

	json json.RawMessage
	// planHash, if set, is the plan that it is held to.
	planHash string
	// retyped holds, by pointer, the faults that led to reading a scalar the other way.
	retyped map[string]client.Fault
}

// body is what is sent.
func (e *entry) body() json.RawMessage {
	members, isObject := rawjson.Members(e.json)
	if e.planHash == "" || !isObject {
		return e.json
	}
	members["planHash"] = rawjson.Encode(e.planHash)
	return rawjson.Encode(members)
}

func (e *entry) place() string {
	if e.document == nil {
		return e.source
	}
	return fmt.Sprintf("%s:%d", e.document.File, e.document.Line(e.pointer))
}

var yamlBooleans = map[string]bool{"yes": true, "on": true, "y": true, "no": false, "off": false, "n": false}

// otherReading returns the second thing that an unquoted YAML scalar can mean,
// if there is one: false for no, and text for 1.10. The scalar may be wrapped.
func (e *entry) otherReading(pointer string) (at string, value json.RawMessage) {
	if e.document == nil {
		return "", nil
	}
	for _, at := range []string{pointer, pointer + "/value"} {
		typed, _ := e.document.Unquoted(e.pointer + at)
		word := strings.ToLower(typed)
		if truth, ok := yamlBooleans[word]; ok {
			return at, rawjson.Encode(truth)
		}
		if word == "true" || word == "false" || json.Valid([]byte(typed)) && rawjson.KindOf([]byte(typed)) == rawjson.Number {
			return at, rawjson.Encode(typed)
		}
	}
	return "", nil
}

// retype takes the other reading of a scalar whose type was refused, since only
// the service knows which type is declared. It reports whether there was one left.
func (e *entry) retype(fault client.Fault) bool {
	at, other := e.otherReading(fault.Pointer)
	if _, tried := e.retyped[fault.Pointer]; tried || other == nil || !isTypeFault(fault) {
		return false
	}
	if e.retyped == nil {
		e.retyped = map[string]client.Fault{}
	}
	e.json, e.retyped[fault.Pointer] = replaced(e.json, strings.Split(at, "/")[1:], other), fault
	return true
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
func (e *entry) locate(fault client.Fault) *finding {
	if first, ok := e.retyped[fault.Pointer]; ok && isTypeFault(fault) {
		fault = first
	}
	located := &textfile.Error{File: e.source, Pointer: fault.Pointer, Reason: describeFault(fault)}
	if e.document != nil {
		located = e.document.Errorf(e.pointer+fault.Pointer, "%s", describeFault(fault))
	}
	line := located.File
	if located.Line > 0 {
		line += ":" + strconv.Itoa(located.Line)
	}
	// Several requests may share a line.
	who := subject{key: fmt.Sprintf("%p", e), noun: "request", count: 1, names: []string{line}}
	return &finding{text: located.Error(), gist: fault.Detail, code: fault.Code, who: who}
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
