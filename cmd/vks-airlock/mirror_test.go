package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/vks-airlock/vks-airlock/internal/testbed/gaptest"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
)

func TestMirrorCommandLine(t *testing.T) {
	g := gaptest.New(t)
	g.Vendor.Release(g.Home, "1", g.Signer)
	testscript.Run(t, testscript.Params{Dir: "testdata/mirror", Setup: func(env *testscript.Env) error {
		env.Vars = append(env.Vars, "SOURCE="+g.Source, "DESTINATION="+g.Destination, "SSL_CERT_FILE="+g.CA, "GORACE=atexit_sleep_ms=0",
			"FINGERPRINT="+sample.Fingerprint(g.Signer.Certificate))
		return nil
	}})
}
