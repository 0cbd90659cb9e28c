// Package registry speaks the distribution API: logins, retries, resumed downloads and uploads.
//
// It does not use go-containerregistry's remote package, which skips the blobs of a manifest that exists,
// gives up on Harbor's 412, cannot resume, and falls back to plain HTTP for private addresses.
package registry

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/time/rate"
)

// Config has the fields of bundle.Access, which documents them.
type Config struct {
	CACertFiles    []string
	SkipTLSVerify  bool
	AllowHTTP      bool
	Username       string
	Password       string
	Token          string
	LoginHosts     []string
	Anonymous      bool
	Environ        []string
	Timeout        time.Duration
	Attempts       int
	Concurrency    int
	BytesPerSecond int64
	Debug          io.Writer
}

// Client reaches any number of registries. It is safe for concurrent use.
type Client struct {
	config           Config
	transport        http.RoundTripper
	http             *http.Client
	logins           []envLogin
	secrets          secrets
	download, upload *rate.Limiter

	mu       sync.Mutex
	hosts    map[string]*host
	sessions map[sessionKey]*session
}

// New checks the configuration, and dials nothing.
func New(config Config) (*Client, error) {
	config.Timeout = cmp.Or(config.Timeout, 30*time.Second)
	config.Attempts = cmp.Or(config.Attempts, 6)
	config.Concurrency = cmp.Or(config.Concurrency, 32)
	c := &Client{
		config: config, hosts: map[string]*host{}, sessions: map[sessionKey]*session{},
		download: newRateLimit(config.BytesPerSecond), upload: newRateLimit(config.BytesPerSecond),
	}
	var err error
	if c.logins, err = parseEnvLogins(config.Environ); err != nil {
		return nil, err
	}
	if c.transport, err = newTransport(config); err != nil {
		return nil, err
	}
	c.http = &http.Client{Transport: c.transport, CheckRedirect: checkRedirect}
	return c, nil
}

// Concurrency is how many requests may be under way to one registry.
func (c *Client) Concurrency() int { return c.config.Concurrency }

// Transport has the TLS, proxy and logging settings. It adds no credentials and does not retry.
func (c *Client) Transport() http.RoundTripper { return c.transport }

// Scheme returns "https", or "http" for a registry that only speaks that, where the configuration allows it.
func (c *Client) Scheme(ctx context.Context, hostname string) (string, error) {
	greeting, err := c.greet(ctx, c.host(hostname))
	return greeting.scheme, err
}

// Pull returns a handle that reads repo. Each handle reads the tag list at most once.
func (c *Client) Pull(repo name.Repository) *Repository { return c.repository(repo, false) }

// Push returns a handle that reads and writes repo.
func (c *Client) Push(repo name.Repository) *Repository { return c.repository(repo, true) }

func (c *Client) repository(repo name.Repository, push bool) *Repository {
	h := c.host(repo.RegistryStr())
	// Reads and writes queue apart: an upload may be fed by a download from the same host.
	r := &Repository{name: repo, client: c, host: h, slots: h.reads}
	scope := repo.Scope("pull")
	if push {
		r.slots, scope = h.writes, repo.Scope("pull,push")
	}
	r.session = c.session(repo, scope)
	return r
}

func (c *Client) host(hostname string) *host {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hosts[hostname] == nil {
		c.hosts[hostname] = &host{name: hostname, reads: newSlots(c.config.Concurrency), writes: newSlots(c.config.Concurrency)}
	}
	return c.hosts[hostname]
}

// Repository is one repository of a registry.
type Repository struct {
	name    name.Repository
	client  *Client
	host    *host
	session *session
	slots   *slots

	tags      once[map[string]bool]
	referrers once[bool]
}

// Name returns HOST/PATH.
func (r *Repository) Name() string { return r.name.Name() }

// Concurrency is how many requests may be under way to its registry.
func (r *Repository) Concurrency() int { return r.client.Concurrency() }

// once keeps the first answer to a question, unless the asker gave up before it came.
type once[T any] struct {
	mu    sync.Mutex
	known bool
	value T
	err   error
}

func (o *once[T]) get(ctx context.Context, ask func() (T, error)) (T, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.known {
		o.value, o.err = ask()
		o.known = ctx.Err() == nil
	}
	return o.value, o.err
}
