package edge

import (
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"testing"

	"github.com/stretchr/testify/require"
)

var errRows = errors.New("the database went away")

// failingAfter yields n rows and then an error.
func failingAfter(n int) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		for range n {
			if !yield([]string{"a row of the export"}, nil) {
				return
			}
		}
		yield(nil, errRows)
	}
}

func TestNoCellRunsAsAFormula(t *testing.T) {
	t.Parallel()
	for cell, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1", "＠a": "'＠a",
		"  =1": "'  =1", "\u200b\u00a0=1": "'\u200b\u00a0=1", "\ta": "'\ta", "\ra": "'\ra", "\t=1": "'\t'=1",
		"a;=1": "a;'=1", "a;\"=1": "a;'\"=1", "a\n=1": "a\n'=1",
		"": "", " ": " ", "a=1": "a=1", "zoë@example.com": "zoë@example.com", "a,\"b\"\nc": "a,\"b\"\nc", "Élan; a-b": "Élan; a-b",
	} {
		file := CSV([]string{"id", cell}, func(yield func([]string, error) bool) { yield([]string{"1", cell}, nil) })
		rows, err := csv.NewReader(file).ReadAll()
		require.NoError(t, err)
		require.Equal(t, [][]string{{"id", want}, {"1", want}}, rows)
		require.NoError(t, file.Close())
	}
}

func TestClosingAnExportStopsItsRows(t *testing.T) {
	t.Parallel()
	stopped := false
	file := CSV([]string{"id"}, func(yield func([]string, error) bool) {
		for yield([]string{"1"}, nil) {
		}
		stopped = true
	})
	_, err := io.CopyN(io.Discard, file, 10)
	require.NoError(t, err)
	require.NoError(t, file.Close())
	require.True(t, stopped)
}
