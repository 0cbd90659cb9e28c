package registry

import (
	"context"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// slots bounds the requests under way to one host. A 429 halves the bound, and successes win it back.
type slots struct {
	free *semaphore.Weighted

	mu          sync.Mutex
	most, limit int
	owed        int // slots in use that are to be withheld when they come back
	successes   int
	pausedUntil time.Time

	outage outage
}

const successesPerSlot = 50

func newSlots(n int) *slots {
	return &slots{free: semaphore.NewWeighted(int64(n)), most: n, limit: n}
}

func (s *slots) take(ctx context.Context) error {
	if err := s.free.Acquire(ctx, 1); err != nil {
		return err
	}
	s.mu.Lock()
	pause := time.Until(s.pausedUntil)
	s.mu.Unlock()
	err := sleep(ctx, pause)
	if err != nil {
		s.free.Release(1)
	}
	return err
}

func (s *slots) give() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owed > 0 {
		s.owed--
		return
	}
	s.free.Release(1)
	if s.successes++; s.limit < s.most && s.successes >= successesPerSlot {
		s.limit++
		s.successes = 0
		s.free.Release(1)
	}
}

func (s *slots) slowDown(pause time.Duration) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// One burst of 429s halves the bound once.
	if time.Now().After(s.pausedUntil) {
		for range s.limit / 2 {
			s.limit--
			if !s.free.TryAcquire(1) {
				s.owed++
			}
		}
	}
	s.successes = 0
	if until := time.Now().Add(pause); until.After(s.pausedUntil) {
		s.pausedUntil = until
	}
}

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
