package drift

import (
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	// longestDoubtPause bounds the pause between two looks at a doubt, which grows with its age.
	longestDoubtPause = time.Hour
	// blindPatience is how long a doubt about what was removed is kept while it cannot be read.
	blindPatience = 24 * time.Hour
)

// settleDoubt ends a doubt that is due if Azure is as it should be, and otherwise has it put right and read again.
func (c *change) settleDoubt(f *finding, a *governance.Assignment, proven bool) {
	if proven && (!f.wrong() || !a.Ours()) {
		c.EndDoubt(a)
		return
	}
	blind := f.doubted && !f.read && f.unmoved(a)
	since, pause := c.DoubtSince(a, blind), c.service.Doubt/4
	age := c.Now().Sub(since)
	switch {
	case blind && !a.Live() && age >= blindPatience:
		// A customer who has left would otherwise be asked for ever, and could never be deleted.
		c.EndDoubt(a)
		c.announce(AssignmentUnverified, a)
		return
	case proven:
		// A removal goes by AzureID, which may be that of a grant that was adopted and has gone.
		if f.stray != "" && !strings.EqualFold(f.stray, a.AzureID) {
			a.AzureID, a.Origin = f.stray, api.OriginCreated
		}
		pause, c.recoveries = c.service.Doubt, append(c.recoveries, a)
	}
	c.ProlongDoubt(a, since, blind, c.Now().Add(max(pause, min(age/2, longestDoubtPause))))
}
