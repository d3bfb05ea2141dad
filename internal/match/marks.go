package match

// planes are the bits of an [index], one plane after another.
type planes []uint64

// marks say which bits of the planes to set: those of all the conditions that one thing meets.
type marks []mark

// A mark is some bits of one word of the planes.
type mark struct {
	word int
	bits uint64
}

func (m *marks) add(next mark) {
	// Clauses are added in order, so a word that is already listed is among the last few.
	for i := len(*m) - 1; i >= max(0, len(*m)-4); i-- {
		if (*m)[i].word == next.word {
			(*m)[i].bits |= next.bits
			return
		}
	}
	*m = append(*m, next)
}

// set sets the marked bits. Nil marks none.
func (p planes) set(m *marks) {
	if m != nil {
		for _, mark := range *m {
			p[mark.word] |= mark.bits
		}
	}
}
