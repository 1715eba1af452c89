package azuresim

import (
	"net/http"
	"strings"
)

type lock struct {
	envelope
	Properties struct {
		Level string `json:"level"`
		Notes string `json:"notes,omitempty"`
	} `json:"properties"`
}

// checkLocks refuses a delete under any lock, and a write under a ReadOnly one.
// A resource group is also kept by a lock inside it.
func (c *call) checkLocks() *reply {
	if c.class() == reads || c.is(typeLock) || c.delegated() && c.world.opts.Readings.LocksSpareManagers {
		return nil
	}
	deleting := c.class() == deletes
	for _, o := range c.at.shelf().ofType(typeLock) {
		reaches := within(c.key, o.scopeKey()) || deleting && c.is(typeResourceGroup) && within(o.key, c.key)
		if reaches && (deleting || strings.EqualFold(view[lock](o).Properties.Level, "ReadOnly")) {
			return failure(http.StatusConflict, "ScopeLocked",
				"The scope '%s' cannot perform %s operation because following scope(s) are locked: '%s'.",
				c.id, strings.TrimSuffix(string(c.class()), "s"), o.scope)
		}
	}
	return nil
}

func listLocks(c *call) *reply {
	f, refusal := c.filter("atScope")
	if refusal != nil {
		return refusal
	}
	return c.list(c.around(typeLock, f), largestPage, asStored)
}

func putLock(c *call) *reply {
	var sent lock
	if refusal := c.read(&sent); refusal != nil {
		return refusal
	}
	if !containsFold([]string{"CanNotDelete", "ReadOnly"}, sent.Properties.Level) {
		return invalid("InvalidLockLevel", "A lock's level is CanNotDelete or ReadOnly.")
	}
	sent.envelope = envelopeOf(c.ownID(typeLock), typeLock)
	old, o := c.stored(), newObject(sent.ID, sent)
	c.world.put(c.at, o)
	return o.reply(createdOrOK(old))
}
