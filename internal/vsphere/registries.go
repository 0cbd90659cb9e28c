package vsphere

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/retry"
)

// Registry is one that the Supervisor has been told of. Its login is not kept.
type Registry struct {
	Name string `json:"name"`
	// Host is HOST:PORT.
	Host string `json:"host"`
	// CA is PEM. Without it, the Supervisor verifies nothing.
	CA string `json:"ca,omitempty"`
}

// Serves reports whether the entry is for an image's host.
func (r Registry) Serves(host string) bool { return registry.SameHost(r.Host, host) }

type registryEntry struct {
	Name          string `json:"name"`
	IsDefault     bool   `json:"default_registry"`
	ImageRegistry struct {
		Hostname string `json:"hostname"`
		Port     int    `json:"port"`
		CA       string `json:"certificate_chain"`
	} `json:"image_registry"`
}

func (e registryEntry) isWhole() bool { return e.ImageRegistry.Hostname != "" }

func (s *Session) registries(ctx context.Context, supervisor string) ([]Registry, error) {
	entries, err := get[list[registryEntry]](ctx, s, at("/supervisors/%s/container-image-registries", supervisor))
	found := []Registry{}
	for _, e := range entries {
		host := e.ImageRegistry.Hostname
		// People type the port into the host's field too.
		if _, _, err := net.SplitHostPort(host); err != nil {
			host = net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(cmp.Or(e.ImageRegistry.Port, 443)))
		}
		found = append(found, Registry{Name: e.Name, Host: host, CA: e.ImageRegistry.CA})
	}
	return found, err
}

// AddRegistry adds one that is not the default, and has no login.
func (s *Session) AddRegistry(ctx context.Context, supervisor string, r Registry) error {
	if r.CA == "" {
		return errors.New("without a CA, vCenter would not verify the registry")
	}
	address, entry := url.URL{Host: r.Host}, registryEntry{Name: r.Name}
	entry.ImageRegistry.Hostname, entry.ImageRegistry.CA = address.Hostname(), r.CA
	entry.ImageRegistry.Port, _ = strconv.Atoi(cmp.Or(address.Port(), "443")) // Port gives only digits.
	return s.send(ctx, http.MethodPost, at("/supervisors/%s/container-image-registries", supervisor), nil, entry)
}

// Served is what a registry showed in its TLS handshake.
type Served struct {
	// Host is the one that was dialled.
	Host string `json:"host"`
	// Chain is PEM, with the server's own certificate first.
	Chain string `json:"chain"`
}

// served verifies nothing and sends no login: it is the Supervisor's CA that the chain is held to.
func served(ctx context.Context, host string, config Config) (Served, error) {
	policy, err := retry.New(retry.Config{SkipTLSVerify: true, Attempts: 2, Timeout: config.Timeout, Debug: config.Debug})
	if err != nil {
		return Served{}, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+host+"/v2/", nil)
	if err != nil {
		return Served{}, err
	}
	found := Served{Host: host}
	err = policy.Do(ctx, policy.NewGate(), func() error {
		resp, err := policy.Send(req, func() {})
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		first := resp
		for first.Request.Response != nil {
			first = first.Request.Response
		}
		found.Chain = EncodePEM(first.TLS.PeerCertificates...)
		return nil
	})
	return found, err
}

// Verify returns the certificates above the server's own, up to one in the PEM text ca. The server may be
// known by the host that was dialled, or by the one that the Supervisor has for it.
func (s Served) Verify(ca, host string, now time.Time) ([]*x509.Certificate, error) {
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: now}
	options.Intermediates.AppendCertsFromPEM([]byte(s.Chain))
	if !options.Roots.AppendCertsFromPEM([]byte(ca)) {
		return nil, errors.New("the CA holds no certificate in PEM")
	}
	own, err := s.own()
	if err != nil {
		return nil, err
	}
	if options.DNSName = hostname(host); own.VerifyHostname(options.DNSName) != nil {
		options.DNSName = hostname(s.Host)
	}
	chains, err := own.Verify(options)
	if err != nil {
		return nil, err
	}
	chain := slices.MaxFunc(chains, func(a, b []*x509.Certificate) int { return len(a) - len(b) })
	return chain[min(1, len(chain)-1):], nil
}

func (s Served) own() (*x509.Certificate, error) {
	block, _ := pem.Decode([]byte(s.Chain))
	if block == nil {
		return nil, errors.New("the registry showed no certificate")
	}
	return x509.ParseCertificate(block.Bytes)
}

func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }

// EncodePEM writes certificates as vCenter takes them.
func EncodePEM(certificates ...*x509.Certificate) (text string) {
	for _, c := range certificates {
		text += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}))
	}
	return text
}
