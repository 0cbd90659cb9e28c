package main

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
	"github.com/vks-airlock/vks-airlock/report"
)

// imgpkgPush pushes a bundle with the real imgpkg, and returns its digest reference.
func (g *gap) imgpkgPush(target string, images ...string) string {
	g.Helper()
	dir := "bundle-" + target[strings.LastIndex(target, ":")+1:]
	g.write(dir+"/.imgpkg/images.yml", []byte(sample.ImagesLock(images...)))
	out := g.oracle("imgpkg", "push", "-b", target, "-f", dir, "--tty")
	return strings.Split(out[strings.Index(out, "Pushed '"):], "'")[1]
}

// cosignKey imports id's key for cosign, and returns the flags that sign with it.
func (g *gap) cosignKey(id *sample.Identity) []string {
	g.oracle("cosign2", "import-key-pair", "--key", g.write("signer.pem", id.KeyPEM()), "--yes")
	return []string{"--key", "import-cosign.key", "--yes", "--tlog-upload=false"}
}

func (g *gap) cosignSign(id *sample.Identity, subjects ...string) {
	args := append([]string{"sign", "--certificate", g.write("leaf.pem", sample.PEM(id.Certificate)), "--certificate-chain", g.write("chain.pem", sample.PEM(id.Chain...))}, g.cosignKey(id)...)
	g.oracle("cosign2", append(args, subjects...)...)
}

// pullRewritesEverything proves with the real imgpkg that a pull names no image outside repository.
func (g *gap) pullRewritesEverything(repository, tag string, images int) {
	g.Helper()
	dir := g.TempDir()
	g.oracle("imgpkg", "pull", "--recursive", "-b", repository+":"+tag, "-o", dir+"/out")
	locks, _ := g.peer("sh", "-c", `find "$0" -name images.yml -exec grep -h 'image: ' {} +`, dir).Output()
	if all, here := bytes.Count(locks, []byte("image: ")), bytes.Count(locks, []byte("image: "+repository+"@")); all != images || here != images {
		g.Fatalf("want %d images in %s:\n%s", images, repository, locks)
	}
}

