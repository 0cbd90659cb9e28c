package kit_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/testbed"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
	"github.com/vks-airlock/vks-airlock/report"
)

func TestBuildNamesAllThatIsWrongBeforeItDials(t *testing.T) {
	g := newTrip(t)
	g.service("3.6.3")
	g.Write("lists/cli.tar.gz", []byte("cli"))
	g.Write("lists/other/VKS-3.6.3.yaml", []byte("another file"))
	g.list("- source: vks-3.6.3.yaml", "- source: vks-3.7.0.yaml", "- file: plugins.tar.gz", "- {file: cli.tar.gz, sha256: "+strings.Repeat("A", 64)+"}",
		"- nodeImage: v1.35.2", "- chart: oci://registry.example/charts/a", "- file: other/VKS-3.6.3.yaml", "have: inventory.json")
	g.build(2).Stops("line 5: there is no file lists/vks-3.7.0.yaml", "lists/plugins.tar.gz", "cli.tar.gz has the SHA-256", "the node image v1.35.2 is a version",
		"has no version", "would both be called", "inventory.json")
	if dialled := g.ToVendor.Requests(""); len(dialled) > 0 {
		t.Errorf("the registry was asked: %q", dialled)
	}
	g.Absent(g.Path("usb"))
}

func TestBuildWritesNothingUnlessAllPassesAndFits(t *testing.T) {
	g := newTrip(t)
	g.service("3.6.3")
	g.Vendor.Bundle(g.Home+":a", "a")
	g.Vendor.Bundle(g.Home+":b", "b")
	g.list("- source: vks-3.6.3.yaml", "- {source: '"+g.Source+":a', allowUnsigned: true}", "- source: "+g.Source+":b")
	g.build(1).Finds("bundle-signature", report.Warn, g.Source+":a").Finds("bundle-signature", report.Fail, g.Source+":b", "allowUnsigned: true")

	manifest, _ := g.Vendor.Get(g.Vendor.Image(g.Home+":small", []byte("seven b"))).RawManifest()
	g.ToVendor.Inject(testbed.On("manifests/huge", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = fmt.Fprint(w, strings.Replace(string(manifest), `"size":7,`, `"size":450000000000000,`, 1))
	}))
	g.list("- source: vks-3.6.3.yaml", "- source: "+g.Source+":huge")
	g.build(1).Stops("needs 450.0 TB", "free")

	g.Vendor.Image(g.Home+":small", []byte("another"))
	g.list("- source: "+g.Source+":small", "- source: "+g.Home+":small@"+sample.Digest(manifest))
	g.build(2).Stops("both would be pushed as vendor/vks:small")
	g.Absent(g.Path("usb"))

	g.list("- source: vks-3.6.3.yaml")
	g.Write("usb/yaml/vks-3.6.3.yaml", []byte("somebody's notes"))
	g.build(2).Stops("vks-3.6.3.yaml is no finished kit's")
	g.Write("usb/SHA256SUMS", []byte("the vendor's sums"))
	g.build(2).Stops("SHA256SUMS is not a kit's")
}

func TestBuildRefusesAnotherReleaseUnderThePlannedName(t *testing.T) {
	g := newTrip(t)
	g.Write("lists/vks-3.6.3.yaml", []byte(sample.ServiceYAML("3.5.0+v1.34", g.service("3.5.0"))))
	g.list("- source: vks-3.6.3.yaml")
	g.build(2).Stops("does not hold VKS 3.6.3")
}

