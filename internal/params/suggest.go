package params

import (
	"fmt"
	"strings"

	"github.com/tenantry/tenantry/internal/params/rawjson"
)

const (
	maxListed     = 12
	maxNearLength = 128
)

func shortList[T ~string | ~[]byte](items []T) string {
	var shown []string
	for _, item := range items[:min(len(items), maxListed)] {
		shown = append(shown, rawjson.Brief(item))
	}
	list := strings.Join(shown, ", ")
	if len(items) > maxListed {
		list += fmt.Sprintf(" and %d more", len(items)-maxListed)
	}
	return list
}

// Suggest ends a message about an unknown name with the declared name nearest
// to it or, if none is near, with the declared names.
func Suggest(name string, declared []string) string {
	if len(declared) == 0 {
		return "none is declared"
	}
	if nearest := Nearest(name, declared); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "the declared ones are " + shortList(declared)
}

// Nearest returns the known name that a name most likely misspells, or "" if none is near.
func Nearest(name string, known []string) string {
	nearest, least := "", len(name)/3+2
	for _, candidate := range known {
		if max(len(name), len(candidate)) > maxNearLength {
			continue
		}
		if edits := editDistance(strings.ToLower(name), strings.ToLower(candidate)); edits < least {
			nearest, least = candidate, edits
		}
	}
	return nearest
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
