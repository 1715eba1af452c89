package edge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
)

const (
	// maxEcho limits how much of a caller's text a message repeats.
	maxEcho = 80
	// maxPointerDepth limits a pointer. A deeper fault is reported at its ancestor.
	maxPointerDepth = 32
)

var typeNames = map[string]string{
	"string": "a string", "integer": "a whole number", "number": "a number", "boolean": "true or false",
	"object": "an object", "array": "a list", "null": "null",
}

// violation is one broken rule. Its predicate completes a sentence about the value.
type violation struct {
	path            []string
	code, predicate string
}

// violations puts the validator's errors into plain words, in a stable order.
func violations(err error) []violation {
	root, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return nil
	}
	found := collect(nil, root)
	slices.SortStableFunc(found, func(a, b violation) int { return slices.CompareFunc(a.path, b.path, compareTokens) })
	return found
}

// compareTokens sorts names by the alphabet, and indexes by their value.
func compareTokens(a, b string) int {
	if isIndex(a) && isIndex(b) && len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return cmp.Compare(a, b)
}

func isIndex(token string) bool { return token != "" && strings.Trim(token, "0123456789") == "" }

func collect(found []violation, err *jsonschema.ValidationError) []violation {
	switch broken := err.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range err.Causes {
			found = collect(found, cause)
		}
	case *kind.Required:
		for _, name := range broken.Missing {
			found = append(found, violation{append(slices.Clip(err.InstanceLocation), name), "MissingField", "is required"})
		}
	case *kind.PropertyNames: // The reader reports these.
	default:
		code, predicate := explain(broken)
		found = append(found, violation{err.InstanceLocation, code, predicate})
	}
	return found
}

func explain(broken jsonschema.ErrorKind) (code, predicate string) {
	switch k := broken.(type) {
	case *kind.Type:
		var wanted []string
		for _, name := range k.Want {
			wanted = append(wanted, typeNames[name])
		}
		return "InvalidType", fmt.Sprintf("must be %s, not %s", strings.Join(wanted, " or "), typeNames[k.Got])
	case *kind.Enum:
		var wanted []string
		for _, value := range k.Want {
			wanted = append(wanted, fmt.Sprint(value))
		}
		return "InvalidValue", "must be one of: " + strings.Join(wanted, ", ")
	case *kind.Const:
		return "InvalidValue", fmt.Sprint("must be ", k.Want)
	case *kind.Format:
		if k.Want == guidFormat || k.Want == timeFormat {
			return "InvalidFormat", k.Err.Error()
		}
		return "InvalidFormat", "must be a valid " + k.Want
	case *kind.Pattern:
		return "InvalidFormat", "must match the pattern " + k.Want
	case *kind.MinLength:
		return tooShort(k.Want, "characters")
	case *kind.MinItems:
		return tooShort(k.Want, "entries")
	case *kind.MinProperties:
		return tooShort(k.Want, "entries")
	case *kind.MaxLength:
		return tooLong(k.Got, k.Want, "characters")
	case *kind.MaxItems:
		return tooLong(k.Got, k.Want, "entries")
	case *kind.MaxProperties:
		return tooLong(k.Got, k.Want, "entries")
	case *kind.Minimum:
		return "OutOfRange", "must be at least " + k.Want.RatString()
	case *kind.Maximum:
		return "OutOfRange", "must be at most " + k.Want.RatString()
	case *kind.UniqueItems:
		return "InvalidValue", fmt.Sprintf("has the same entry at %d and %d. Keep one", k.Duplicates[0], k.Duplicates[1])
	default:
		return "InvalidValue", "is not in a form that is allowed here. See " + docsPath
	}
}

func tooShort(least int, unit string) (code, predicate string) {
	if least == 1 {
		return "TooShort", "must not be empty"
	}
	return "TooShort", fmt.Sprintf("must have at least %d %s", least, unit)
}

func tooLong(got, most int, unit string) (code, predicate string) {
	return "TooLong", fmt.Sprintf("has %d %s, and may have at most %d", got, unit, most)
}

// subject names the value at a pointer, to start a sentence.
func subject(pointer string) string {
	at := jsontext.Pointer(pointer)
	switch last := at.LastToken(); {
	case at == "":
		return "The body"
	case isIndex(last) && at.Parent() != "":
		return fmt.Sprintf("Entry %s of %q", last, at.Parent().LastToken())
	default:
		return fmt.Sprintf("The field %q", last)
	}
}

func pointerTo(path []string) (pointer string) {
	for _, token := range path[:min(len(path), maxPointerDepth)] {
		pointer = governance.Pointer(pointer, clip(token))
	}
	return pointer
}

func shortPointer(pointer jsontext.Pointer) string {
	return pointerTo(slices.Collect(pointer.Tokens()))
}

// clip makes a caller's text short, and fit to be stored.
func clip(text string) string {
	if len(text) > maxEcho {
		text = text[:maxEcho] + "…"
	}
	return strings.ReplaceAll(strings.ToValidUTF8(text, ""), "\x00", "")
}

func quote(text string) string { return strconv.Quote(clip(text)) }

// suggest advises on an unknown name: the nearest known name or, if none is near, all of them.
func suggest(name string, known []string) string {
	if len(known) == 0 {
		return "Leave it out"
	}
	if nearest := params.Nearest(name, known); nearest != "" {
		return fmt.Sprintf("The nearest name is %q", nearest)
	}
	return "The names allowed are: " + strings.Join(known, ", ")
}
