package main

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The test binary doubles as the real program: scripts and tests run it as a process named vks-airlock.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"vks-airlock": main})
}

// lacking returns the first of words that text does not hold, or "".
func lacking(text string, words []string) string {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return word
		}
	}
	return ""
}
