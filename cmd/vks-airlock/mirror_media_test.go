package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
	"github.com/vks-airlock/vks-airlock/internal/testbed/saved"
	"github.com/vks-airlock/vks-airlock/report"
)

func TestSplitArchivesAreReadInPlace(t *testing.T) {
	g := newGap(t)
	g.vendor.Release(g.home, "1", g.signer)
	whole, split := g.path("whole.tar"), g.path("split.tar")
	if planned := g.run(0, "mirror", g.source+":1", "--to-tar", whole, "--dry-run").moved(); planned.BytesSent < 280_000 {
		t.Errorf("dry run: %+v", planned)
	}
	g.absent(whole, whole+".partial")
	g.run(0, "mirror", g.source+":1", "--to-tar", whole)
	g.run(0, "mirror", g.source+":1", "--to-tar", split, "--split", "50kB")
	g.run(0, "mirror", g.source+":1", "--to-tar", split)
	g.absent(split+".000", split+".sha256")
	g.run(0, "mirror", g.source+":1", "--to-tar", split, "--split", "50kB")
	g.absent(split)
	g.run(0, "mirror", g.source+":1", "--to-tar", split, "--split", "100kB")
	if out, err := g.peer("sh", "-c", "sha256sum -c split.tar.sha256 && cat split.tar.[0-9]* | cmp - whole.tar").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	everyFile, _ := filepath.Glob(split + ".*")
	g.run(0, append([]string{"verify"}, everyFile...)...)
	g.run(0, "verify", split)
	g.run(0, "mirror", split+".000", "--to-repo", g.destination)
	g.run(2, "mirror", g.source+":1", "--to-tar", g.path("many.tar"), "--split", "100B").stops("limit of 1000")

	parts, _ := filepath.Glob(split + ".0*")
	for _, part := range parts {
		intact := g.read(part)
		flipped := bytes.Clone(intact)
		flipped[100] ^= 1
		for _, damaged := range [][]byte{nil, intact[:len(intact)/2], flipped} {
			if g.write(filepath.Base(part), damaged); damaged == nil {
				_ = os.Remove(part)
			}
			if o := g.try(t, "verify", split); o.exit == 0 || o.exit == 3 || !strings.Contains(o.output, part) {
				t.Errorf("%s is not named:\n%s", part, o.output)
			}
		}
		g.write(filepath.Base(part), intact)
	}
	_ = os.Remove(split + ".sha256")
	g.run(0, "verify", split+".000")
	_ = os.Remove(parts[len(parts)-1])
	g.run(2, "verify", split+".000").stops(parts[len(parts)-1], "missing")
}

func TestSignaturesOnlyArchiveRepairsAndNothingElse(t *testing.T) {
	g := newGap(t)
	var images []string
	signer := sample.NewSigner("Vendor", sample.RSA)
	for i := range 38 {
		if images = append(images, g.vendor.Image(g.home, sample.Bytes(fmt.Sprint(i), 50_000))); i < 26 {
			g.vendor.Signed(images[i], signer)
		}
	}
	root := g.release("1", images...)
	small := g.path("signatures.tar")
	g.run(0, "mirror", g.source+":1", "--signatures-only", "--to-tar", small)
	if size := len(g.read(small)); size > 200_000 {
		t.Errorf("27 signatures take %d bytes", size)
	}
	g.run(3, "verify", small).finds("bundle-complete", report.Unknown).finds("bundle-signature", report.Pass)
	g.run(1, "mirror", small, "--to-repo", g.destination).finds("bundle-complete", report.Fail, sample.DigestOf(root))
	g.siteGotNoWrites()

	g.run(0, "mirror", g.source+":1", "--to-repo", g.destination)
	g.run(0, "verify", small, "--since", g.destination+":1").finds("bundle-complete", report.Pass)
	g.site.Forget(t, sitePath, sample.TagOf(root, ".sig"))
	g.site.Forget(t, sitePath, sample.TagOf(images[0], ".sig"))
	g.toSite.Inject(nil)
	g.run(0, "mirror", small, "--to-repo", g.destination)
	if puts := g.toSite.Requests("^PUT"); len(puts) != 2 || len(g.toSite.Requests(`^PUT .*\.sig$`)) != 2 {
		t.Errorf("the repair wrote %q", puts)
	}
	g.run(0, "verify", g.destination+":1", "--against", root)
	g.site.Forget(t, sitePath, sample.DigestOf(images[37]))
	g.run(1, "verify", small, "--since", g.destination+":1").finds("bundle-complete", report.Fail, images[37])
}

