package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/vks-airlock/vks-airlock/internal/bytesize"
	"github.com/vks-airlock/vks-airlock/internal/safetext"
)

// progress shows how far a job is: a bar on a terminal, and a line every few seconds in a pipe.
type progress struct {
	mu          sync.Mutex
	stage       string
	done, total int64

	stopped, finished chan struct{}
}

func (a *app) startProgress(sources ...string) *progress {
	name := cmp.Or(sources...)
	if others := len(slices.DeleteFunc(slices.Clone(sources), func(s string) bool { return s == "" })) - 1; others > 0 {
		name += fmt.Sprintf(" and %d more", others)
	}
	p := &progress{stage: "reading manifests", stopped: make(chan struct{}), finished: make(chan struct{})}
	go func() {
		defer close(p.finished)
		if isTerminal(a.stderr) && !a.debug && a.getenv("TERM") != "dumb" {
			p.showBar(a.stderr)
			return
		}
		p.every(3*time.Second, func() { fmt.Fprintf(a.stderr, "%s: %s\n", safetext.Line(name), p) })
	}()
	return p
}

func (p *progress) update(stage string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stage, p.done, p.total = stage, done, total
}

func (p *progress) stop() {
	close(p.stopped)
	<-p.finished
}

func (p *progress) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.total == 0 {
		return p.stage
	}
	return fmt.Sprintf("%s %s of %s (%d%%)", p.stage, bytesize.Format(p.done), bytesize.Format(p.total), 100*p.done/p.total)
}

func (p *progress) every(interval time.Duration, show func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			show()
		case <-p.stopped:
			return
		}
	}
}

func (p *progress) showBar(terminal io.Writer) {
	// One step more than is ever reached, so that the bar stays for the next stage.
	const steps = 1000
	display := mpb.New(mpb.WithOutput(terminal), mpb.WithWidth(30))
	bar := display.AddBar(steps+1, mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return p.String() })))
	p.every(100*time.Millisecond, func() {
		p.mu.Lock()
		current := min(steps, steps*p.done/max(1, p.total))
		p.mu.Unlock()
		bar.SetCurrent(current)
	})
	bar.Abort(true)
	display.Wait()
}
