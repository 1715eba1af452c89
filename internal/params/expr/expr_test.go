package expr_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// evaluator knows the function later only once ready.
func evaluator(ready bool) *expr.Evaluator {
	values := map[string]json.RawMessage{
		"o":   []byte(`{"List":[9007199254740993,"it's"],"b":"[x]"}`),
		"big": rawjson.Encode(strings.Repeat("x", expr.MaxSize/2)),
	}
	return &expr.Evaluator{Funcs: expr.Funcs{
		"concat": expr.Concat, "contains": expr.Contains, "empty": expr.Empty, "equals": expr.Equals, "json": expr.JSON,
		"p": expr.OfText(func(name string) (expr.Value, error) {
			if value, ok := values[name]; ok {
				return expr.Value{JSON: value}, nil
			}
			return expr.Value{JSON: rawjson.Encode(name)}, nil
		}),
		"later": func([]expr.Value) (expr.Value, error) {
			if !ready {
				return expr.Value{}, expr.ErrLater
			}
			return expr.Value{JSON: []byte(`{"id":"b"}`)}, nil
		},
	}}
}

func eval(raw json.RawMessage) (json.RawMessage, error) {
	template, err := expr.Compile(raw)
	if err != nil {
		return nil, err
	}
	value, err := evaluator(true).Eval(template)
	return value.JSON, err
}

var results = map[string]string{
	`[[p('a')]`:                         `"[p('a')]"`,
	`[[a] b`:                            `"[[a] b"`,
	`[Preview]: text`:                   `"[Preview]: text"`,
	`[ CONCAT( 'it''s ', "a" ) ]`:       `"it's a"`,
	`[p('o').list[0]]`:                  `9007199254740993`,
	`[p('o')['b']]`:                     `"[x]"`,
	`[-12]`:                             `-12`,
	`[concat(p('o').List, json('[]'))]`: `[9007199254740993,"it's"]`,
	`[if(empty(''), 'a', nope())]`:      `"a"`,
	`[if(equals('a','A'), nope(), 2)]`:  `2`,
	`[contains(p('o'), 'LIST')]`:        `true`,
	`[contains(p('o').List, 'IT''S')]`:  `false`,
	`[contains('abc', 'bc')]`:           `true`,
	`[p('o')[later().id]]`:              `"[x]"`,
	`[if(empty(later()), 1, p('o').b)]`: `"[x]"`,
}

func TestEval(t *testing.T) {
	t.Parallel()
	for text, want := range results {
		got, err := eval(rawjson.Encode(text))
		require.NoError(t, err, text)
		require.Equal(t, want, string(got), text)
	}
	got, err := eval([]byte(`{"[k]":["\u005bp('a')]",1.10]}`))
	require.NoError(t, err)
	require.Equal(t, `{"[k]":["a",1.10]}`, string(got))
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`[]`:                 "at character 2",
		`[p('a') x]`:         "the end at character 9",
		`[p('a)]`:            "a closing '",
		`[p('a',)]`:          "a function call",
		`[p('a' 'b')]`:       "a comma",
		`[p('o').]`:          "a property name",
		`[nope()]`:           "no function nope",
		`[p('o').nope]`:      `no property "nope"`,
		`[p('o').List[2]]`:   "no element 2",
		`[concat('a', 1)]`:   "argument 2 is a number",
		`[if('true', 1, 2)]`: "not a boolean",

		"[" + strings.Repeat("p(", 100000) + "]":                   "nested more than",
		"[p('o')" + strings.Repeat(".a", 100000) + "]":             "nested more than",
		"[concat(p('big'), p('big'), 'x')]":                        "larger than",
		"[concat(" + strings.Repeat("p('big'), ", 10000) + "'x')]": "in all",
		strings.Repeat("x", expr.MaxSize):                          "larger than",
	} {
		_, err := eval(rawjson.Encode(text))
		require.ErrorContains(t, err, want, rawjson.Brief(text))
	}
}

func TestReduce(t *testing.T) {
	t.Parallel()
	template, err := expr.Compile([]byte(`["[concat(p('o').List[1], later().id)]", "[p('o').b]"]`))
	require.NoError(t, err)
	require.Equal(t, []expr.Call{
		{Name: "concat", Args: 2},
		{Name: "p", Args: 1, Subject: "o", Path: []string{"List"}},
		{Name: "later", Path: []string{"id"}, PassedTo: "concat"},
		{Name: "p", Args: 1, Subject: "o", Path: []string{"b"}},
	}, template.Calls())
	_, err = evaluator(false).Eval(template)
	require.ErrorIs(t, err, expr.ErrLater)
	rest, err := evaluator(false).Reduce(template)
	require.NoError(t, err)
	require.JSONEq(t, `["[concat('it''s', later().id)]", "[[x]"]`, string(rest.Source()))
}

// FuzzEval checks that evaluating in two stages, through the source of what was
// left, gives the same value as evaluating at once.
func FuzzEval(f *testing.F) {
	for text := range results {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		raw := rawjson.Encode([]string{text, "[later()]"})
		want, err := eval(raw)
		if err != nil {
			return
		}
		template, err := expr.Compile(raw)
		require.NoError(t, err)
		rest, err := evaluator(false).Reduce(template)
		if err != nil || len(rest.Source()) > expr.MaxSize {
			return // both branches of an open condition must be sound and small
		}
		got, err := eval(rest.Source())
		require.NoError(t, err, string(rest.Source()))
		require.True(t, rawjson.Equal(want, got), "%s became %s", want, got)
	})
}
