package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/internal/archive"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/mirror/internal/push"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/verify"
)

const checkComplete = "bundle-complete"

// delivery is one item on its way to one place. Once its Err is set, nothing more is done about it.
type delivery struct {
	*source.Item
	Result
	to      place
	options Options

	// signers has the fingerprint of each root's signer, or "".
	signers []string

	// The plan is one of these.
	layout *archive.Layout
	push   *push.Plan

	// lenders has, by digest, the earlier archive of the job that fetches a blob for this one too.
	lenders map[string]*archive.Lender
	// isPartial is set for an archive that leaves something out.
	isPartial bool
	// leftOut holds the non-distributable layers that are not copied.
	leftOut       map[string]bool
	sent, skipped atomic.Int64
}

// batch is the deliveries of one job, which all go to files or all to one registry.
type batch struct {
	client     *bundle.Client
	options    Options
	deliveries []*delivery
	// findings are about the destination as a whole.
	findings []report.Finding
	uploads  push.Uploads
	// kit is set where the deliveries stand or fall together.
	kit *source.Set
}

func (b *batch) wire() *registry.Client { return (*registry.Client)(b.client) }

// pending returns the deliveries that have not failed.
func (b *batch) pending() []*delivery {
	return slices.DeleteFunc(slices.Clone(b.deliveries), func(d *delivery) bool { return d.Err != nil })
}

// step does one thing to every pending delivery.
func (b *batch) step(ctx context.Context, do func(*delivery) error) {
	source.Each(ctx, b.pending(), func(d *delivery) { d.Err = do(d) })
}

// carryOut judges and plans all the deliveries, and only then writes.
func (b *batch) carryOut(ctx context.Context) error {
	meter := source.NewMeter("checking", b.options.Progress)
	b.step(ctx, func(d *delivery) error { return d.judgeSource(ctx, meter) })
	var write func(context.Context)
	switch pending := b.pending(); {
	case len(pending) == 0 || ctx.Err() != nil:
	case pending[0].to.archive != "":
		b.planArchives(ctx)
		write = b.writeArchives
	default:
		b.planPushes(ctx)
		write = b.runPushes
	}
	mayWrite, refusal := b.mayWrite(ctx)
	if mayWrite && write != nil {
		write(ctx)
	}
	errs := []error{ctx.Err(), refusal}
	for _, d := range b.deliveries {
		// A cause that stopped several is told once.
		if err := d.Err; err != nil && !slices.ContainsFunc(errs, func(told error) bool { return told != nil && told.Error() == err.Error() }) {
			errs = append(errs, withAdvice(err))
		}
	}
	return errors.Join(errs...)
}

func (b *batch) mayWrite(ctx context.Context) (bool, error) {
	if isGoingOn := ctx.Err() == nil; b.kit == nil || !isGoingOn {
		return isGoingOn, nil
	}
	if len(b.pending()) < len(b.deliveries) {
		return false, nil
	}
	err := b.kit.Planned()
	return err == nil, err
}

func withAdvice(err error) error {
	if problem.Next(err) != "" || problem.IsInput(err) || errors.Is(err, ErrRefused) {
		return err
	}
	return problem.WithNext(err, registry.Advice(err))
}

func (b *batch) allFindings() (findings []report.Finding) {
	for _, d := range b.deliveries {
		findings = append(findings, d.Findings...)
	}
	return append(findings, b.findings...)
}

func (b *batch) summaries() (summaries []report.Bundle) {
	for _, d := range b.deliveries {
		if d.Summary.Artifacts > 0 {
			summaries = append(summaries, d.Summary)
		}
	}
	return summaries
}

func (d *delivery) judgeSource(ctx context.Context, meter *source.Meter) error {
	d.options.SignaturesOnly = d.options.SignaturesOnly || d.Graph().SignaturesOnly()
	if earlier := d.Passage.Judged; earlier != nil {
		d.Findings, d.Summary = slices.Clone(earlier.Findings), earlier.Bundles[0]
	} else {
		options := d.options.Verify
		options.ExpiryWarns, options.BeforeCopy, options.Against, options.Deep, options.Progress = true, true, nil, false, meter.Item()
		judged, err := verify.Graph(ctx, d.Opened, options)
		if err != nil {
			return err
		}
		d.Findings, d.Summary, d.signers = judged.Findings, judged.Summary, judged.Fingerprints
	}
	// A waiver can accept a risk, but cannot supply what is missing.
	if d.isIncomplete() || d.isBlocked() {
		return fmt.Errorf("%w: %s did not pass its checks", ErrRefused, d.Graph().Name)
	}
	return nil
}

func (d *delivery) has(check string, statuses ...report.Status) bool {
	return slices.ContainsFunc(d.Findings, func(f report.Finding) bool { return f.Check == check && slices.Contains(statuses, f.Status) })
}

func (d *delivery) isIncomplete() bool { return d.has(checkComplete, report.Fail, report.Unknown) }

func (d *delivery) isBlocked() bool { return d.options.Policy.ExitCode(d.Findings) != 0 }

// replace puts findings in the place of the earlier passes and skips of their checks.
func (d *delivery) replace(findings ...report.Finding) {
	d.Findings = slices.DeleteFunc(d.Findings, func(old report.Finding) bool {
		return (old.Status == report.Pass || old.Status == report.Skip) &&
			slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Check == old.Check })
	})
	d.Findings = append(d.Findings, findings...)
}

// counter returns a function that counts bytes as sent or as found in place.
func (d *delivery) counter(ctx context.Context, meter *source.Meter) func(sent, found int64) {
	return func(sent, found int64) {
		d.sent.Add(sent)
		d.skipped.Add(found)
		meter.Add(sent+found, 0)
		source.Moving(ctx, d.Summary.Source)
	}
}

func (d *delivery) summarize(destination string) {
	d.Summary.Transfer = &report.Transfer{Destination: destination, BytesSent: d.sent.Load(), BytesSkipped: d.skipped.Load(), DryRun: d.options.DryRun}
}

func (d *delivery) noteForeignLayers(destination string) {
	left := map[string]bool{}
	for _, a := range d.Graph().Artifacts {
		for _, layer := range a.Layers {
			if oci.IsForeign(layer.MediaType) && !d.options.NonDistributable && !d.options.SignaturesOnly {
				left[layer.Digest] = true
			}
		}
	}
	if d.leftOut = left; len(left) > 0 {
		d.Findings = append(d.Findings, report.Finding{
			Check: checkComplete, Status: report.Warn, Object: destination,
			Message: fmt.Sprintf("Non-distributable layers are left out (%d), so a node will look for them on the internet.", len(left)),
			Remedy:  "Pass --include-non-distributable-layers, on both sides of the gap.",
		})
	}
}
