package main

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	memory "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/vks-airlock/vks-airlock/internal/testbed"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
	"github.com/vks-airlock/vks-airlock/report"
)

func TestMirrorRefusesAnUnsignedBundleBeforeAnyLayerMoves(t *testing.T) {
	g := newGap(t)
	layer := sample.Bytes("layer", 1000)
	g.vendor.Bundle(g.home+":1", "unsigned", g.vendor.Image(g.home, layer))
	g.run(1, "mirror", g.source+":1", "--to-tar", g.path("a.tar")).finds("bundle-signature", report.Fail)
	g.absent(g.path("a.tar"), g.path("a.tar.partial"))
	if moved := g.toVendor.Requests(sample.Digest(layer)); len(moved) > 0 {
		t.Errorf("a layer moved: %q", moved)
	}
	g.run(1, "mirror", g.source+":1", "--to-tar", g.path("a.tar"), "--allow-unsigned", "--strict")
	g.absent(g.path("a.tar"))
	g.run(0, "mirror", g.source+":1", "--to-tar", g.path("a.tar"), "--allow-unsigned").finds("bundle-signature", report.Warn)
}

func TestMirrorNeverTakesARefusalForUnsigned(t *testing.T) {
	g := newGap(t)
	signed, unsigned := g.vendor.Signed(g.vendor.Image(g.home, []byte("signed")), g.signer), g.vendor.Image(g.home, []byte("unsigned"))
	g.vendor.Document(unsigned, ".att", []byte("attested"))
	root := g.release("1", signed, unsigned)
	export := []string{"mirror", g.source + ":1", "--to-tar", g.path("a.tar"), "--allow-unsigned", "--registry-retry-count", "0"}
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusInternalServerError} {
		for refused, check := range map[string]string{
			sample.TagOf(root, ".sig"): "bundle-signature", sample.TagOf(signed, ".sig"): "signatures-complete",
			sample.TagOf(unsigned, ".sig") + "|tags/list": "signatures-complete", "/referrers/": "signatures-complete",
		} {
			g.toVendor.Inject(testbed.On(refused, testbed.Answer(status)))
			g.run(1, export...).finds(check, report.Unknown)
			g.absent(g.path("a.tar"))
			g.run(3, "verify", g.source+":1", "--registry-retry-count", "0")
		}
	}
	for name, fault := range map[string]testbed.Fault{
		"an absent tag is denied": testbed.On(sample.TagOf(unsigned, ".sig"), testbed.Answer(http.StatusForbidden)),
		"the list is denied":      testbed.On("tags/list", testbed.Answer(http.StatusForbidden)),
		"the list lags": testbed.On("tags/list", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			_, _ = io.WriteString(w, `{"name":"vendor/vks","tags":["0"]}`)
		}),
		"the list has pages": testbed.On("tags/list", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.RawQuery != "" {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Link", `</v2/vendor/vks/tags/list?last=1>; rel="next"`)
			_, _ = io.WriteString(w, `{"name":"vendor/vks","tags":["1"]}`)
		}),
	} {
		g.toVendor.Inject(fault)
		g.run(0, "mirror", g.source+":1", "--to-tar", g.path(name+".tar"))
		g.run(0, "verify", g.path(name+".tar"), "--against", root)
	}
}

