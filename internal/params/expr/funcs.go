package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/params/rawjson"
)

var errTwoArguments = errors.New("it takes two arguments")

// OfText makes a Func of a function that takes one string, as parameters does.
func OfText(function func(text string) (Value, error)) Func {
	return func(args []Value) (Value, error) {
		if len(args) == 1 {
			if text, ok := rawjson.Text(args[0].JSON); ok {
				return function(text)
			}
		}
		return Value{}, errors.New("it takes one string")
	}
}

// JSON is ARM's json: the value that a string spells.
func JSON(args []Value) (Value, error) {
	return OfText(func(text string) (Value, error) {
		if !json.Valid([]byte(text)) {
			return Value{}, errors.New("the text is not valid JSON")
		}
		return Value{rawjson.Encode(json.RawMessage(text)), args[0].Origin}, nil
	})(args)
}

// ConcatStrings is the concat of blueprints, which joins strings only.
func ConcatStrings(args []Value) (Value, error) {
	var joined strings.Builder
	for i, arg := range args {
		text, ok := rawjson.Text(arg.JSON)
		if !ok {
			return Value{}, fmt.Errorf("argument %d is %s, not a string", i+1, rawjson.KindOf(arg.JSON))
		}
		joined.WriteString(text)
	}
	return Value{rawjson.Encode(joined.String()), originOf(args)}, nil
}

// Concat is ARM's concat, which joins either strings or arrays.
func Concat(args []Value) (Value, error) {
	if len(args) == 0 || rawjson.KindOf(args[0].JSON) != rawjson.Array {
		return ConcatStrings(args)
	}
	joined := []json.RawMessage{}
	for i, arg := range args {
		elements, ok := rawjson.Elements(arg.JSON)
		if !ok {
			return Value{}, fmt.Errorf("argument %d is %s, not an array", i+1, rawjson.KindOf(arg.JSON))
		}
		joined = append(joined, elements...)
	}
	return Value{rawjson.Encode(joined), originOf(args)}, nil
}

func boolean(b bool) (Value, error) { return Value{JSON: rawjson.Encode(b)}, nil }

// Equals is ARM's equals.
func Equals(args []Value) (Value, error) {
	if len(args) != 2 {
		return Value{}, errTwoArguments
	}
	return boolean(rawjson.Equal(args[0].JSON, args[1].JSON))
}

// Contains is ARM's contains: an element of an array, a part of a string, or,
// without regard to case, a key of an object.
func Contains(args []Value) (Value, error) {
	if len(args) != 2 {
		return Value{}, errTwoArguments
	}
	container, item := args[0].JSON, args[1].JSON
	if elements, ok := rawjson.Elements(container); ok {
		key := rawjson.Key(item)
		return boolean(slices.ContainsFunc(elements, func(e json.RawMessage) bool { return rawjson.Key(e) == key }))
	}
	if part, ok := rawjson.Text(item); ok {
		if text, ok := rawjson.Text(container); ok {
			return boolean(strings.Contains(text, part))
		}
		if members, ok := rawjson.Members(container); ok {
			_, _, found := rawjson.Find(members, part)
			return boolean(found)
		}
	}
	return Value{}, fmt.Errorf("it cannot look for %s in %s", rawjson.KindOf(item), rawjson.KindOf(container))
}

// Empty is ARM's empty.
func Empty(args []Value) (Value, error) {
	if len(args) != 1 {
		return Value{}, errors.New("it takes one argument")
	}
	if kind := rawjson.KindOf(args[0].JSON); kind == rawjson.Number || kind == rawjson.Boolean {
		return Value{}, fmt.Errorf("it takes a string, an array or an object, not %s", kind)
	}
	return boolean(slices.Contains([]string{`""`, "[]", "{}", "null"}, rawjson.Key(args[0].JSON)))
}
