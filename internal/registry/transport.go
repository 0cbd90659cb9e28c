package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/pemfile"
	"github.com/vks-airlock/vks-airlock/internal/safetext"
)

// Harbor lifts its pull policies for agents whose name contains "cosign", which would hide them from us.
const userAgent = "vks-airlock"

var (
	errPlainHTTP = errors.New("refusing to use plain HTTP")
	errRedirect  = errors.New("refusing to follow a redirect")
)

func newTransport(config Config) (http.RoundTripper, error) {
	tlsConfig := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: config.SkipTLSVerify, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	for _, path := range config.CACertFiles {
		certificates, err := pemfile.ReadCertificates(path)
		if err != nil {
			return nil, err
		}
		if tlsConfig.RootCAs == nil {
			if tlsConfig.RootCAs, err = x509.SystemCertPool(); err != nil {
				tlsConfig.RootCAs = x509.NewCertPool()
			}
		}
		for _, certificate := range certificates {
			tlsConfig.RootCAs.AddCert(certificate)
		}
	}
	// HTTP/2 would put all transfers on one connection, and proxies limit the rate of each connection.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	dialer := &net.Dialer{Timeout: config.Timeout}
	return &guardedTransport{allowHTTP: config.AllowHTTP, debug: config.Debug, next: &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &impatientConn{conn, config.Timeout}, nil
		},
		Protocols:             &protocols,
		TLSClientConfig:       tlsConfig,
		TLSHandshakeTimeout:   config.Timeout,
		ResponseHeaderTimeout: config.Timeout,
		MaxIdleConnsPerHost:   2 * config.Concurrency,
		IdleConnTimeout:       time.Minute,
		DisableCompression:    true,
		WriteBufferSize:       64 << 10,
	}}, nil
}

// impatientConn fails an upload that the other side has stopped reading.
type impatientConn struct {
	net.Conn
	patience time.Duration
}

func (c *impatientConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.patience)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// guardedTransport sees every request, also those for redirects and tokens.
type guardedTransport struct {
	next      http.RoundTripper
	allowHTTP bool
	debug     io.Writer
	debugMu   sync.Mutex
}

func (t *guardedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "https" && !t.allowHTTP {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, fmt.Errorf("%w for %s", errPlainHTTP, req.URL.Host)
	}
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", userAgent)
	start := time.Now()
	resp, err := t.next.RoundTrip(req)
	if t.debug != nil {
		outcome := "no answer"
		if err == nil {
			outcome = fmt.Sprint(resp.StatusCode)
		}
		t.debugMu.Lock()
		defer t.debugMu.Unlock()
		fmt.Fprintf(t.debug, "debug: %s %s: %s in %s\n", req.Method, printable(req.URL), outcome, time.Since(start).Round(time.Millisecond))
	}
	return resp, err
}

// printable leaves out the user and the query, where signed URLs keep their secrets.
func printable(u *url.URL) string {
	return safetext.Line(u.Scheme + "://" + u.Host + u.Path)
}

func sameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Port() != "" {
			return u.Port()
		}
		return map[string]string{"https": "443", "http": "80"}[u.Scheme]
	}
	return a.Scheme == b.Scheme && a.Hostname() == b.Hostname() && port(a) == port(b)
}

// checkRedirect is stricter than net/http, which keeps credentials for other ports and for subdomains.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) >= 10 {
		return fmt.Errorf("%w after ten others", errRedirect)
	}
	req.Header.Del("Referer")
	if !sameOrigin(req.URL, via[0].URL) {
		req.Header.Del("Authorization")
		if req.Header.Get("Content-Type") == formType {
			return fmt.Errorf("%w that would carry a login to %s", errRedirect, req.URL.Host)
		}
	}
	return nil
}
