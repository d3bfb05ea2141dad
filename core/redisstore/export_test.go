package redisstore

// Script is the Lua, for tests to run on a clock of their own.
var Script = scriptText

// SkipCensus keeps a new Store from calling Redis on a timer, for tests that sleep through virtual years.
func (s *Store) SkipCensus() {
	s.census.running = true
	s.oneServer.Store(true)
}
