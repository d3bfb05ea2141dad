package memory

import (
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/core/internal/limits"
)

// A limitID is an index into a shard's registry. It lets an entry name the limit that it was charged
// under without holding a pointer.
type limitID uint32

// A registry numbers the limits that a shard's entries refer to. It counts the references, so
// limits that an update has replaced do not pile up.
type registry struct {
	refs []limitRef // the first has no limit, and heads the list of free IDs
	ids  map[*limits.Compiled]limitID
}

type limitRef struct {
	limit      *limits.Compiled
	nextFree   limitID
	entries    int32         // how many of the shard's entries refer to the limit
	shapeCount *atomic.Int64 // how many entries of the limit's Pool the whole Table has
}

func (reg *registry) at(id limitID) *limits.Compiled { return reg.refs[id].limit }

// ref counts one more entry that refers to the limit, and returns the limit's ID.
func (reg *registry) ref(lim *limits.Compiled, shapeCounts *sync.Map) limitID {
	id, known := reg.ids[lim]
	if !known {
		id = reg.unusedID()
		shapeCount, found := shapeCounts.Load(lim.Pool)
		if !found {
			shapeCount, _ = shapeCounts.LoadOrStore(lim.Pool, new(atomic.Int64))
		}
		reg.ids[lim], reg.refs[id] = id, limitRef{limit: lim, shapeCount: shapeCount.(*atomic.Int64)}
	}
	reg.refs[id].entries++
	return id
}

func (reg *registry) unusedID() limitID {
	if reg.refs == nil {
		reg.refs, reg.ids = make([]limitRef, 1), map[*limits.Compiled]limitID{}
	}
	if id := reg.refs[0].nextFree; id != 0 {
		reg.refs[0].nextFree = reg.refs[id].nextFree
		return id
	}
	reg.refs = append(reg.refs, limitRef{})
	return limitID(len(reg.refs) - 1)
}

// unref undoes one ref. The last frees the ID for another limit.
func (reg *registry) unref(id limitID) {
	r := &reg.refs[id]
	if r.entries--; r.entries == 0 {
		delete(reg.ids, r.limit)
		*r, reg.refs[0].nextFree = limitRef{nextFree: reg.refs[0].nextFree}, id
	}
}