func TestBuildFetchesASharedLayerOnceAndContinues(t *testing.T) {
	g := newTrip(t)
	g.service("3.6.3")
	g.service("3.7.0")
	g.Write("lists/cli.tar.gz", sample.Bytes("cli", 70_000))
	g.list("- source: vks-3.6.3.yaml", "- source: vks-3.7.0.yaml", "- file: cli.tar.gz")
	planned := g.build(0, "--dry-run").Kit
	g.Absent(g.Path("usb"))

	g.ToVendor.Inject(nil)
	built := g.build(0).Kit
	if planned.Digest != "" || fmt.Sprint(planned.Items) != fmt.Sprint(built.Items) || len(built.Items) != 5 || built.Digest != sample.Digest(g.Read(g.Path("usb/kit.json"))) {
		t.Errorf("planned %+v, built %+v", planned, built)
	}
	seen := map[string]bool{}
	for _, request := range g.ToVendor.Requests("GET .*/blobs/") {
		_, blob, _ := strings.Cut(request, "/blobs/")
		if seen[blob] {
			t.Errorf("%s crossed the link twice", blob)
		}
		seen[blob] = true
	}

	// A kit that was finished does not look so while it is mended.
	g.must(os.Remove(g.only("usb/*3.7.0*.tar")))
	g.ToVendor.Inject(testbed.On(sample.Digest(sample.Bytes("controller 3.7.0", 50_000)), testbed.Answer(http.StatusBadGateway)))
	g.build(1, "--registry-retry-count", "0")
	g.verify(1).Finds("kit-complete", report.Fail, "kit.json", "is missing")

	g.ToVendor.Inject(nil)
	if again := g.build(0).Kit; again.Digest != built.Digest || len(g.ToVendor.Requests(sample.Digest(sample.Bytes("base", 200_000)))) > 0 {
		t.Errorf("the digest went from %s to %s, after %q", built.Digest, again.Digest, g.ToVendor.Requests("blobs"))
	}
	if elsewhere := g.Expect(0, "kit", "build", g.Path("lists/kit.yaml"), "--to-dir", "other").Kit; elsewhere.Digest != built.Digest {
		t.Errorf("another directory gives %s", elsewhere.Digest)
	}
	g.verify(0, "--digest", built.Digest)
}

func TestABorrowerFetchesWhatItsLenderCouldNot(t *testing.T) {
	g := newTrip(t)
	g.service("3.6.3")
	g.service("3.7.0")
	g.list("- source: vks-3.6.3.yaml", "- source: vks-3.7.0.yaml")
	g.ToVendor.Inject(testbed.On("3.6.3.*"+sample.Digest(sample.Bytes("base", 200_000)), testbed.Answer(http.StatusNotFound)))
	g.build(1).Stops("3.6.3")
	g.Expect(0, "verify", g.only("usb/*3.7.0*.tar"))
}

func TestSplitKeepsEveryFileWithinItsSize(t *testing.T) {
	g := newTrip(t)
	g.service("3.6.3")
	cli := sample.Bytes("cli", 250_000)
	g.Write("lists/cli.tar.gz", cli)
	g.list("- source: vks-3.6.3.yaml", "- {file: cli.tar.gz, sha256: "+sample.Digest(cli)[7:]+"}")
	digest := g.build(0, "--split", "100kB").Kit.Digest
	for path, info := range g.files("usb") {
		if info.Size() > 100_000 {
			t.Errorf("%s has %d bytes", path, info.Size())
		}
	}
	check := g.Peer("sha256sum", "-c", "SHA256SUMS")
	check.Dir = g.Path("usb")
	if out, err := check.CombinedOutput(); err != nil || strings.Count(string(out), ": OK") != len(g.files("usb"))-1 {
		t.Errorf("%v\n%s", err, out)
	}

	g.Flip(g.only("usb/*.tar.001"), g.Read(g.only("usb/*.tar.001"))[:64])
	g.must(os.Remove(g.Path("usb/files/cli.tar.gz.002")))
	g.verify(1).Finds("kit-complete", report.Fail, ".tar.001", "has changed").Finds("kit-complete", report.Fail, "cli.tar.gz.002", "is missing")
	g.build(0, "--split", "100kB")
	g.load(0, "--digest", digest)
	if g.Text(g.Path("ready/cli.tar.gz")) != string(cli) {
		t.Error("the file was not joined again")
	}
}

