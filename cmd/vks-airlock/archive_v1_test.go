package main

import (
	"strings"
	"testing"

	"github.com/vks-airlock/vks-airlock/report"
)

// These files stand for what users have stored. They are never written again.
func TestArchivesOfFormatVersion1StillOpen(t *testing.T) {
	g := newGap(t)
	const dir = "../../testdata/archive-v1/"
	for _, name := range []string{"whole.tar", "signatures.tar", "delta.tar.000"} {
		o := g.run(0, "verify", dir+name, "--since", dir+"whole.tar", "--against", dir+"whole.tar", "--at", "2027-01-01").finds("bundle-signature", report.Pass, "Sample Signer")
		if got := o.Bundles[0]; got.Artifacts != 4 || got.Signatures != 2 {
			t.Errorf("%s: %+v", name, got)
		}
	}
	g.run(0, "mirror", dir+"delta.tar.000", "--since", dir+"whole.tar", "--to-repo", g.destination, "--service-output", g.path("out.yaml"))
	g.run(0, "verify", g.path("out.yaml"), "--deep", "--against", dir+"whole.tar", "--at", "2027-01-01")
	if out := fileText(t, g.path("out.yaml")); !strings.Contains(out, "image: "+g.destination+":3.6.3") {
		t.Errorf("the service YAML came out as:\n%s", out)
	}
}
