package memory

// Outcomes returns Stats.Admitted and Stats.Refused without sweeping the table.
func (t *Table) Outcomes() (admitted, refused uint64) {
	for i := range t.shards {
		sh := &t.shards[i]
		sh.mu.Lock()
		admitted, refused = admitted+sh.admitted, refused+sh.refused
		sh.mu.Unlock()
	}
	return admitted, refused
}
