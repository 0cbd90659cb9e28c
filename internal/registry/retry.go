package registry

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/oci"
)

const (
	firstDelay   = 200 * time.Millisecond
	longestDelay = 10 * time.Second
	// A registry that asks for a longer pause than this is reported instead of waited for.
	longestRetryAfter = 2 * time.Minute
	// A 429 is no fault, so it uses up only a part of an attempt.
	throttlesPerAttempt = 2
)

// final marks an error that another attempt cannot mend.
type final struct{ error }

func (e final) Unwrap() error { return e.error }

// isPassing reports whether another attempt may succeed.
func isPassing(err error) bool {
	if errors.As(err, new(final)) {
		return false
	}
	status := Status(err)
	if login, ok := errors.AsType[*loginError](err); ok {
		status = login.answer.Status
	}
	if status != 0 {
		return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
			status >= 500 && status != http.StatusNotImplemented && status != http.StatusInsufficientStorage
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return false
	}
	return !isCertificateError(err) && !oci.IsDamaged(err) && !needsTLS(err) && !errors.Is(err, errRedirect)
}

// backoff counts the failures of one operation.
type backoff struct {
	attempts            int
	slots               *slots
	failures, throttles int
}

// wait returns nil when it is time for another attempt, else the error to give up with.
func (b *backoff) wait(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if !isPassing(cause) {
		return cause
	}
	delay := min(firstDelay<<min(b.failures+b.throttles/throttlesPerAttempt, 16), longestDelay)
	delay = delay/2 + rand.N(delay)
	if answer, ok := errors.AsType[*StatusError](cause); ok {
		if answer.retryAfter > longestRetryAfter {
			return final{fmt.Errorf("%w (the registry asks for a pause of %s)", cause, answer.retryAfter.Round(time.Second))}
		}
		delay = max(delay, answer.retryAfter)
	}
	if Status(cause) == http.StatusTooManyRequests {
		b.throttles++
		b.slots.slowDown(delay)
	} else {
		b.failures++
	}
	if b.failures+b.throttles/throttlesPerAttempt >= b.attempts || b.slots != nil && b.slots.outage.stopsRetries() {
		if b.slots != nil && !errors.Is(cause, errCut) {
			b.slots.outage.note(cause)
		}
		return final{fmt.Errorf("%w (tries: %d)", cause, b.failures+b.throttles)}
	}
	return sleep(ctx, delay)
}

func (c *Client) retry(ctx context.Context, s *slots, attempt func() error) error {
	b := backoff{attempts: c.config.Attempts, slots: s}
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if err = b.wait(ctx, err); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
