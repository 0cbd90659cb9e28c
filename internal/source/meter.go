package source

import (
	"context"
	"sync"
)

type watcherKey struct{}

// Watch returns a context in which moving is told, concurrently, the name of each item whose bytes have just moved.
func Watch(ctx context.Context, moving func(item string)) context.Context {
	return context.WithValue(ctx, watcherKey{}, moving)
}

// Moving tells the context's watcher, if it has one.
func Moving(ctx context.Context, item string) {
	if moving, watched := ctx.Value(watcherKey{}).(func(string)); watched {
		moving(item)
	}
}

// Meter adds up the progress of the items in one stage.
type Meter struct {
	stage string
	show  func(stage string, done, total int64)

	mu          sync.Mutex
	done, total int64
}

// NewMeter takes nil for a meter that nobody watches.
func NewMeter(stage string, show func(stage string, done, total int64)) *Meter {
	return &Meter{stage: stage, show: show}
}

// Add counts bytes as done, and as still to be expected.
func (m *Meter) Add(done, total int64) {
	if m.show == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done, m.total = m.done+done, m.total+total
	m.show(m.stage, m.done, m.total)
}

// Item returns a function for one item, which reports its own sums.
func (m *Meter) Item() func(done, total int64) {
	var mu sync.Mutex
	var lastDone, lastTotal int64
	return func(done, total int64) {
		mu.Lock()
		defer mu.Unlock()
		m.Add(done-lastDone, total-lastTotal)
		lastDone, lastTotal = done, total
	}
}
