// Package webtest holds the one suite of tests that all four middleware packages must pass.
package webtest
