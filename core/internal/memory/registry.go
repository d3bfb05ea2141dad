package memory

import (
	"slices"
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
	refs []limitRef
	ids  map[*limits.Compiled]limitID
}

type limitRef struct {
	limit      *limits.Compiled
	entries    int           // how many of the shard's entries refer to the limit
	shapeCount *atomic.Int64 // how many entries of the limit's shape the whole Table has
}

func (reg *registry) at(id limitID) *limits.Compiled { return reg.refs[id].limit }

// ref counts one more entry that refers to the limit, and returns the limit's ID.
func (reg *registry) ref(lim *limits.Compiled, shapeCounts *sync.Map) limitID {
	id, known := reg.ids[lim]
	if !known {
		unused := slices.Index(reg.refs, limitRef{})
		if unused < 0 {
			unused, reg.refs = len(reg.refs), append(reg.refs, limitRef{})
		}
		if reg.ids == nil {
			reg.ids = map[*limits.Compiled]limitID{}
		}
		id = limitID(unused)
		shapeCount, _ := shapeCounts.LoadOrStore(lim.ShapeID, new(atomic.Int64))
		reg.ids[lim], reg.refs[id] = id, limitRef{limit: lim, shapeCount: shapeCount.(*atomic.Int64)}
	}
	reg.refs[id].entries++
	return id
}

// unref undoes one ref. The last frees the ID for another limit.
func (reg *registry) unref(id limitID) {
	r := &reg.refs[id]
	if r.entries--; r.entries == 0 {
		delete(reg.ids, r.limit)
		*r = limitRef{}
	}
}
