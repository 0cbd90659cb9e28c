package main

import (
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/testbed"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
	"github.com/vks-airlock/vks-airlock/report"
)

func TestVerifyJudgesOneAndTheSameSignature(t *testing.T) {
	g := newGap(t)
	const day = 24 * time.Hour
	rootCA := sample.NewCA("Root")
	issuing := rootCA.Issue("Issuing", sample.Authority)
	good, stranger := issuing.Issue("Vendor"), sample.NewSigner("Vendor")
	expired, expiring := issuing.Issue("Vendor", sample.Valid(-9*day, -day)), issuing.Issue("Vendor", sample.Valid(-day, 10*day))
	with := func(id *sample.Identity, chain ...*x509.Certificate) *sample.Identity {
		return &sample.Identity{Key: id.Key, Certificate: id.Certificate, Chain: chain}
	}
	forged := &sample.Identity{Key: stranger.Key, Certificate: good.Certificate, Chain: good.Chain}
	selfSigned := (*sample.Identity)(nil).Issue("Vendor")
	ca := "--signer-ca " + g.write("ca.pem", sample.PEM(rootCA.Certificate))
	pin := func(c *x509.Certificate) string { return "--signer-fingerprint " + sample.Fingerprint(c) }
	underOld := sample.NewCA("Old", sample.Valid(-400*day, -day)).Issue("Issuing", sample.Authority).Issue("Vendor")
	otherName := func(c *x509.Certificate, _ *crypto.Signer) {
		c.ExtraExtensions = []pkix.Extension{{Id: []int{2, 5, 29, 17}, Critical: true, Value: []byte("\x30\x0b\xa0\x09\x06\x02\x2a\x03\xa0\x03\x0c\x01x")}}
	}
	type signers = []*sample.Identity
	// want is the status of bundle-signature, signer-trust and signature-expiry.
	for name, c := range map[string]struct {
		signers     signers
		flags, want string
	}{
		"no pin":                      {signers{good}, "", "pass warn pass"},
		"CA":                          {signers{good}, ca, "pass pass pass"},
		"CA and subject":              {signers{good}, ca + " --signer-subject CN=Vendor", "pass pass pass"},
		"another subject":             {signers{good}, ca + " --signer-subject Vend", "pass fail pass"},
		"another CA of the same name": {signers{stranger}, ca + " --signer-subject Vendor", "pass fail pass"},
		"leaf fingerprint":            {signers{good}, pin(good.Certificate), "pass pass pass"},
		"CA fingerprint":              {signers{good}, pin(issuing.Certificate), "pass pass pass"},
		"pinned CA only embedded":     {signers{with(stranger, append(stranger.Chain[:2:2], rootCA.Certificate)...)}, pin(rootCA.Certificate), "pass fail pass"},
		"all pins must hold":          {signers{good}, ca + " " + pin(stranger.Certificate), "pass fail pass"},
		"unsigned":                    {nil, "", "fail skip skip"},
		"unsigned, pinned":            {nil, ca, "fail fail skip"},
		"unsigned, allowed":           {nil, "--allow-unsigned", "warn skip skip"},
		"self-signed":                 {signers{selfSigned}, "", "fail skip skip"},
		"self-signed, allowed":        {signers{selfSigned}, "--allow-unsigned", "warn skip skip"},
		"no chain":                    {signers{with(good)}, "", "fail skip skip"},
		"chain without its root":      {signers{with(good, issuing.Certificate)}, ca, "warn pass pass"},
		"chain in the wrong order":    {signers{with(good, rootCA.Certificate, issuing.Certificate)}, ca, "warn pass pass"},
		"expired root, only pinned":   {signers{with(underOld, underOld.Chain[0])}, "--signer-ca " + g.write("old.pem", sample.PEM(underOld.Root())), "warn pass fail"},
		"critical OtherName":          {signers{issuing.Issue("Vendor", otherName)}, ca, "pass pass pass"},
		"foreign chain":               {signers{with(good, stranger.Chain...)}, "--allow-unsigned", "fail skip skip"},
		"TLS certificate":             {signers{issuing.Issue("Web", sample.Loopback)}, "", "fail skip skip"},
		"forged":                      {signers{forged}, "--allow-unsigned", "fail skip skip"},
		"forged beside unusable":      {signers{selfSigned, forged}, "--allow-unsigned", "fail skip skip"},
		"one good among several":      {signers{forged, expired, good, stranger}, ca, "pass pass pass"},
		"trusted one has expired":     {signers{stranger, expired}, ca, "pass pass fail"},
		"expires soon":                {signers{expiring}, ca, "pass pass warn"},
		"expires before the window":   {signers{expiring}, ca + " --at " + time.Now().Add(20*day).Format(time.DateOnly), "pass pass fail"},
		"not yet valid":               {signers{issuing.Issue("Vendor", sample.Valid(day, 90*day))}, ca, "pass pass fail"},
		"expired CA":                  {signers{rootCA.Issue("Old", sample.Authority, sample.Valid(-400*day, -day)).Issue("Vendor")}, ca, "pass pass fail"},
	} {
		root := g.vendor.Bundle(g.home, name)
		var signatures []sample.Signature
		for _, signer := range c.signers {
			signatures = append(signatures, signer.Sign(root))
		}
		if signatures != nil {
			g.vendor.Attach(root, signatures...)
		}
		o := g.try(t, append([]string{"verify", root}, strings.Fields(c.flags)...)...)
		for i, status := range strings.Fields(c.want) {
			o.finds([]string{"bundle-signature", "signer-trust", "signature-expiry"}[i], report.Status(status))
		}
		if (o.exit == 1) != strings.Contains(c.want, "fail") {
			t.Errorf("%s: exit %d", name, o.exit)
		}
	}

	other, root := g.vendor.Bundle(g.home, "other"), g.vendor.Bundle(g.home, "borrowed")
	g.vendor.Attach(root, good.Sign(other))
	g.run(1, "verify", root, "--allow-unsigned").finds("bundle-signature", report.Fail, "another digest")
	g.run(1, "mirror", root, "--allow-unsigned", "--to-tar", g.path("wrong.tar"))
	g.absent(g.path("wrong.tar"), g.path("wrong.tar.partial"))
	g.vendor.Attach(root, expired.Sign(root))
	g.run(0, "mirror", root, "--to-tar", g.path("expired.tar")).finds("signature-expiry", report.Warn)
}

