package main

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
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
	// recent holds the last moments of the stage, from which its rate is taken.
	recent []moment
	// item is the one that is named: the job's own name, until some item's bytes move.
	item   string
	moving *atomic.Pointer[string]

	stopped, finished chan struct{}
}

type moment struct {
	at   time.Time
	done int64
}

func (a *app) startProgress(sources ...string) *progress {
	name := cmp.Or(sources...)
	if others := len(slices.DeleteFunc(slices.Clone(sources), func(s string) bool { return s == "" })) - 1; others > 0 {
		name += fmt.Sprintf(" and %d more", others)
	}
	p := &progress{stage: "reading manifests", item: name, moving: &a.moving, stopped: make(chan struct{}), finished: make(chan struct{})}
	go func() {
		defer close(p.finished)
		if isTerminal(a.stderr) && !a.debug && a.getenv("TERM") != "dumb" {
			p.showBar(a.stderr)
			return
		}
		p.every(3*time.Second, func() { fmt.Fprintln(a.stderr, p.describe(time.Now())) })
	}()
	return p
}

func (p *progress) update(stage string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if stage != p.stage {
		p.recent = []moment{{time.Now(), done}}
	}
	p.stage, p.done, p.total = stage, done, total
}

func (p *progress) stop() {
	close(p.stopped)
	<-p.finished
}

// describe gives the bytes of the whole job, and names the item that moved last.
func (p *progress) describe(now time.Time) string {
	const memory = 20 * time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	// Several items move at once, and a name that changed with every chunk could not be read.
	if len(p.recent) == 0 || now.Sub(p.recent[len(p.recent)-1].at) >= time.Second {
		p.recent = append(slices.DeleteFunc(p.recent, func(m moment) bool { return now.Sub(m.at) > memory }), moment{now, p.done})
		if item := p.moving.Swap(nil); item != nil {
			p.item = path.Base(filepath.ToSlash(*item))
		}
	}
	text := p.item + ": " + p.stage
	if p.total > 0 {
		text += fmt.Sprintf(" %s of %s (%d%%)", bytesize.Format(p.done), bytesize.Format(p.total), 100*p.done/p.total)
	}
	if elapsed := now.Sub(p.recent[0].at).Seconds(); p.total > 0 && elapsed >= 0.5 {
		rate := max(0, float64(p.done-p.recent[0].done)/elapsed)
		if text += ", " + bytesize.Format(int64(rate)) + "/s"; rate >= 1 {
			text += fmt.Sprintf(", %s left", time.Duration(min(1e6, float64(max(0, p.total-p.done))/rate))*time.Second)
		}
	}
	return safetext.Line(text)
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
	display := mpb.New(mpb.WithOutput(terminal), mpb.WithWidth(12))
	bar := display.AddBar(steps+1, mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return p.describe(time.Now()) })))
	p.every(100*time.Millisecond, func() {
		p.mu.Lock()
		current := min(steps, steps*p.done/max(1, p.total))
		p.mu.Unlock()
		bar.SetCurrent(current)
	})
	bar.Abort(true)
	display.Wait()
}
