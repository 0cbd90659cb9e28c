package kit_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/testbed/gaptest"
	"github.com/vks-airlock/vks-airlock/internal/testbed/harbortest"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
)

func TestTheDayNeedsOnlyTheSiteFile(t *testing.T) {
	g := newTrip(t)
	h := harbortest.Start(t, harbortest.Options{})
	project := h.NewProject(harbortest.Settings{})
	robot := project.NewRobot(harbortest.PushPull...)
	g.localCatalog("3.6.3", g.addons())
	site := fmt.Appendf(nil, "kind: VKSAirlockSite\nformatVersion: 1\nregistry: {project: '%s', ca: ca.pem, username: '%s', passwordFile: robot.txt}\n"+
		"signer: {fingerprint: '%s'}\ncatalog: [../catalog.yaml]\n", project.Ref, robot.Username, sample.Fingerprint(g.Signer.Certificate))
	g.Write("inside/site.yaml", site)
	g.Write("inside/ca.pem", g.Read(h.CAFile))
	g.Write("inside/robot.txt", []byte(robot.Password+"\r\n"))
	// The connected side has the site file, and neither the CA nor the password.
	g.Write("outside/site.yaml", site)
	run := func(side, line string) string {
		t.Helper()
		cmd := g.Peer(gaptest.Program(t), strings.Fields(line)...)
		cmd.Env = append(cmd.Env, "VKS_AIRLOCK_SITE="+side+"/site.yaml")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", line, err, out)
		}
		return string(out)
	}
	g.service("3.5.0")
	run("inside", "mirror lists/vks-3.5.0.yaml")
	g.dump("3.5.0+v1.34", "v1.32.0+vmware.1", "")
	run("inside", "kit plan --to-vks 3.6.3 --from dump --save lists/kit.yaml")

	g.service("3.6.3")
	load := regexp.MustCompile(`vks-airlock (kit load usb (--digest \S+).*)`).FindStringSubmatch(run("outside", "kit build lists/kit.yaml --to-dir usb"))
	if size := len(g.Read(g.only("usb/vsphere*.tar"))); load == nil || size > 200_000 {
		t.Fatalf("want the command for the load, and the base layer left out: %q, %d bytes", load, size)
	}
	g.Vendor.Stop()
	run("outside", "kit verify usb "+load[2])
	if out := run("inside", load[1]); !strings.Contains(out, "PASS  signer-trust") || strings.Contains(out, "--registry-") {
		t.Errorf("want the pin held, and short commands:\n%s", out)
	}
	run("inside", "verify --deep ready/vks-3.6.3.yaml ready/addons-3.6.3.yaml")
}