func TestMirrorAgreesWithImgpkgAndCosign(t *testing.T) {
	g := newGap(t)
	g.signer = sample.NewSigner("Vendor", sample.RSA)
	elsewhere := g.vendor.Host + "/vendor/images"
	plain := g.vendor.Image(elsewhere, sample.Bytes("plain", 70_000))
	child := g.vendor.Image(elsewhere, sample.Bytes("amd64", 5_000))
	index := g.vendor.Index(elsewhere, child, g.vendor.Image(elsewhere, sample.Bytes("arm64", 5_000)))
	nested := g.imgpkgPush(g.vendor.Host+"/vendor/package:nested", plain, index)
	root := g.imgpkgPush(g.home+":3.6.0", nested, plain)
	g.cosignSign(g.signer, root, nested, child)
	key := g.cosignKey(g.signer)
	g.oracle("cosign3", append([]string{"sign", "--use-signing-config=false", plain}, key...)...)
	g.oracle("cosign2", append([]string{"attest", "--predicate", g.write("predicate.json", []byte(`{}`)), index}, key...)...)
	g.oracle("cosign2", "attach", "sbom", "--sbom", g.write("sbom.spdx", []byte("SPDXVersion: SPDX-2.3")), nested)
	g.oracle("oras", "attach", "--artifact-type", "application/x.notes", root, "sbom.spdx")
	pin := []string{"--signer-ca", g.write("root.pem", sample.PEM(g.signer.Root())), "--signer-subject", "Vendor"}

	// The article's command, with only the program's name changed.
	ours := g.path("vks-v3.6.0.tar")
	exported := g.run(0, "copy", "-b", g.home+":3.6.0", "--to-tar", ours, "--cosign-signatures").Bundles[0]
	if exported.Digest != sample.DigestOf(root) || exported.Artifacts != 6 || exported.Signatures != 4 || exported.Fingerprint != sample.Fingerprint(g.signer.Certificate) {
		t.Errorf("summary: %+v", exported)
	}
	g.oracle("imgpkg", "copy", "-b", g.home+":3.6.0", "--to-tar", "signed.tar", "--cosign-signatures")
	g.oracle("imgpkg", "copy", "-b", g.home+":3.6.0", "--to-tar", "forgotten.tar")
	g.run(0, "verify", ours, "--against", g.home+":3.6.0")
	g.vendor.Stop()

	g.run(0, append([]string{"verify", ours, "--strict"}, pin...)...)
	g.run(0, "copy", "--tar", ours, "--to-repo", g.destination)
	g.run(0, append([]string{"verify", g.destination + ":3.6.0", "--against", ours, "--deep", "--strict"}, pin...)...)
	g.pullRewritesEverything(g.destination, "3.6.0", 4)
	at := func(reference string) string { return g.destination + "@" + sample.DigestOf(reference) }
	public := []string{"--key", g.write("public.pem", g.signer.PublicKeyPEM()), "--insecure-ignore-tlog", "--insecure-ignore-sct"}
	g.oracle("cosign2", append([]string{"verify", at(root), at(child)}, public...)...)
	g.oracle("cosign2", append([]string{"verify-attestation", at(index)}, public...)...)
	for _, seen := range [][2]string{
		{g.oracle("cosign3", "download", "signature", at(plain)) + g.oracle("oras", "discover", at(plain)), "sigstore.bundle"},
		{g.oracle("oras", "discover", at(root)), "application/x.notes"},
		{g.oracle("cosign2", "download", "sbom", at(nested)), "SPDX-2.3"},
	} {
		if !strings.Contains(seen[0], seen[1]) {
			t.Errorf("no %s in:\n%s", seen[1], seen[0])
		}
	}

	// Stock imgpkg imports ours, and its locations images are left alone.
	g.oracle("imgpkg", "copy", "--tar", ours, "--to-repo", g.site.Host+"/site/by-imgpkg")
	g.run(0, "verify", g.site.Host+"/site/by-imgpkg:3.6.0", "--against", ours)
	if again := g.run(0, "mirror", ours, "--to-repo", g.site.Host+"/site/by-imgpkg").moved(); again.BytesSent != 0 {
		t.Errorf("sent %d bytes over imgpkg's copy", again.BytesSent)
	}

	// imgpkg's tars import here, and what it drops in silence is named.
	g.run(0, "mirror", g.path("signed.tar"), "--to-repo", g.site.Host+"/site/from-imgpkg")
	g.pullRewritesEverything(g.site.Host+"/site/from-imgpkg", "3.6.0", 4)
	g.run(1, "verify", g.path("signed.tar"), "--against", ours).finds("signatures-complete", report.Fail, sample.TagOf(child, ".sig"))
	g.run(1, "verify", g.path("forgotten.tar")).finds("bundle-signature", report.Fail, "431379")
	g.toSite.Inject(nil)
	g.run(1, "mirror", g.path("forgotten.tar"), "--to-repo", g.toSite.Host+"/site/refused")
	g.siteGotNoWrites()

	// The article's mistake, and its repair.
	mistake := g.site.Host + "/site/mistake"
	g.oracle("imgpkg", "copy", "--tar", "forgotten.tar", "--to-repo", mistake, "--cosign-signatures")
	g.run(1, "verify", mistake+":3.6.0").finds("bundle-signature", report.Fail, "--signatures-only")
	g.run(0, "mirror", ours, "--signatures-only", "--to-tar", g.path("signatures.tar"))
	g.run(0, "mirror", g.path("signatures.tar"), "--to-repo", mistake)
	g.run(0, "verify", mistake+":3.6.0", "--against", ours)

	// A mirror is a source, with the origin gone.
	g.run(0, "mirror", g.destination+":3.6.0", "--to-repo", g.site.Host+"/site/second-hop")
	g.run(0, "verify", g.site.Host+"/site/second-hop:3.6.0", "--against", ours, "--deep")
	g.run(0, "mirror", ours, "--to-tar", g.path("copy.tar"))
	if !bytes.Equal(g.read(ours), g.read(g.path("copy.tar"))) {
		t.Error("tar to tar changed the bytes")
	}
}