func TestSinceLeavesOutWhatTheSiteHas(t *testing.T) {
	g := newGap(t)
	g.vendor.Release(g.home, "1", g.signer)
	g.vendor.Release(g.home, "2", g.signer)
	base := sample.Bytes("base", 200_000)
	old, delta, next := g.path("1.tar"), g.path("2.tar"), g.toSite.Host+"/site/2/vks"
	g.run(0, "mirror", g.source+":1", "--to-tar", old)
	g.run(0, "mirror", old, "--to-repo", g.destination)
	moved := g.run(0, "mirror", g.source+":2", "--to-tar", delta, "--since", old).moved()
	g.run(0, "mirror", g.source+":2", "--to-tar", g.path("by-reference.tar"), "--since", g.source+":1")
	if moved.BytesSkipped != 230_000 || bytes.Contains(g.read(delta), base) || !bytes.Equal(g.read(delta), g.read(g.path("by-reference.tar"))) {
		t.Errorf("delta: %+v", moved)
	}
	g.run(2, "mirror", g.source+":2", "--to-tar", old, "--since", old, "--overwrite").stops("would replace")
	g.run(2, "mirror", g.source+":1", "--to-tar", old, "--signatures-only").stops("whole archive")
	g.run(3, "verify", delta).finds("bundle-complete", report.Unknown, "--since")
	g.run(0, "verify", delta, "--since", old)
	g.run(1, "verify", delta, "--since", g.release("unrelated")).finds("bundle-complete", report.Fail, sample.Digest(base))

	g.toSite.Inject(nil)
	g.run(1, "mirror", delta, "--to-repo", next).finds("bundle-complete", report.Fail, "--since", sample.Digest(base))
	g.siteGotNoWrites()
	g.run(0, "mirror", delta, "--to-repo", next, "--since", g.destination+":1")
	if mounts, uploads := g.toSite.Requests("POST .*"+sample.Digest(base)), g.toSite.Requests("PUT .*"+sample.Digest(base)); len(mounts) != 1 || len(uploads) != 0 {
		t.Errorf("mounts %q, uploads %q", mounts, uploads)
	}
	g.run(0, "mirror", delta, "--to-repo", g.toSite.Host+"/site/copied", "--since", old)
	g.run(0, "mirror", delta, "--to-repo", g.destination)
	for _, repository := range []string{next, g.toSite.Host + "/site/copied", g.destination} {
		g.run(0, "verify", repository+":2", "--deep", "--against", g.source+":2")
	}

	g.site.Forget(t, sitePath, sample.Digest(base))
	g.toSite.Inject(nil)
	g.run(1, "mirror", delta, "--to-repo", g.toSite.Host+"/site/late", "--since", g.destination+":1").finds("bundle-complete", report.Fail, sample.Digest(base))
	g.siteGotNoWrites()
}

