package params

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tenantry/tenantry/internal/params/rawjson"
)

const (
	// maxSchemaSize counts a schema's values with every $ref written out, since
	// that is what validation costs.
	maxSchemaSize = 5000
	// maxMagnitude bounds the digits and the exponent of a number that meets a
	// schema, because the validator does exact arithmetic on it.
	maxMagnitude = 400
)

var (
	errHugeNumber = fmt.Errorf("a number has more than %d digits when written out", maxMagnitude)
	// errBeyondUs marks a schema that may be right but that only ARM can apply.
	errBeyondUs = errors.New("the schema is too large, is recursive, or has a pattern that only .NET reads")
)

func compileSchema(raw json.RawMessage) (*jsonschema.Schema, error) {
	doc, err := decodeForSchema(raw)
	if err != nil {
		return nil, err
	}
	budget := maxSchemaSize
	if err := measure(doc, doc, &budget); err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2019)
	compiler.AssertFormat()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // no scheme, so no file and no network
	const location = "urn:tenantry:schema"
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(location)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, errors.New(mismatches(invalid.Err))
	}
	return schema, err
}

// measure walks a schema through its references, spending the budget.
func measure(root, part any, budget *int) error {
	if *budget--; *budget < 0 {
		return errBeyondUs
	}
	children, _ := part.([]any)
	members, _ := part.(map[string]any)
	for _, keyword := range slices.Sorted(maps.Keys(members)) {
		member := members[keyword]
		text, isText := member.(string)
		switch {
		case !isText:
		case keyword == "$ref":
			if !strings.HasPrefix(text, "#") {
				return errors.New("a $ref must point within the schema, starting with #")
			}
			if member = resolve(root, text); member == nil {
				return errBeyondUs
			}
		case keyword == "$recursiveRef", keyword == "$dynamicRef", keyword == "$id" && *budget < maxSchemaSize-1:
			return errBeyondUs
		case keyword == "pattern":
			if _, err := regexp.Compile(text); err != nil {
				return errBeyondUs
			}
		}
		children = append(children, member)
	}
	for _, child := range children {
		if err := measure(root, child, budget); err != nil {
			return err
		}
	}
	return nil
}

// resolve follows a reference that is a plain path of keys, or returns nil.
func resolve(root any, ref string) any {
	if !strings.HasPrefix(ref, "#/") || strings.ContainsAny(ref, "~%") {
		return nil
	}
	for key := range strings.SplitSeq(ref[2:], "/") {
		members, _ := root.(map[string]any)
		root = members[key]
	}
	return root
}

func decodeForSchema(raw json.RawMessage) (any, error) {
	tree, err := rawjson.Decode(raw)
	if err == nil && hasHugeNumber(tree) {
		return nil, errHugeNumber
	}
	return tree, err
}

func hasHugeNumber(tree any) bool {
	switch v := tree.(type) {
	case json.Number:
		_, exponent, ok := rawjson.Scientific(v)
		return !ok || len(v) > maxMagnitude || max(exponent, -exponent) > maxMagnitude
	case []any:
		return slices.ContainsFunc(v, hasHugeNumber)
	case map[string]any:
		for _, member := range v {
			if hasHugeNumber(member) {
				return true
			}
		}
	}
	return false
}

// checkSchema leaves a value to ARM if its schema cannot be applied here: the
// caller is not to blame for that.
func (p *Declaration) checkSchema(v json.RawMessage) *Fault {
	schema, ok := p.usableSchema()
	if !ok {
		return nil
	}
	tree, err := decodeForSchema(v)
	if err == nil {
		err = schema.Validate(tree)
	}
	if err != nil {
		return p.fault(CodeSchemaMismatch, "does not fit its schema: %s", mismatches(err))
	}
	return nil
}

func (p *Declaration) usableSchema() (*jsonschema.Schema, bool) {
	if p.Schema == nil || p.Type != Object {
		return nil, false
	}
	schema, err := p.schema()
	return schema, err == nil
}

// mismatches lists the innermost causes of a failed validation.
func mismatches(err error) string {
	top, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	var causes []string
	for queue := []*jsonschema.ValidationError{top}; len(queue) > 0; queue = queue[1:] {
		if queue = append(queue, queue[0].Causes...); len(queue[0].Causes) == 0 {
			causes = append(causes, strings.TrimPrefix(queue[0].Error(), "at '': "))
		}
	}
	slices.Sort(causes)
	return shortList(slices.Compact(causes))
}