func TestMirrorPushesInAnOrderThatNeverLooksUsable(t *testing.T) {
	g := newGap(t)
	root := g.vendor.Release(g.home, "1", g.signer)
	g.run(0, "mirror", g.source+":1", "--to-tar", g.path("a.tar"))
	if asked := g.toVendor.Requests(""); len(slices.Compact(slices.Sorted(slices.Values(asked)))) != len(asked) {
		t.Errorf("something was asked for twice: %q", asked)
	}
	g.run(0, "mirror", g.source+":1", "--to-tar", g.path("b.tar"), "--concurrency", "1")
	if !bytes.Equal(g.read(g.path("a.tar")), g.read(g.path("b.tar"))) {
		t.Error("two exports differ")
	}
	g.toVendor.Inject(nil)
	push := []string{"mirror", g.path("a.tar"), "--to-repo", g.destination}

	planned := g.run(0, append(push, "--dry-run")...).moved()
	g.siteGotNoWrites()
	if sent := g.run(0, push...).moved().BytesSent; sent != planned.BytesSent || sent < 280_000 {
		t.Errorf("sent %d bytes, after a dry run that said %d", sent, planned.BytesSent)
	}
	puts := g.toSite.Requests("^PUT")
	first := func(word string) int {
		return slices.IndexFunc(puts, func(s string) bool { return strings.Contains(s, word) })
	}
	order := []int{len(g.toSite.Requests("^PUT .*/blobs/")) - 1, first("/manifests/"), first(sample.TagOf(root, ".imgpkg")), first(sample.TagOf(root, ".sig")), first("image-locations"), len(puts) - 1}
	if !slices.IsSorted(order) || order[0] == order[1] || !strings.HasSuffix(puts[len(puts)-1], "/manifests/1") {
		t.Errorf("order %v of:\n%s", order, strings.Join(puts, "\n"))
	}
	if asked := g.toVendor.Requests(""); len(asked) > 0 {
		t.Errorf("the import asked the source registry: %q", asked)
	}

	g.toSite.Inject(nil)
	if again := g.run(0, push...).moved(); again.BytesSent != 0 || again.BytesSkipped != planned.BytesSent {
		t.Errorf("second run: %+v", again)
	}
	g.siteGotNoWrites()

	g.toSite.Inject(testbed.On("PUT .*image-locations", testbed.Answer(http.StatusForbidden)))
	g.run(1, "mirror", g.path("a.tar"), "--to-repo", g.toSite.Host+"/site/cut")
	g.run(1, "verify", g.toSite.Host+"/site/cut:1").finds("bundle-complete", report.Fail, "The bundle is missing")

	// Some registries deny every tag that they do not have.
	g.toSite.Inject(testbed.On("GET .*/manifests/", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(&statusSwapper{w, http.StatusNotFound, http.StatusForbidden}, r)
	}))
	g.run(0, "mirror", g.path("a.tar"), "--to-repo", g.toSite.Host+"/site/denying")
	g.run(0, "verify", g.toSite.Host+"/site/denying:1", "--against", g.path("a.tar"))
}

type statusSwapper struct {
	http.ResponseWriter
	from, to int
}

func (w *statusSwapper) WriteHeader(status int) {
	if status == w.from {
		status = w.to
	}
	w.ResponseWriter.WriteHeader(status)
}

func TestMirrorKeepsWhatTheSiteHas(t *testing.T) {
	g := newGap(t)
	root := g.release("1", g.vendor.Image(g.home, []byte("first")))
	push := []string{"mirror", g.source + ":1", "--to-repo", g.destination}
	g.run(0, push...)
	site := sample.NewSigner("Site")
	copied := g.site.Host + "/" + sitePath + "@" + sample.DigestOf(root)
	g.site.Signed(copied, site)
	g.run(1, "verify", copied, "--against", root).finds("signatures-complete", report.Fail)
	g.run(0, push...)
	for _, signer := range []*sample.Identity{site, g.signer} {
		g.run(0, "verify", copied, "--against", root, "--signer-fingerprint", sample.Fingerprint(signer.Certificate))
		g.oracle("cosign2", "verify", copied, "--key", g.write("key.pem", signer.PublicKeyPEM()), "--insecure-ignore-tlog", "--insecure-ignore-sct")
	}
	g.toSite.Inject(nil)
	g.run(0, push...)
	g.siteGotNoWrites()

	g.site.Forget(t, sitePath, sample.Digest(g.signer.Sign(root).Payload))
	g.run(0, append(push, "--concurrency", "1")...)
	g.site.Forget(t, sitePath, sample.Digest(site.Sign(copied).Payload))
	g.run(1, append(push, "--concurrency", "1")...).finds("bundle-complete", report.Fail, "the site added")
	g.toSite.Inject(nil)

	moved := g.release("1", g.vendor.Image(g.home, []byte("second")))
	g.run(1, push...).finds("bundle-complete", report.Fail, "--overwrite", sample.DigestOf(root))
	g.siteGotNoWrites()
	g.run(0, append(push, "--overwrite")...)
	g.run(0, "verify", g.destination+":1", "--against", moved)
}

