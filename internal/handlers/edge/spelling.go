package edge

import (
	"cmp"
	"encoding/json"
	"errors"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	guidFormat = "uuid"
	timeFormat = "date-time"
	zeroGUID   = "00000000-0000-0000-0000-000000000000"
)

// The text of each error completes a sentence about the value.
var (
	errGUID     = errors.New("must be a GUID, such as 3fa85f64-5717-4562-b3fc-2c963f66afa6")
	errZeroGUID = errors.New("is the all-zero GUID, which names nothing. Give a real id, or leave it out")
	errTime     = errors.New("must be an RFC 3339 time, such as 2027-03-01T17:00:00Z")
	errNoOffset = errors.New("has no offset from UTC, so it is ambiguous. Give a time that ends in Z or an offset, such as 2027-03-01T17:00:00+01:00")
	errYear     = errors.New("must be in the years 1970 to 9999")
)

// timeSpelling matches a date, then perhaps hours and minutes, seconds, and an offset's hours and minutes.
var timeSpelling = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:[.,]\d+)?)? ?(Z|UTC|GMT|([+-]\d\d)(?::?(\d\d))?)?)?$`)

// normalText returns the one spelling of a value that people type in several.
// It leaves alone what it does not recognise, for validation to refuse.
func (s *shape) normalText(text string) string {
	trimmed := strings.TrimSpace(text)
	switch {
	case s.format == guidFormat && uuid.Validate(trimmed) == nil:
		if len(trimmed) == len(zeroGUID) {
			return strings.ToLower(trimmed)
		}
		return uuid.MustParse(trimmed).String()
	case s.format == timeFormat:
		if t, err := parseTime(trimmed); err == nil {
			return t.Format(time.RFC3339Nano)
		}
		return trimmed
	case s.id:
		return trimmed
	}
	normal := text
	for _, value := range s.enum {
		if value == trimmed {
			return value
		} else if strings.EqualFold(value, trimmed) {
			normal = value
		}
	}
	return normal
}

// normalNumber writes an integer such as 1.0 or 1e2 in the one way that Go reads.
func (s *shape) normalNumber(number string) json.Number {
	if s.is("integer") && strings.ContainsAny(number, ".eE") {
		if value, ok := new(big.Rat).SetString(number); ok && value.IsInt() {
			return json.Number(value.Num().String())
		}
	}
	return json.Number(number)
}

// passesForAbsent tells whether the generated types could not tell an optional
// value from none, so that a filter or a limit would be dropped without a word.
func (s *shape) passesForAbsent(value any) bool { return s.format == guidFormat && value == zeroGUID }

func parseTime(text string) (time.Time, error) {
	parts := timeSpelling.FindStringSubmatch(strings.ToUpper(text))
	if parts == nil {
		return time.Time{}, errTime
	}
	if parts[4] == "" {
		return time.Time{}, errNoOffset
	}
	offset := cmp.Or(parts[5], "+00") + ":" + cmp.Or(parts[6], "00")
	t, err := time.Parse(time.RFC3339, parts[1]+"T"+parts[2]+cmp.Or(parts[3], ":00")+offset)
	if err != nil {
		return time.Time{}, errTime
	}
	// The year 1 is Go's zero time, and an expiry at that time would read as none.
	if t = t.UTC(); t.Year() < 1970 || t.Year() > 9999 {
		return time.Time{}, errYear
	}
	return t, nil
}

func checkTime(text string) error {
	_, err := parseTime(text)
	return err
}

func checkGUID(text string) error {
	if uuid.Validate(text) != nil {
		return errGUID
	}
	return nil
}

func textFormat(name string, check func(string) error) *jsonschema.Format {
	return &jsonschema.Format{Name: name, Validate: func(value any) error {
		if text, ok := value.(string); ok {
			return check(text)
		}
		return nil
	}}
}
