package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/testbed"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
	"github.com/vks-airlock/vks-airlock/report"
)

// tokenService guards a registry with bearer tokens, each good for one project and a number of requests.
type tokenService struct {
	passwords map[string]string // by project, which is also the user's name
	uses      int

	mu     sync.Mutex
	left   map[string]int
	issued int
}

func (s *tokenService) guard(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if s.admits(w, r) {
		next.ServeHTTP(w, r)
	}
}

func (s *tokenService) admits(w http.ResponseWriter, r *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	user, password, _ := r.BasicAuth()
	if r.URL.Path == "/token" && user != "" && s.passwords[user] == password {
		s.issued++
		token := fmt.Sprint(user, "/secret-token-", s.issued)
		if s.left == nil {
			s.left = map[string]int{}
		}
		s.left[token] = s.uses
		fmt.Fprintf(w, `{"token":%q,"expires_in":1800}`, token)
		return false
	}
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	project, _, _ := strings.Cut(token, "/")
	if s.left[token] > 0 && strings.HasPrefix(r.URL.Path, "/v2/"+project+"/") && !strings.Contains(r.URL.RawQuery, "mount=") {
		s.left[token]--
		return true
	}
	if !strings.HasPrefix(r.URL.Path, "/v2/") && r.URL.Path != "/token" {
		http.NotFound(w, r)
		return false
	}
	w.Header().Set("Www-Authenticate", `Bearer realm="https://`+r.Host+`/token",service="test"`)
	w.WriteHeader(http.StatusUnauthorized)
	fmt.Fprintf(w, `{"errors":[{"code":"UNAUTHORIZED","message":"refused %s %s"}]}`, password, r.Header.Get("Authorization"))
	return false
}