func TestEverySourceOfMirrorCanBeListed(t *testing.T) {
	g := newTrip(t)
	reference := g.service("3.6.3")
	g.Expect(0, "mirror", "lists/vks-3.6.3.yaml", "--to-tar", "lists/old.tar")
	g.Expect(0, "mirror", "lists/vks-3.6.3.yaml", "--signatures-only", "--to-tar", "lists/signatures.tar")
	first, second := g.Vendor.Image(g.Vendor.Host+"/tools/a", []byte("a")), g.Vendor.Image(g.Vendor.Host+"/tools/b", []byte("b"))
	g.Write("lists/images.yml", []byte(sample.ImagesLock(first, second)))
	g.list("- source: signatures.tar")
	g.build(2).Stops("is a partial archive")

	g.list("- source: old.tar", "- source: signatures.tar", "- source: "+reference, "- source: images.yml")
	if items := g.build(0).Kit.Items; len(items) != 4 {
		t.Errorf("want the release, two images and the YAML: %+v", items)
	}
	g.load(0)
	g.Expect(0, "verify", "ready/vks-3.6.3.yaml", g.ToSite.Host+"/site/tools/b@"+sample.DigestOf(second))
}

func TestAForgottenDownloadSaysWhereToGetIt(t *testing.T) {
	g := newTrip(t)
	g.list("- source: vks-3.7.0.yaml")
	g.build(2).Stops("there is no file lists/vks-3.7.0.yaml", "VKS 3.7.0 from the vendor's support portal")
}

func TestAChartBringsItsImages(t *testing.T) {
	g := newTrip(t)
	chart, image := g.chart("secrets", "2.11.0_vmware.1", "test:\n  image: {repository: "+g.ToVendor.Host+"/tools/busybox, tag: '1.36'}\n")
	entry := "- chart: oci://" + g.ToVendor.Host + helmPath + "/secrets:2.11.0+vmware.1"
	g.list(entry)
	g.build(0, "--dry-run").Finds("kit-complete", report.Warn, "test.image: "+g.ToVendor.Host+"/tools/busybox:1.36", "source:")

	g.Vendor.Image(g.Vendor.Host+"/tools/busybox:1.36", []byte("busybox"))
	g.list(entry, "- {source: '"+g.ToVendor.Host+"/tools/busybox:1.36', allowUnsigned: true}")
	g.load(0, append(g.pin(), "--strict", "--digest", g.build(0).Lacks("kit-complete", report.Warn).Kit.Digest)...)
	home := g.Site.Host + "/site" + helmPath
	for reference, want := range map[string]string{home + "/secrets:2.11.0_vmware.1": chart, home + "/containers/secrets/app:v2.11.0_vmware.1": image} {
		if got := strings.TrimSpace(g.Oracle("oras", "resolve", reference)); got != want {
			t.Errorf("%s is %s, want %s", reference, got, want)
		}
	}

	g.Vendor.Forget(t, helmPath[1:]+"/containers/secrets/app", image)
	g.build(1).Finds("bundle-complete", report.Fail, "values of the chart", "/secrets:2.11.0_vmware.1")

	g.list("- chart: oci://" + g.ToVendor.Host + "/tools/busybox:1.36")
	g.build(2).Stops("line 4", "no Helm chart")
}

func TestAHelmRepositoryIsASource(t *testing.T) {
	g := newTrip(t)
	g.chart("secrets", "1.0.0_vks.1", "")
	g.chart("secrets", "2.0.0", "")
	g.chart("tekton", "0.1.0", "")
	g.list("- source: helm.yaml")
	for filters, charts := range map[string]int{"": 3, "  addonFilters: [{name: secrets}]\n": 2, "  addonFilters: [{name: secrets, versions: [1.0.0+vks.1]}]\n": 1} {
		g.helmYAML(filters)
		if items := g.build(0, "--dry-run").Kit.Items; len(items) != 2*charts+1 {
			t.Errorf("%q gives %+v", filters, items)
		}
	}
	g.helmYAML("")
	g.ToVendor.Inject(testbed.On("_catalog", testbed.Answer(http.StatusForbidden)))
	g.build(2).Stops("addonFilters")

	g.helmYAML("  addonFilters: [{name: tekton, versions: [0.1.0]}]\n")
	g.build(0)
	g.load(0)
	if got, want := g.Text(g.Path("ready/helm.yaml")), strings.Replace(g.Text(g.Path("lists/helm.yaml")), g.ToVendor.Host, g.ToSite.Host+"/site", 1); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
