package webhooks

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// declaredTypes returns the constants of the type EventType, from every package.
func declaredTypes(t *testing.T) (types []string) {
	visit := func(node ast.Node) bool {
		spec, ok := node.(*ast.ValueSpec)
		if !ok {
			return true
		}
		name, _ := spec.Type.(*ast.Ident)
		if qualified, ok := spec.Type.(*ast.SelectorExpr); ok {
			name = qualified.Sel
		}
		for _, value := range spec.Values {
			if literal, ok := value.(*ast.BasicLit); ok && name != nil && name.Name == "EventType" {
				typ, err := strconv.Unquote(literal.Value)
				require.NoError(t, err)
				types = append(types, typ)
			}
		}
		return false
	}
	require.NoError(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, visit)
		}
		return err
	}))
	return types
}

func TestEveryTypeOfEventIsKnownAndDocumented(t *testing.T) {
	t.Parallel()
	declared := declaredTypes(t)
	require.ElementsMatch(t, declared, expand("*"), "families, in types.go")

	page, err := os.ReadFile("../../docs/events.md")
	require.NoError(t, err)
	var documented []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(tenantry\\..+?)` \\|").FindAllStringSubmatch(string(page), -1) {
		documented = append(documented, row[1])
	}
	require.ElementsMatch(t, declared, documented, "docs/events.md")
}
