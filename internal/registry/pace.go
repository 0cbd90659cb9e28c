package registry

import (
	"context"
	"io"

	"golang.org/x/time/rate"

	"github.com/vks-airlock/vks-airlock/internal/retry"
)

// Policy returns the client's HTTP policy, for a server that is no registry. It adds no credentials.
func (c *Client) Policy() *retry.Client { return c.policy }

// Paced returns r under the client's cap on downloads.
func (c *Client) Paced(ctx context.Context, r io.Reader) io.Reader {
	return pacedReader{ctx, c.download, r}
}

// Pace returns r under a cap of its own. 0 is no cap.
func Pace(ctx context.Context, bytesPerSecond int64, r io.Reader) io.Reader {
	return pacedReader{ctx, newRateLimit(bytesPerSecond), r}
}

type pacedReader struct {
	ctx   context.Context
	limit *rate.Limiter
	from  io.Reader
}

func (r pacedReader) Read(p []byte) (int, error) { return readLimited(r.ctx, r.limit, r.from, p) }
