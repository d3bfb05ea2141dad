package memory

import "github.com/sluice/sluice/core/internal/limits"

// When a key comes to a smaller bucket, its usage is capped. If the excess were forgotten, one request
// under a small plan would refill a large one. So the state that was capped is set aside, as an entry
// of its own, and taken back if the key returns to those numbers.

// carryOver brings a loaded cell from the limit that it was last used under to another of its shape.
func (sh *shard) carryOver(c *cell, to *limits.Spec) {
	from, until, count := c.spec, c.Until, c.Count
	if c.spec = to; to.Adopt(&c.State, from, sh.now) {
		c.capped = &cell{State: limits.State{Until: until, Count: count}, key: c.key, spec: from.Aside}
	}
	sh.takeBack(c)
}

// takeBack gives the cell the state that was set aside for its limit, if that has used more.
func (sh *shard) takeBack(c *cell) {
	if sh.asideUntil <= sh.now || c.spec.Aside == nil {
		return
	}
	if e := sh.find(entryHash(c.key, c.spec.Aside)); e != nil && e.until > sh.now {
		if c.takenBack = e; e.until > c.Until || e.until == c.Until && e.count() < c.Count {
			c.Until, c.Count = e.until, e.count()
		}
	}
}

func (t *Table) setAside(sh *shard, capped *cell) {
	capped.entry = sh.find(entryHash(capped.key, capped.spec))
	sh.asideUntil = max(sh.asideUntil, capped.Until)
	t.save(sh, capped)
}
