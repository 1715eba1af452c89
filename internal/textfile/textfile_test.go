package textfile_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/testing/shared"
	"github.com/tenantry/tenantry/internal/textfile"
)

func read(t *testing.T, name, text string) *textfile.Document {
	t.Helper()
	document, err := textfile.ReadOne(name, strings.NewReader(text))
	require.NoError(t, err, text)
	return document
}

func TestSavedForms(t *testing.T) {
	t.Parallel()
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		return encoded
	}
	for extension, clean := range map[string]string{
		".JSON": "// note\n{\"z\": \"é😀\n//\", /* \" [ */\n\"a/b\": [1.10,\n123456789012345678901,],} // end",
		".yaml": "# note\nz: |-\n  é😀\n  //\na/b: [1.10, 123456789012345678901,] # end",
	} {
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		for _, saved := range []string{clean, crlf, "\ufeff" + crlf, utf16(unicode.LittleEndian, crlf), utf16(unicode.BigEndian, clean)} {
			for _, name := range []string{"f" + extension, "-"} {
				document := read(t, name, saved)
				require.Equal(t, `{"z":"é😀\n//","a/b":[1.10,123456789012345678901]}`, string(document.JSON))
				require.Equal(t, 2, document.Line("/z/absent"))
				require.EqualError(t, document.Errorf("/a~1b/1", "too %s", "big"), name+":5: /a~1b/1: too big")
			}
		}
	}
}

var yamlValues = map[string]string{
	`[no, on, Y, True, "true", ~, null, .inf]`:              `["no","on","Y",true,"true",null,null,".inf"]`,
	`[007, 0x1F, 1_000, -0.50, 1e3, 2027-01-31, 12:30, +1]`: `["007","0x1F","1_000",-0.50,1e3,"2027-01-31","12:30","+1"]`,
	"a:\nb: ''\n1.10: !!str 2.50\ntrue: 'it''s'":            `{"a":null,"b":"","1.10":"2.50","true":"it's"}`,
	"a: one\n  two\nb: >\n  x\n  y\nc: \"\\u00e9\\n\"":      `{"a":"one two","b":"x y\n","c":"é\n"}`,
	"a: &x {p: 1, q: 2}\nb:\n  <<: [*x]\n  p: 3\nc: *x":     `{"a":{"p":1,"q":2},"b":{"p":3,"q":2},"c":{"p":1,"q":2}}`,
	"a: {x: 1}\na: {x: 1}":                                  `{"a":{"x":1}}`,
	"%YAML 1.2\n---\n- a: 1\n-\n- - b\n...\n":               `[{"a":1},null,["b"]]`,
	"a: |\n  ---\n  x\nb: /subscriptions/{id}/x#y":          `{"a":"---\nx\n","b":"/subscriptions/{id}/x#y"}`,
	"id: 11111111-0000-4000-8000-000000000000 # c":          `{"id":"11111111-0000-4000-8000-000000000000"}`,
}

func TestYAMLValues(t *testing.T) {
	t.Parallel()
	for text, want := range yamlValues {
		require.Equal(t, want, string(read(t, "f.yml", text).JSON), text)
	}
}

func TestUnquoted(t *testing.T) {
	t.Parallel()
	document := read(t, "f.yaml", "a: &v 1.10\nb: [True, '1', *v, !!str 2]\nc:\n")
	for pointer, want := range map[string]string{"/a": "1.10", "/b/0": "True", "/b/1": "", "/b/2": "1.10", "/b/3": "", "/b": "", "/c": "", "/a/x": ""} {
		text, ok := document.Unquoted(pointer)
		require.Equal(t, want, text, pointer)
		require.Equal(t, want != "", ok, pointer)
	}
	_, ok := read(t, "f.json", `{"a":1.10}`).Unquoted("/a")
	require.False(t, ok)
}

func TestEmptyDocumentsHideNothing(t *testing.T) {
	t.Parallel()
	const text = "---\na: 1\n---\n---\n# none\n---\nb:\n...\n---\nc: 3\n---\n"
	documents, err := textfile.Read("f.yaml", strings.NewReader(text))
	require.NoError(t, err)
	var got []string
	for _, document := range documents {
		got = append(got, fmt.Sprintf("%d %s", document.Line(""), document.JSON))
	}
	require.Equal(t, []string{`2 {"a":1}`, `7 {"b":null}`, `10 {"c":3}`}, got)
	_, err = textfile.ReadOne("f.yaml", strings.NewReader(text))
	require.ErrorContains(t, err, "f.yaml:7: a second document")
}