func TestMirrorCopiesImagesChartsAndLockFiles(t *testing.T) {
	g := newGap(t)
	g.write("chart.tgz", sample.Layer("Chart.yaml", "name: demo"))
	g.write("chart.json", []byte(`{"name":"demo"}`))
	g.write("binary.cfg", []byte{0xff, 0xfe, 0, 1})
	g.oracle("oras", "push", g.home+":chart", "--config", "chart.json:application/vnd.cncf.helm.config.v1+json", "chart.tgz:application/vnd.cncf.helm.chart.content.v1.tar+gzip")
	g.oracle("oras", "push", g.home+":binary", "--config", "binary.cfg:application/x.binary", "chart.tgz")
	for _, tag := range []string{"chart", "binary"} {
		g.run(0, "mirror", "-i", g.source+":"+tag, "--to-tar", g.path(tag+".tar")).finds("bundle-signature", report.Skip)
		g.run(0, "mirror", g.path(tag+".tar"), "--to-repo", g.destination)
		g.run(0, "verify", g.destination+":"+tag, "--against", g.source+":"+tag, "--deep")
	}
	g.oracle("imgpkg", "copy", "--tar", "chart.tar", "--to-repo", g.site.Host+"/site/chart")
	g.run(1, "mirror", "-b", g.source+":chart", "--to-tar", g.path("no.tar")).finds("bundle-complete", report.Fail, "plain image")

	image := g.vendor.Signed(g.vendor.Image(g.home, sample.Bytes("one", 1000)), g.signer)
	index := g.vendor.Index(g.vendor.Host+"/vendor/other", g.vendor.Image(g.vendor.Host+"/vendor/other", sample.Bytes("two", 1000)))
	lock := g.write("images.lock.yml", []byte(sample.ImagesLock(image, index)+"  annotations: {kbld.carvel.dev/id: two}\n"))
	g.run(0, "mirror", "--lock", lock, "--to-repo", g.destination, "--lock-output", g.path("ours.yml"), "--repo-based-tags")
	g.oracle("imgpkg", "copy", "--lock", lock, "--to-repo", g.destination, "--lock-output", "theirs.yml")
	if ours, theirs := fileText(t, g.path("ours.yml")), fileText(t, g.path("theirs.yml")); ours != theirs {
		t.Errorf("ours:\n%s\nimgpkg's:\n%s", ours, theirs)
	}
	g.oracle("imgpkg", "copy", "--lock", lock, "--to-repo", g.site.Host+"/site/tags", "--repo-based-tags")
	for _, tag := range strings.Fields(g.oracle("oras", "repo", "tags", g.site.Host+"/site/tags")) {
		if !g.siteHas(tag) {
			t.Errorf("imgpkg writes the tag %s, and we do not", tag)
		}
	}
	g.run(0, "mirror", "--lock", lock, "--to-tar", g.path("images.tar"))
	g.run(0, "verify", g.path("images.tar"), "--against", lock)

	root := g.release("1.0.0", image)
	g.run(0, "mirror", "-b", g.source+":1.0.0", "--to-repo", g.destination, "--lock-output", g.path("bundle.yml"))
	g.oracle("imgpkg", "pull", "--lock", "bundle.yml", "-o", "pulled")
	g.run(0, "mirror", "--lock", g.path("bundle.yml"), "--to-repo", g.site.Host+"/site/locked")
	g.run(0, "verify", g.site.Host+"/site/locked:1.0.0", "--against", root)
	g.run(2, "mirror", "--lock", g.write("nested.yml", []byte(sample.ImagesLock(root))), "--to-tar", g.path("no.tar")).stops("is a bundle")
	if _, err := os.Stat(g.path("no.tar")); err == nil {
		t.Error("a refused copy left a file")
	}
}

func TestVerifyRefusesWhatCosignSignsAndTheSupervisorDoesNotAccept(t *testing.T) {
	g := newGap(t)
	key := g.cosignKey(g.signer)
	onlyV3, keyOnly, ecdsa := g.vendor.Bundle(g.home, "v3"), g.vendor.Bundle(g.home, "key"), g.vendor.Bundle(g.home, "ecdsa")
	g.oracle("cosign3", append([]string{"sign", "--use-signing-config=false", onlyV3}, key...)...)
	g.oracle("cosign2", append([]string{"sign", keyOnly}, key...)...)
	g.cosignSign(g.signer, ecdsa)
	public := g.write("public.pem", g.signer.PublicKeyPEM())

	g.run(0, "verify", ecdsa, "--key", public, "--strict")
	g.run(1, "verify", onlyV3).finds("bundle-signature", report.Fail, "cosign 3")
	g.run(1, "verify", keyOnly, "--key", public).finds("bundle-signature", report.Fail, "no certificate")
	g.run(0, "verify", keyOnly, "--key", public, "--allow-unsigned").finds("signer-trust", report.Pass)
	g.run(1, "verify", keyOnly, "--key", g.write("other.pem", sample.NewCA("Other").PublicKeyPEM()), "--allow-unsigned").finds("signer-trust", report.Fail)
}

func TestExportDoesNotFetchTheConfigOfCosignsSignature(t *testing.T) {
	g := newGap(t)
	root := g.vendor.Bundle(g.home+":1", "release", g.vendor.Image(g.home, sample.Bytes("layer", 100)))
	for _, signer := range []*sample.Identity{g.signer, sample.NewSigner("Site")} {
		g.cosignSign(signer, root)
		raw, _ := g.vendor.Get(g.home + ":" + sample.TagOf(root, ".sig")).RawManifest()
		var signature struct{ Config struct{ Digest string } }
		if err := json.Unmarshal(raw, &signature); err != nil {
			t.Fatal(err)
		}
		g.toVendor.Inject(loseBlob(signature.Config.Digest))
		g.run(0, "mirror", g.source+":1", "--to-tar", g.path("a.tar"))
		g.run(0, "verify", g.path("a.tar"), "--against", g.home+":1")
		g.run(1, "verify", g.source+":1").finds("bundle-complete", report.Fail, signature.Config.Digest)
	}
}