func TestServiceYAMLTravelsAndComesOutRewritten(t *testing.T) {
	g := newGap(t)
	const path = "/vsphere/iaas/vsphere-kubernetes-service/3.6.3/vsphere-kubernetes-service"
	g.vendor.Release(g.vendor.Host+path, "3.6.3", g.signer)
	image := g.toVendor.Host + path + ":3.6.3"
	text := func(image string) string { return "# ours\n" + sample.ServiceYAML("3.6.3+v1.35", image) }
	want := text(g.toSite.Host + "/vks" + path + ":3.6.3")
	for form, save := range saved.Forms() {
		g.run(0, "mirror", g.write("vks.yaml", save(text(image))), "--to-tar", g.path("vks.tar"))
		o := g.run(0, "mirror", g.path("vks.tar"), "--to-project", g.toSite.Host+"/vks", "--service-output", g.path("out.yaml"))
		if got := g.read(g.path("out.yaml")); !bytes.Equal(got, save(want)) || !strings.Contains(strings.Join(o.Next, " "), "vCenter") {
			t.Errorf("%s: got\n%q\n%s", form, got, o.output)
		}
		g.run(0, "verify", g.path("out.yaml"), "--against", g.path("vks.tar"))
	}

	g.run(0, "mirror", g.path("vks.tar"), "--to-depot", g.toSite.Host, "--service-output", g.path("depot.yaml"))
	g.run(0, "verify", g.toSite.Host+"/supervisor-service-vks/ga/3.6.3/vsphere-kubernetes-service:3.6.3")
	g.run(2, "verify", g.path("depot.yaml")).stops("depot.kube-system.svc", path)

	// Here the registry loses a layer between accepting it and serving it.
	g.toSite.Inject(loseBlob(sample.Digest(sample.Bytes("webhook", 30_000))))
	g.run(1, "mirror", g.path("vks.tar"), "--to-project", g.toSite.Host+"/lossy", "--service-output", g.path("never.yaml")).finds("bundle-complete", report.Fail)
	g.absent(g.path("never.yaml"))
	g.toSite.Inject(nil)
	g.run(2, "mirror", image, "--to-project", g.toSite.Host+"/none", "--service-output", g.path("never.yaml")).stops("needs a service YAML")
	g.run(2, "mirror", g.path("vks.yaml"), "--to-project", g.toSite.Host+"/none", "--service-output", g.path("vks.yaml")).stops("would replace")
	g.siteGotNoWrites()
}

func TestSeveralSourcesDoNotStopOneAnother(t *testing.T) {
	g := newGap(t)
	g.vendor.Release(g.home, "1", g.signer)
	g.vendor.Release(g.vendor.Host+"/other/vks", "1", g.signer)
	g.vendor.Bundle(g.home+":addons", "unsigned")
	g.vendor.Bundle(g.home+":unsigned", "unsigned")
	two := g.write("two.yaml", []byte(sample.ServiceYAML("3.6.2", g.source+":1")+"---\n"+sample.ServiceYAML("3.6.3", g.toVendor.Host+"/other/vks:1")))
	addons := g.write("addons.yaml", []byte("apiVersion: addons.kubernetes.vmware.com/v1alpha1\nkind: AddonRepository\nmetadata: {name: a}\n"+
		"spec: {fetch: {imgpkgBundle: {imageURL: '"+g.source+":addons'}}}\n"))
	g.run(2, "mirror", two, "--to-tar", g.path("a.tar")).stops("--to-dir")
	g.run(1, "mirror", g.source+":unsigned", two, addons, "--to-dir", g.path("media")).finds("bundle-signature", report.Warn, ":addons")
	archives, _ := filepath.Glob(g.path("media/*"))
	if len(archives) != 3 {
		t.Fatalf("archives: %q", archives)
	}
	g.run(0, "verify", g.path("media"))
	g.run(0, "verify", archives[0]).finds("bundle-complete", report.Warn, "also names")
	g.run(1, "verify", archives[2], "--signer-fingerprint", sample.Fingerprint(g.signer.Certificate)).finds("signer-trust", report.Fail)

	g.write("media/a-cut.tar", g.read(archives[0])[:3000])
	g.run(2, "mirror", g.path("media"), "--to-project", g.toSite.Host+"/site").stops("a-cut.tar")
	g.run(0, "verify", g.toSite.Host+"/site/vendor/vks:1", g.toSite.Host+"/site/other/vks:1", g.toSite.Host+"/site/vendor/vks:addons", "--allow-unsigned")

	g.run(2, "mirror", archives[0], "--to-project", g.toSite.Host+"/site", "--service-output", g.path("out.yaml")).stops("not among the sources")
	g.run(0, "mirror", archives[0], archives[1], "--to-project", g.toSite.Host+"/site", "--service-output", g.path("out.yaml"))
	if out := fileText(t, g.path("out.yaml")); strings.Count(out, g.toSite.Host+"/site/") != 2 {
		t.Errorf("rewritten:\n%s", out)
	}
}
