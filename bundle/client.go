package bundle

import (
	"io"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/registry"
)

// Access says how registries are reached. The zero value uses TLS with the system's roots,
// Docker's configuration for logins, and HTTPS_PROXY.
type Access struct {
	// CACertFiles hold CAs that are trusted beside the system's.
	CACertFiles   []string
	SkipTLSVerify bool
	// AllowHTTP permits plain HTTP. Without it, private and loopback addresses need TLS too.
	AllowHTTP bool
	// Username with Password, or Token, is sent to LoginHosts and their token services, and to no other host.
	Username   string
	Password   string
	Token      string
	LoginHosts []string
	// Anonymous leaves Docker's configuration unread.
	Anonymous bool
	// Environ is searched for imgpkg's IMGPKG_REGISTRY_* logins.
	Environ []string
	// Timeout is how long a connection may be silent; 30 seconds by default.
	Timeout time.Duration
	// Attempts is how often a request is tried; 6 by default.
	Attempts int
	// Concurrency bounds the requests under way to one registry; 32 by default.
	Concurrency int
	// BytesPerSecond caps the blob traffic in each direction; 0 is no cap.
	BytesPerSecond int64
	// Debug receives a line for each request, with no secrets.
	Debug io.Writer
}

// Client reaches registries, and keeps its connections and tokens for reuse. It is safe for concurrent use.
type Client registry.Client

// NewClient reads the CA files that access names, and dials nothing.
func NewClient(access Access) (*Client, error) {
	client, err := registry.New(registry.Config(access))
	return (*Client)(client), err
}
