package rawjson

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// Equal reports whether two values are the same JSON, whatever their key order
// and however their strings and numbers are spelled.
func Equal(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || KindOf(a) == KindOf(b) && Key(a) == Key(b)
}

// Key returns a text that is the same for two values exactly when they are Equal.
func Key(v json.RawMessage) string {
	if isPlainString(v) {
		return string(v)
	}
	tree, err := Decode(v)
	if err != nil {
		return string(v)
	}
	return string(Encode(normalize(tree)))
}

// isPlainString reports whether v is a string that has only one spelling.
func isPlainString(v json.RawMessage) bool {
	return len(v) >= 2 && v[0] == '"' && v[len(v)-1] == '"' &&
		!bytes.ContainsFunc(v, func(r rune) bool { return r == '\\' || r > '~' })
}

func normalize(tree any) any {
	switch v := tree.(type) {
	case map[string]any:
		for key, member := range v {
			v[key] = normalize(member)
		}
	case []any:
		for i, element := range v {
			v[i] = normalize(element)
		}
	case json.Number:
		if digits, exponent, ok := Scientific(v); ok {
			return json.Number(digits + "e" + strconv.Itoa(exponent))
		}
	}
	return tree
}

// Scientific writes n as digits × 10^exponent, with the fewest digits. It does
// no arithmetic on the digits, so 1e999999999 costs nothing. It fails if the
// exponent does not fit in 32 bits.
func Scientific(n json.Number) (digits string, exponent int, ok bool) {
	mantissa, power, hasPower := strings.Cut(strings.ToLower(string(n)), "e")
	if hasPower {
		parsed, err := strconv.ParseInt(power, 10, 32)
		if err != nil {
			return "", 0, false
		}
		exponent = int(parsed)
	}
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	if digits = strings.TrimRight(padded, "0"); digits == "" {
		return "0", 0, true
	}
	exponent += len(padded) - len(digits) - len(fraction)
	if negative {
		digits = "-" + digits
	}
	return digits, exponent, true
}
