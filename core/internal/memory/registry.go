package memory

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/core/internal/limits"
)

// A limitID lets an entry name the limit that it was charged under, without a pointer.
type limitID uint32

// A registry numbers the limits that a shard's entries refer to. It shapeCounts the references, so
// limits that an update has replaced do not pile up.
type registry struct {
	refs []limitRef
	ids  map[*limits.Compiled]limitID
}

type limitRef struct {
	limit      *limits.Compiled
	entries    int
	shapeCount *atomic.Int64 // the entries of its shape in the whole table
}

func (reg *registry) at(id limitID) *limits.Compiled { return reg.refs[id].limit }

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

func (reg *registry) unref(id limitID) {
	r := &reg.refs[id]
	if r.entries--; r.entries == 0 {
		delete(reg.ids, r.limit)
		*r = limitRef{}
	}
}