func numbered(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, text, want string }{
		{"f.json", " \n", "f.json: the file is empty"},
		{"f.yaml", "# nothing\n", "f.yaml: the file is empty"},
		{"f.json", "{\n\"a\": \"caf\xe9\"}", "f.json:2: the text is neither UTF-8"},
		{"f.yaml", "\ufeffa:\n\n  caf\xe9", "f.yaml:3: the text is neither UTF-8"},
		{"f.json", "{\x00}\x00", "f.json:1: the text is neither UTF-8"},
		{"f.json", "\xff\xfe\"\x00\x00\xd8\"\x00", "f.json:1: the text is neither UTF-8"},
		{"f.json", "{\"a\": 1\n\"b\": 2}", "f.json:2: not valid JSON"},
		{"f.json", "{\"a\": 1,\n", "f.json:1: not valid JSON"},
		{"f.json", "{\n\"a\": \"x,\n\"b\": 2}", "opens at line 2 may lack its closing quote"},
		{"f.json", "{\n\"a\": \"hunter2\\q\"}", "f.json:2: not valid JSON: a value is malformed"},
		{"f.json", "\"a\\\nb\"", "a value is malformed"},
		{"f.json", "{\"a\": 1,\n\"\\u0061\": 2}", `f.json:2: the key "a" has another value at line 1`},
		{"f.yaml", "a: 1\nb: 1\na: 2", `f.yaml:3: the key "a" has another value at line 1`},
		{"f.yaml", "a: 1\n---\nb: [1\n", "f.yaml:3: not valid YAML"},
		{"f.yaml", "a:\n\tb: 1", "f.yaml:2: not valid YAML"},
		{"f.yaml", "a: 1\nb: *hunter2", "f.yaml:2: an alias names no earlier anchor"},
		{"f.yaml", "a: &x [*x]", "an alias names no earlier anchor"},
		{"f.yaml", "a: !hunter2 x", "f.yaml:1: a YAML tag"},
		{"f.yaml", "<<: 1", "<< takes a mapping"},
		{"f.json", strings.Repeat(" ", textfile.MaxSize+1), "larger than 8 MiB"},
		{"f.json", strings.Repeat("[", 1<<20), "nested more than"},
		{"f.yaml", strings.Repeat("[", 1<<14), "nested more than"},
		{"f.yaml", strings.Repeat("- ", 1<<14), "nested more than"},
		{"f.yaml", "- &a0 x\n" + numbered(300, "- &a%[2]d [*a%[1]d]\n"), "nested more than"},
		{"f.yaml", "- &a0 x\n" + numbered(60, "- &a%[2]d [*a%[1]d, *a%[1]d]\n"), "the aliases stand for more"},
		{"f.yaml", numbered(textfile.MaxYAMLKeys+1, "k%d: %d\n"), "more than 5000 keys"},
		{"f.yaml", strings.Repeat("- 1\n", textfile.MaxYAMLTokens), "keys, values and marks"},
		{"f.yaml", strings.Repeat("[", textfile.MaxYAMLSize+1), "at most 2 MiB"},
	} {
		_, err := textfile.Read(c.name, strings.NewReader(c.text))
		require.ErrorContains(t, err, c.want, rawjson.Brief(c.text))
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestCorpus(t *testing.T) {
	t.Parallel()
	corpus, count := os.DirFS(shared.Path(t, "corpus")), 0
	require.NoError(t, fs.WalkDir(corpus, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".json" {
			return err
		}
		data, err := fs.ReadFile(corpus, name)
		got := read(t, name, string(data)).JSON
		require.True(t, json.Valid(got), name)
		if json.Valid(data) {
			require.True(t, rawjson.Equal(data, got), name)
		}
		count++
		return err
	}))
	require.Equal(t, 527, count)
}

func FuzzRead(f *testing.F) {
	for text := range yamlValues {
		f.Add(text)
	}
	f.Add("{\"a\": [\"x\ny\", 1,], /* c */} // d")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"f.json", "f.yaml"} {
			documents, _ := textfile.Read(name, strings.NewReader(text))
			for _, document := range documents {
				require.True(t, json.Valid(document.JSON), "%s", document.JSON)
			}
		}
	})
}
