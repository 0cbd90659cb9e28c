package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The test binary doubles as the real program: scripts and tests run it as a process named vks-airlock.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"vks-airlock": main})
}
