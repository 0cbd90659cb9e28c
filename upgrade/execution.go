package upgrade

import (
	"context"
	"time"

	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/change"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/journal"
)

// Execution says whether and how a plan is carried out. The zero value changes nothing.
type Execution struct {
	Apply bool
	// Show, if set, gets the plan before anything is changed.
	Show func(*report.Plan)
	// Confirm, if set, is asked once before the first step. An error stops the run with nothing changed.
	Confirm func(context.Context, *report.Plan) error
	// Wait bounds each wait of the plan. With zero, a wait looks once.
	Wait time.Duration
	// Progress, if set, gets a line for each step, and for each change in what a wait is waiting for.
	Progress func(line string)
}

func (e Execution) pace() change.Pace { return change.Pace{Wait: e.Wait, Progress: e.Progress} }

func (e Execution) say(line string) {
	if e.Progress != nil {
		e.Progress(line)
	}
}

func (e Execution) lock(path string) (release func(), err error) {
	if !e.Apply {
		return func() {}, nil
	}
	return journal.Lock(path)
}

// review shows the plan and decides whether to carry it out. If not, it leaves r as the result.
func (e Execution) review(ctx context.Context, r *report.Report, plan *change.Plan, appliable bool) (proceed bool, err error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if e.Show != nil {
		e.Show(r.Plan)
	}
	r.Findings = append(r.Findings, plan.Denied...)
	switch {
	case e.Apply && len(plan.Denied) > 0:
		return false, nil
	case len(r.Plan.Steps) == 0:
		if r.ExitCode() == 0 {
			r.Facts = append(r.Facts, report.Fact{Name: "Plan", Value: "nothing to do"})
		} else {
			r.Facts = append(r.Facts, report.Fact{Name: "Plan", Value: "none: this command cannot mend what is reported above"})
		}
		return e.Apply, nil
	case e.Apply && e.Confirm != nil:
		err := e.Confirm(ctx, r.Plan)
		return err == nil, err
	case e.Apply:
		return true, nil
	}
	// A printed plan is a success, so the faults that led to it are shown without failing it.
	for i := range r.Findings {
		f := &r.Findings[i]
		if f.Status == report.Fail || f.Status == report.Pending {
			f.Status = report.Warn
		}
		if f.Fixable {
			f.Remedy, f.Fixable = "", false
		}
	}
	if appliable {
		r.Next = []string{"run the same command with --apply to carry the plan out"}
	}
	return false, nil
}