func TestMirrorDoesNotTakeAcceptedForStored(t *testing.T) {
	g := newGap(t)
	base := sample.Bytes("base", 2<<20)
	root := g.release("1", g.vendor.Image(g.home, base))
	push := []string{"mirror", g.source + ":1", "--to-repo"}
	g.run(0, append(push, g.destination)...)

	payload := g.signer.Sign(root).Payload
	g.flip(g.site.BlobFile(sample.Digest(payload)), payload)
	g.run(1, append(push, g.destination)...).stops(sample.Digest(payload), "administrator")
	g.run(1, append(push, g.destination+"/empty")...).stops(sample.Digest(payload), "administrator")

	if err := errors.Join(os.Remove(g.site.BlobFile(sample.Digest(payload))), os.Truncate(g.site.BlobFile(sample.Digest(base)), 1000)); err != nil {
		t.Fatal(err)
	}
	g.run(1, append(push, g.destination+"/next")...).stops(sample.Digest(base), "administrator")

	// A pull policy serves what is signed, and withholds the rest.
	g.release("2")
	g.toSite.Inject(testbed.On("GET .*image-locations", testbed.Answer(http.StatusPreconditionFailed)))
	g.run(1, "mirror", g.source+":2", "--to-repo", g.destination+"/policy").finds("bundle-complete", report.Fail, "the cluster will be refused")
}

func TestMirrorFindsSignaturesUnderEveryNameOfAnImage(t *testing.T) {
	g := newGap(t)
	first, second := g.vendor.Image(g.vendor.Host+"/a/image", []byte("same")), g.vendor.Image(g.vendor.Host+"/b/image", []byte("same"))
	root := g.release("1", g.vendor.Signed(first, g.signer), g.vendor.Signed(second, sample.NewSigner("Second")))
	g.run(0, "mirror", root, "--to-tar", g.path("a.tar"))
	g.run(0, "mirror", g.path("a.tar"), "--to-repo", g.destination)
	for _, original := range []string{first, second} {
		g.run(0, "verify", g.destination+"@"+sample.DigestOf(first), "--against", original)
	}
}

func TestMirrorCarriesReferrersWithAndWithoutTheAPI(t *testing.T) {
	g := newGap(t)
	withAPI := testbed.StartProxy(t, testbed.StartServer(t, memory.New(memory.WithReferrersSupport(true), memory.Logger(log.New(io.Discard, "", 0)))))
	child := g.vendor.Image(g.home, []byte("child"))
	sbom := g.vendor.Referrer(child, "application/spdx+json", []byte("sbom"))
	signature := g.vendor.Referrer(sbom, "application/vnd.dev.sigstore.bundle.v0.3+json", []byte("signature of the sbom"))
	root := g.release("1", g.vendor.Index(g.home, child))

	g.run(0, "mirror", g.source+":1", "--to-repo", withAPI.Host+"/modern/vks")
	if fallback := withAPI.Requests(`^PUT .*/sha256-[0-9a-f]{64}$`); len(fallback) > 0 {
		t.Errorf("fallback tags beside the API: %q", fallback)
	}
	g.run(0, "mirror", withAPI.Host+"/modern/vks:1", "--to-repo", g.destination)
	g.run(0, "verify", g.destination+":1", "--against", root)
	if !g.siteHas(sample.DigestOf(signature)) {
		t.Error("the referrer's own referrer did not arrive")
	}
	g.site.Forget(t, sitePath, sample.TagOf(child, ""))
	g.run(1, "verify", g.destination+":1", "--against", root).finds("signatures-complete", report.Fail, sample.DigestOf(sbom))
	g.run(0, "mirror", g.source+":1", "--to-repo", g.destination)
	g.run(0, "verify", g.destination+":1", "--against", root)
}

func TestMirrorLeavesNonDistributableLayersUnlessAsked(t *testing.T) {
	g := newGap(t)
	layer := sample.Bytes("foreign", 9000)
	image, err := mutate.Append(empty.Image, mutate.Addendum{Layer: static.NewLayer(layer, types.DockerForeignLayer), URLs: []string{"https://127.0.0.1:1/layer"}})
	if err != nil {
		t.Fatal(err)
	}
	g.release("1", sample.NewPublisher(testbed.Transport(), remote.WithNondistributable).Put(g.home, image))
	const include = "--include-non-distributable-layers"
	g.run(0, "mirror", g.source+":1", "--to-tar", g.path("without.tar")).finds("bundle-complete", report.Warn, include)
	g.run(0, "verify", g.path("without.tar"))
	g.run(1, "mirror", g.path("without.tar"), "--to-repo", g.destination, include).finds("bundle-complete", report.Fail, include)
	g.run(0, "mirror", g.source+":1", "--to-tar", g.path("with.tar"), include)
	g.run(0, "mirror", g.path("with.tar"), "--to-repo", g.destination, include)
	if bytes.Contains(g.read(g.path("without.tar")), layer) || !bytes.Equal(g.read(g.site.BlobFile(sample.Digest(layer))), layer) {
		t.Error("the flag did not decide whether the layer travels")
	}
}
