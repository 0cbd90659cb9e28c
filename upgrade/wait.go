package upgrade

import (
	"context"
	"fmt"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/report"
)

// WaitOptions shape Gate.Wait. The zero value looks once.
type WaitOptions struct {
	Timeout time.Duration
	// Policy decides when the gate is open.
	Policy report.Policy
	// Progress, if set, is called after each look that leaves the gate shut, with its report or its error.
	Progress func(*report.Report, error)
}

// The pause between looks starts short, for a gate that is about to open, and grows to spare the Supervisor.
const (
	shortestPause = time.Second
	longestPause  = 15 * time.Second
)

// Wait collects and judges until the gate opens or the time is up, and returns the last state that it saw.
// Failures and lost connections do not end the wait, since both can pass. If the last look did not work,
// its error comes with the state from before it.
func (g Gate) Wait(ctx context.Context, options WaitOptions) (*Snapshot, *report.Report, error) {
	deadline := time.Now().Add(options.Timeout)
	var snapshot *Snapshot
	var last *report.Report
	for pause, first := shortestPause, true; ; pause, first = min(2*pause, longestPause), false {
		s, r, err := g.look(ctx, first, deadline)
		if err == nil {
			snapshot, last = s, r
		}
		// Later on, even "no Supervisor" can be an API server that has not finished starting.
		if ctx.Err() != nil || first && problem.IsInput(err) || err == nil && options.Policy.ExitCode(r.Findings) == 0 {
			return snapshot, last, err
		}
		if !time.Now().Before(deadline) {
			if err != nil && last != nil {
				err = fmt.Errorf("the findings are from %s, because the last look failed: %s", snapshot.Time().Format(time.RFC3339), err.Error())
			}
			return snapshot, last, err
		}
		if options.Progress != nil {
			options.Progress(r, err)
		}
		select {
		case <-ctx.Done():
			return snapshot, last, ctx.Err()
		case <-time.After(min(pause, time.Until(deadline))):
		}
	}
}

// look is one round. All but the first must end soon after the deadline, however slow a server is.
func (g Gate) look(ctx context.Context, first bool, deadline time.Time) (*Snapshot, *report.Report, error) {
	if !first {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(time.Minute))
		defer cancel()
	}
	s, err := g.Collect(ctx)
	if err != nil {
		return nil, nil, err
	}
	r, err := g.Judge(s)
	return s, r, err
}