func TestMirrorGivesEachLoginOnlyToItsOwnHost(t *testing.T) {
	g := newGap(t)
	var leaked atomic.Value
	// This host holds a nested image and takes redirects. It asks for a login, which it must never get.
	third := testbed.StartProxy(t, g.vendor.Host)
	third.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if header := r.Header.Get("Authorization"); header != "" {
			leaked.Store(header)
		}
		if r.URL.Path == "/v2/" {
			w.Header().Set("Www-Authenticate", `Basic realm="third"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
	image := g.vendor.Image(g.vendor.Host+"/other/image", sample.Bytes("image", 1000))
	g.release("1", strings.Replace(image, g.vendor.Host, third.Host, 1))
	vendor := &tokenService{passwords: map[string]string{"vendor": "vendor-secret"}, uses: 1000}
	g.toVendor.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		vendor.guard(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, "/blobs/") {
				http.Redirect(w, r, "https://"+third.Host+r.URL.Path+"?signature=url-secret", http.StatusTemporaryRedirect)
				return
			}
			next.ServeHTTP(w, r)
		}))
	})
	g.toSite.Inject((&tokenService{passwords: map[string]string{"site": "from-stdin", "second": "second-secret"}, uses: 1000}).guard)

	var said []outcome
	said = append(said, g.run(0, "mirror", g.source+":1", "--to-tar", g.path("a.tar"), "--debug", "--registry-username", "vendor", "--registry-password", "vendor-secret"))
	if vendor.issued != 1 {
		t.Errorf("%d tokens for one repository", vendor.issued)
	}
	g.run(3, "verify", g.source+":1").finds("bundle-signature", report.Unknown, "none was given")
	g.environ = []string{"IMGPKG_USERNAME=vendor", "IMGPKG_PASSWORD=wrong-secret"}
	said = append(said, g.run(1, "mirror", g.source+":1", "--to-tar", g.path("b.tar")).finds("bundle-signature", report.Unknown, "password may be wrong"))
	said = append(said, g.run(1, "mirror", g.path("a.tar"), "--to-repo", g.destination).stops("password may be wrong"))
	g.run(2, "verify", g.source+":1", g.destination+":1").stops("could be meant for any of")

	g.environ = []string{"IMGPKG_REGISTRY_HOSTNAME_0=" + g.toVendor.Host, "IMGPKG_REGISTRY_USERNAME_0=vendor", "IMGPKG_REGISTRY_PASSWORD_0=vendor-secret"}
	said = append(said, g.run(0, "mirror", g.source+":1", "--to-repo", g.destination, "--debug", "--registry-username", "site", "--registry-password-stdin"))

	// Two robots on one host, where a mount across their projects is refused.
	g.environ = []string{"IMGPKG_REGISTRY_HOSTNAME_a=" + g.toSite.Host + "/second", "IMGPKG_REGISTRY_USERNAME_a=second", "IMGPKG_REGISTRY_PASSWORD_a=second-secret"}
	g.run(0, "mirror", g.destination+":1", "--to-repo", g.toSite.Host+"/second/vks", "--registry-username", "site", "--registry-password-stdin")
	g.run(0, "verify", g.site.Host+"/second/vks:1", "--deep")

	// Docker's configuration, through a credential helper.
	g.write(".docker/config.json", fmt.Appendf(nil, `{"credHelpers":{%q:"test"}}`, g.toVendor.Host))
	helper := g.write("docker-credential-test", []byte("#!/bin/sh\necho '{\"Username\":\"vendor\",\"Secret\":\"vendor-secret\"}'\n"))
	if out, err := g.peer("sh", "-c", `chmod +x "$0" && PATH="$PWD:$PATH" vks-airlock mirror "$1" --to-tar c.tar`, helper, g.source+":1").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}

	if header := leaked.Load(); header != nil {
		t.Errorf("a third host got %q", header)
	}
	for _, secret := range []string{"-secret", "secret-", "from-stdin", base64.StdEncoding.EncodeToString([]byte("vendor:wrong-secret"))} {
		for _, o := range said {
			if _, printed, _ := strings.Cut(o.output, "\n"); strings.Contains(printed, secret) {
				t.Errorf("%q is in the output:\n%s", secret, o.output)
			}
		}
		if bytes.Contains(g.read(g.path("a.tar")), []byte(secret)) {
			t.Errorf("%q is in the archive", secret)
		}
	}
}

func TestMirrorRenewsTokensThatExpireOnTheWay(t *testing.T) {
	g := newGap(t)
	g.vendor.Release(g.home, "1", g.signer)
	g.toVendor.Inject((&tokenService{passwords: map[string]string{"vendor": "password"}, uses: 3}).guard)
	g.toSite.Inject((&tokenService{passwords: map[string]string{"site": "password"}, uses: 3}).guard)
	g.environ = []string{"IMGPKG_REGISTRY_HOSTNAME=" + g.toVendor.Host, "IMGPKG_REGISTRY_USERNAME=vendor", "IMGPKG_REGISTRY_PASSWORD=password"}
	g.run(0, "mirror", g.source+":1", "--to-repo", g.destination, "--registry-username", "site", "--registry-password", "password", "--concurrency", "1")
	g.run(0, "verify", g.site.Host+"/"+sitePath+":1", "--deep", "--against", g.home+":1")
}

func TestMirrorUsesTLSAlsoOnLoopback(t *testing.T) {
	g := newGap(t)
	g.vendor.Release(g.home, "1", g.signer)
	var requests atomic.Int64
	plain := func(host string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			testbed.Forward(host).ServeHTTP(w, r)
		}))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	source, destination := plain(g.vendor.Host), plain(g.site.Host)
	g.run(1, "mirror", source+"/vendor/vks:1", "--to-tar", g.path("a.tar")).finds("bundle-signature", report.Unknown, "--registry-insecure")
	g.run(1, "mirror", g.source+":1", "--to-repo", destination+"/site/vks").stops("--registry-insecure")
	g.toVendor.Inject(testbed.On("/blobs/", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, "http://"+source+r.URL.Path, http.StatusFound)
	}))
	g.run(1, "mirror", g.source+":1", "--to-tar", g.path("a.tar")).finds("bundle-complete", report.Unknown, "plain HTTP")
	if requests.Load() > 0 {
		t.Errorf("%d requests in plain HTTP", requests.Load())
	}
	g.run(0, "mirror", source+"/vendor/vks:1", "--to-repo", destination+"/site/vks", "--registry-insecure")

	g.ca = g.write("other.pem", sample.PEM(sample.NewCA("Other").Certificate))
	g.run(3, "verify", g.destination+":1").finds("bundle-signature", report.Unknown, "--registry-ca-cert-path")
	g.run(0, "verify", g.destination+":1", "--registry-verify-certs=false")
}
