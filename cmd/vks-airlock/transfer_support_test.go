package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/testbed"
	"github.com/vks-airlock/vks-airlock/internal/testbed/reportschema"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
	"github.com/vks-airlock/vks-airlock/report"
)

// gap is a vendor's registry and a site's, each behind a proxy that records requests and injects faults.
type gap struct {
	*testing.T
	vendor, site     *testbed.Registry
	toVendor, toSite *testbed.Proxy
	signer           *sample.Identity
	// home is the vendor's repository, and source and destination are it and the site's through the proxies.
	home, source, destination string
	ca, dir                   string
	environ                   []string
}

const sitePath = "site/vks"

func newGap(t *testing.T) *gap {
	t.Parallel()
	g := &gap{T: t, vendor: testbed.StartRegistry(t), site: testbed.StartRegistry(t), signer: sample.NewSigner("Vendor"), ca: testbed.CAFile(t), dir: t.TempDir()}
	g.toVendor, g.toSite = testbed.StartProxy(t, g.vendor.Host), testbed.StartProxy(t, g.site.Host)
	g.home, g.source, g.destination = g.vendor.Host+"/vendor/vks", g.toVendor.Host+"/vendor/vks", g.toSite.Host+"/"+sitePath
	return g
}

// release publishes a signed root over images as tag, and returns its digest reference.
func (g *gap) release(tag string, images ...string) string {
	return g.vendor.Signed(g.vendor.Bundle(g.home+":"+tag, tag, images...), g.signer)
}

func (g *gap) path(name string) string { return filepath.Join(g.dir, name) }

func (g *gap) write(name string, data []byte) string {
	g.Helper()
	if err := os.MkdirAll(filepath.Dir(g.path(name)), 0o755); err != nil {
		g.Fatal(err)
	}
	if err := os.WriteFile(g.path(name), data, 0o600); err != nil {
		g.Fatal(err)
	}
	return g.path(name)
}

func (g *gap) read(path string) []byte {
	g.Helper()
	return []byte(fileText(g.T, path))
}

func (g *gap) absent(paths ...string) {
	g.Helper()
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			g.Fatalf("%s exists", path)
		}
	}
}

// siteHas reports whether the site's repository serves a tag or a digest.
func (g *gap) siteHas(reference string) bool {
	g.Helper()
	req, _ := http.NewRequest(http.MethodHead, "https://"+g.site.Host+"/v2/"+sitePath+"/manifests/"+reference, nil)
	req.Header.Set("Accept", "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.v2+json")
	resp, err := testbed.Transport().RoundTrip(req)
	if err != nil {
		g.Fatal(err)
	}
	resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

func (g *gap) siteGotNoWrites() {
	g.Helper()
	if writes := g.toSite.Requests(`^(PUT|POST|PATCH|DELETE)`); len(writes) > 0 {
		g.Fatalf("the destination was written to: %q", writes)
	}
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

type outcome struct {
	report.Report
	t      failer
	exit   int
	output string
}

// run runs the program in this process, and fails the test unless it exits with exit.
func (g *gap) run(exit int, args ...string) outcome {
	g.Helper()
	return g.try(g.T, args...).exits(exit)
}

func (g *gap) try(t failer, args ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	a := &app{stdin: strings.NewReader("from-stdin\r\n"), stdout: &stdout, stderr: &stderr, environ: append([]string{"IMGPKG_ANON=true"}, g.environ...)}
	o := outcome{t: t, exit: a.run(g.Context(), append(args, "-o", "json", "--registry-ca-cert-path", g.ca))}
	o.output = fmt.Sprintf("$ %s\n%s%s", strings.Join(args, " "), &stderr, &stdout)
	if err := reportschema.Validate(stdout.Bytes()); err != nil {
		t.Fatalf("%v\n%s", err, o.output)
	}
	if err := json.Unmarshal(stdout.Bytes(), &o.Report); err != nil {
		t.Fatalf("%v\n%s", err, o.output)
	}
	return o
}

func (o outcome) exits(want int) outcome {
	o.t.Helper()
	if o.exit != want {
		o.t.Fatalf("exit %d, want %d\n%s", o.exit, want, o.output)
	}
	return o
}

// finds requires a finding of this check and status that holds all the words.
func (o outcome) finds(check string, status report.Status, words ...string) outcome {
	o.t.Helper()
	for _, f := range o.Findings {
		if f.Check == check && f.Status == status && lacking(fmt.Sprint(f), words) == "" {
			return o
		}
	}
	o.t.Fatalf("no %s %s with %q\n%s", check, status, words, o.output)
	return o
}

// stops requires an error that holds all the words.
func (o outcome) stops(words ...string) outcome {
	o.t.Helper()
	if o.Error == nil || lacking(o.Error.Message+" "+o.Error.Next, words) != "" {
		o.t.Fatalf("no error with %q\n%s", words, o.output)
	}
	return o
}

func lacking(text string, words []string) string {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return word
		}
	}
	return ""
}

func (o outcome) moved() *report.Transfer { return o.Bundles[0].Transfer }

// peer returns a command for another program. Its proxy is a closed port, so it reaches loopback only.
func (g *gap) peer(path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(g.Context(), path, args...)
	cmd.Dir = g.dir
	cmd.Env = []string{
		"HOME=" + g.dir, "TMPDIR=" + g.dir, "PATH=" + os.Getenv("PATH"), "SSL_CERT_FILE=" + g.ca, "COSIGN_PASSWORD=", "GORACE=atexit_sleep_ms=0",
		"HTTPS_PROXY=http://127.0.0.1:1", "HTTP_PROXY=http://127.0.0.1:1",
	}
	return cmd
}

// oracle runs a test program that must succeed.
func (g *gap) oracle(name string, args ...string) string {
	g.Helper()
	out, err := g.peer(testbed.Program(g, name), args...).CombinedOutput()
	if err != nil {
		g.Fatalf("%s %s: %v\n%s", name, args, err, out)
	}
	return string(out)
}

// start runs the program as a process of its own.
func (g *gap) start(args ...string) *exec.Cmd {
	g.Helper()
	cmd := g.peer("vks-airlock", args...)
	cmd.Stdout = &strings.Builder{}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		g.Fatal(err)
	}
	return cmd
}

func (g *gap) await(what string, happened func() bool) {
	g.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			g.Fatalf("gave up waiting until %s", what)
		}
	}
}

// flip changes one byte in the middle of the first occurrence of part in the file at path.
func (g *gap) flip(path string, part []byte) {
	g.Helper()
	data := g.read(path)
	at := bytes.Index(data, part)
	if at < 0 {
		g.Fatalf("%s does not hold the bytes to be damaged", path)
	}
	data[at+len(part)/2] ^= 1
	if err := os.WriteFile(path, data, 0o600); err != nil {
		g.Fatal(err)
	}
}
