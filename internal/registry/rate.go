package registry

import (
	"context"
	"io"

	"golang.org/x/time/rate"
)

// newRateLimit returns nil for no limit.
func newRateLimit(bytesPerSecond int64) *rate.Limiter {
	if bytesPerSecond <= 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(max(bytesPerSecond/50, 1), 256<<10)))
}

func readLimited(ctx context.Context, limit *rate.Limiter, r io.Reader, p []byte) (int, error) {
	if limit == nil {
		return r.Read(p)
	}
	n, err := r.Read(p[:min(len(p), limit.Burst())])
	if waitErr := limit.WaitN(ctx, n); waitErr != nil {
		return n, waitErr
	}
	return n, err
}
