package memory

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/core/internal/limits"
)

// A specID lets an entry name the limit that it was charged under, without a pointer.
type specID uint32

// A specTable numbers the limits that a shard's entries refer to. It counts the references, so
// limits that an update has replaced do not pile up.
type specTable struct {
	refs []specRef
	ids  map[*limits.Spec]specID
}

type specRef struct {
	spec    *limits.Spec
	entries int
	ofShape *atomic.Int64 // the entries of its shape in the whole table
}

func (t *specTable) at(id specID) *limits.Spec { return t.refs[id].spec }

func (t *specTable) ref(s *limits.Spec, counts *sync.Map) specID {
	id, known := t.ids[s]
	if !known {
		free := slices.Index(t.refs, specRef{})
		if free < 0 {
			free, t.refs = len(t.refs), append(t.refs, specRef{})
		}
		if t.ids == nil {
			t.ids = map[*limits.Spec]specID{}
		}
		id = specID(free)
		ofShape, _ := counts.LoadOrStore(s.Family, new(atomic.Int64))
		t.ids[s], t.refs[id] = id, specRef{spec: s, ofShape: ofShape.(*atomic.Int64)}
	}
	t.refs[id].entries++
	return id
}

func (t *specTable) unref(id specID) {
	r := &t.refs[id]
	if r.entries--; r.entries == 0 {
		delete(t.ids, r.spec)
		*r = specRef{}
	}
}
