package edge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenantry/tenantry/internal/governance"
)

// DecodeBody reads, normalises and validates a body against one of the
// document's named schemas, as the API's routes do, and decodes it into a
// pointer. What is wrong with the body comes back as a governance.Problem.
func DecodeBody(schemaName string, body []byte, into any) error {
	doc, err := loadDocument()
	if err != nil {
		return err
	}
	s := doc.schemas[schemaName]
	if s == nil {
		return fmt.Errorf("edge: the OpenAPI document has no schema %q", schemaName)
	}
	if len(body) > maxBulkBody {
		return bodyTooLarge(maxBulkBody)
	}
	normal, problem := s.read(body)
	if problem != nil {
		return problem
	}
	err = json.Unmarshal(normal, into)
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](err); mismatch {
		return unfit(err)
	}
	return err
}

// read returns a valid body as UTF-8 in normal form.
func (s *schema) read(body []byte) ([]byte, *governance.Problem) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	// Broken UTF-16 is decoded to the replacement character.
	if at := bytes.Index(text, []byte("\ufffd")); err != nil || at >= 0 && !utf8.Valid(body) {
		return nil, notText(text, at)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, malformed("", "MissingBody", "The body is empty. Send JSON.")
	}
	r := newReader(text)
	value, err := r.value(s.shape)
	if problem := governance.AsProblem(err); problem != nil {
		return nil, problem
	} else if err != nil {
		return nil, syntaxProblem(text, err)
	}
	if rest := bytes.TrimLeft(text[r.offset():], " \t\r\n"); len(rest) > 0 {
		return nil, malformed("", "InvalidJson", "The body goes on after its JSON value, at %s. Send exactly one value.", position(text, len(text)-len(rest)))
	}
	faults := r.faults
	for _, v := range violations(s.rules.Validate(value)) {
		at := pointerTo(v.path)
		faults.Add(at, v.code, "%s %s.", subject(at), v.predicate)
	}
	if len(faults) > 0 {
		return nil, malformedIfAny(faults)
	}
	return r.edited(), nil
}

func syntaxProblem(text []byte, err error) *governance.Problem {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || errors.Is(err, io.ErrUnexpectedEOF) {
		return malformed("", "InvalidJson", "The body ends at %s, in the middle of its JSON. Check for a missing quote or bracket.", position(text, len(text)))
	}
	at := min(int(syntax.ByteOffset), len(text))
	problem := malformed("", "InvalidJson", "The body is not JSON at %s: %s.", position(text, at), clip(syntax.Err.Error()))
	if next, size := utf8.DecodeRune(text[at:]); next == 0 || next == utf8.RuneError && size == 1 {
		problem = notText(text, at)
	}
	return problem.Under(shortPointer(syntax.JSONPointer))
}

func notText(text []byte, at int) *governance.Problem {
	return malformed("", "InvalidEncoding", "The body is neither UTF-8 nor UTF-16 with a byte order mark, at %s. Send it as UTF-8, uncompressed.", position(text, at))
}

func position(text []byte, offset int) string {
	before := text[:max(offset, 0)]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", 1+bytes.Count(before, []byte("\n")), 1+utf8.RuneCount(line))
}

// canonical returns JSON with sorted keys, no spaces and one way of escaping.
// Numbers keep their digits. What is not JSON comes back as it is.
func canonical(text []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return text
	}
	sorted, _ := json.Marshal(value) // What was decoded can be encoded.
	return sorted
}
