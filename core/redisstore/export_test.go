package redisstore

// Script is the Lua, for tests to run on a clock of their own.
var Script = scriptText