func TestVerifyJudgesInnerSignaturesOnlyByThemselves(t *testing.T) {
	g := newGap(t)
	image, other := g.vendor.Image(g.home, []byte("image")), g.vendor.Image(g.home, []byte("other"))
	root := g.release("1", image, other)
	g.vendor.Signed(image, (*sample.Identity)(nil).Issue("Self-signed and expired", sample.Valid(-2*time.Hour, -time.Hour)))
	g.run(0, "verify", root)
	g.vendor.Attach(image, g.signer.Sign(other))
	g.run(1, "verify", root).finds("signatures-complete", report.Fail, "another digest", image)
	g.vendor.Signed(image, &sample.Identity{Key: sample.NewCA("Other").Key, Certificate: g.signer.Certificate})
	g.run(1, "verify", root).finds("signatures-complete", report.Fail, "does not verify")
	g.vendor.Signed(image, g.signer)
	g.run(1, "verify", root, "--against", g.release("2", image)).finds("signatures-complete", report.Fail, "root digests differ")
	g.toVendor.Inject(testbed.Answer(http.StatusBadGateway))
	g.run(3, "verify", root, "--against", g.source+":1", "--registry-retry-count", "0").finds("signatures-complete", report.Unknown)
}

func TestVerifyFindsWhatARegistryHidesAndNeverFallsBack(t *testing.T) {
	g := newGap(t)
	layer := sample.Bytes("layer", 50_000)
	image := g.vendor.Image(g.source, layer)
	nested := g.vendor.Bundle(g.source, "nested", image)
	root := g.release("1", nested)
	g.run(0, "mirror", root, "--to-repo", g.destination, "--overwrite")
	copied := g.destination + "@" + sample.DigestOf(root)

	// Harbor's layer cache answers HEAD and the headers of GET for a blob that is gone.
	g.toSite.Inject(testbed.On("GET .*"+sample.Digest(layer), testbed.CutAfter(0, false)))
	g.run(1, "verify", copied, "--registry-retry-count", "1").finds("bundle-complete", report.Fail, sample.Digest(layer), nested)
	g.toSite.Inject(testbed.On(sample.Digest(layer), testbed.Answer(http.StatusServiceUnavailable)))
	g.run(3, "verify", copied, "--registry-retry-count", "1").finds("bundle-complete", report.Unknown, sample.Digest(layer))
	g.toSite.Inject(testbed.On(sample.Digest(layer), func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = w.Write([]byte("<html>" + strings.Repeat("Blocked by policy. ", 1000)))
	}))
	g.run(3, "verify", copied).finds("bundle-complete", report.Unknown, "web page")
	g.toSite.Inject(testbed.On("manifests/"+sample.DigestOf(image), testbed.Answer(http.StatusPreconditionFailed)))
	g.run(1, "verify", copied).finds("bundle-complete", report.Fail, "the cluster will be refused")
	g.toSite.Inject(nil)

	locations := g.site.Host + "/" + sitePath + ":" + sample.TagOf(nested, ".image-locations.imgpkg")
	g.site.Image(locations, sample.Layer("image-locations.yml", "apiVersion: imgpkg.carvel.dev/v1alpha1\nkind: ImageLocations\nimages: []\n"))
	g.run(1, "verify", copied).finds("bundle-complete", report.Fail, "locations", image)
	g.run(0, "mirror", root, "--to-repo", g.destination)
	g.run(0, "verify", copied)

	g.site.Forget(t, sitePath, sample.DigestOf(image))
	g.toVendor.Inject(nil)
	g.run(1, "verify", copied).finds("bundle-complete", report.Fail, image, nested)
	if asked := g.toVendor.Requests(""); len(asked) > 0 {
		t.Errorf("verify asked the origin: %q", asked)
	}
	g.run(0, "mirror", root, "--to-repo", g.destination)

	// Wrong bytes of the right length show only to a hash, and no upload replaces them.
	g.flip(g.site.BlobFile(sample.Digest(layer)), layer)
	g.run(0, "verify", copied).finds("bundle-complete", report.Pass, "not hashed")
	g.run(1, "verify", copied, "--deep").finds("bundle-complete", report.Fail, sample.Digest(layer), "administrator")
	g.site.Forget(t, sitePath, sample.Digest(layer))
	g.run(1, "mirror", root, "--to-repo", g.destination).stops("damaged copy", "administrator")
	if err := os.Remove(g.site.BlobFile(sample.Digest(layer))); err != nil {
		t.Fatal(err)
	}
	g.run(0, "mirror", root, "--to-repo", g.destination)
	g.run(0, "verify", copied, "--deep")

	g.flip(g.site.BlobFile(sample.DigestOf(image)), []byte(sample.Digest(layer)))
	g.run(1, "verify", copied).finds("bundle-complete", report.Fail, "does not match its digest")
	g.run(1, "verify", g.destination+":absent").finds("bundle-complete", report.Fail)
	g.site.Stop()
	g.run(3, "verify", g.site.Host+"/"+sitePath+":1").finds("bundle-signature", report.Unknown)
}
