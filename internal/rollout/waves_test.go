package rollout

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/governance"
)

func TestWaves(t *testing.T) {
	t.Parallel()
	sound := make([]int, 300)
	for i := range sound {
		sound[i] = i
	}
	for _, c := range []struct {
		waves []string
		ends  []int
	}{
		{nil, []int{300}},
		{[]string{"1", "10%", "100%"}, []int{1, 30, 300}},
		{[]string{" 0.5 % ", "7"}, []int{2, 7, 300}},
		{[]string{"50", "10%", "1000"}, []int{50, 300}},
	} {
		var faults governance.Faults
		require.Equal(t, c.ends, waveEnds(parseWaves(c.waves, &faults), sound, 300))
		require.Empty(t, faults)
	}
	require.Equal(t, []int{3, 5}, waveEnds([]wave{{count: 1}}, []int{2, 3}, 5), "the first wave reaches a target that can run")

	for _, waves := range [][]string{{"0"}, {"0%"}, {"101%"}, {"-1"}, {"1.5"}, {"all"}, {"5", "5"}, {"100%", "5"}} {
		var faults governance.Faults
		parseWaves(waves, &faults)
		require.Len(t, faults, 1, waves)
	}
}
