package rollout

import (
	"regexp"
	"strconv"

	"github.com/tenantry/tenantry/internal/governance"
)

// wave is how many targets have been started by its end: a count, or else thousandths of a percent.
type wave struct{ count, share int }

const wholeShare = 100_000

var waveSyntax = regexp.MustCompile(`^\s*(?:(\d{1,9})|(\d{1,3})(?:\.(\d{1,3}))?\s*%)\s*$`)

func parseWaves(texts []string, faults *governance.Faults) (waves []wave) {
	var most wave
	for i, text := range texts {
		var w wave
		if parts := waveSyntax.FindStringSubmatch(text); parts != nil {
			// The digits are few, and a part that is absent is zero.
			w.count, _ = strconv.Atoi(parts[1])
			w.share, _ = strconv.Atoi(parts[2] + (parts[3] + "000")[:3])
		}
		switch pointer := governance.Pointer("/waves", i); {
		case w == wave{} || w.share > wholeShare:
			faults.Add(pointer, "InvalidWave", `%q is no wave. Give a count from "1", or a percentage above 0 and up to "100%%".`, text)
		case most.share == wholeShare || (w.count <= most.count && w.share <= most.share):
			faults.Add(pointer, "InvalidWave", `Waves are cumulative, so each is larger than those before it, as in ["1", "10%%", "100%%"].`)
		default:
			most, waves = wave{max(most.count, w.count), max(most.share, w.share)}, append(waves, w)
		}
	}
	return waves
}

// waveEnds returns the position after each wave's last target. Only the sound
// targets count towards a wave's size, so that a first wave of one tries something.
func waveEnds(waves []wave, sound []int, total int) (ends []int) {
	started := 0
	for _, w := range waves {
		if upTo := max(w.count, (w.share*len(sound)+wholeShare-1)/wholeShare); upTo > started && upTo < len(sound) {
			started, ends = upTo, append(ends, sound[upTo-1]+1)
		}
	}
	return append(ends, total)
}
