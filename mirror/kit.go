package mirror

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/report"
)

// runKit copies items that are open already. Their caller has checked the outputs, and writes the YAMLs.
func (job Job) runKit(ctx context.Context, to target, r *report.Report) (err error) {
	b := &batch{client: job.Kit.Client, options: job.Options, kit: job.Kit}
	if b.client == nil {
		if b.client, err = source.Connect(job.Access, to.hosts()); err != nil {
			return err
		}
	}
	for _, it := range job.Kit.Items {
		d := job.deliveryOf(it, to)
		if errors.Is(d.Err, errNoDepotPath) {
			b.findings = append(b.findings, d.keepPath(to))
		}
		if d.Err == nil && !to.isFile() {
			d.Passage.Image = d.image(to)
		}
		b.deliveries = append(b.deliveries, d)
	}
	err = b.carryOut(ctx)
	r.Findings, r.Bundles = b.allFindings(), b.summaries()
	if to.isFile() || job.Options.DryRun {
		return err
	}
	if r.Next = to.closingSteps(); err != nil {
		return err
	}
	if slices.ContainsFunc(b.deliveries, (*delivery).isIncomplete) {
		return problem.WithNext(errors.New("no YAML was written, because the destination does not verify"), "mend what bundle-complete found, and run this again")
	}
	r.Next = append(r.Next, job.afterYAMLs(to, job.Kit.YAMLs...)...)
	return nil
}

// keepPath does with an item that the depot has no path for what the vendor's script does, so that it does not stop a whole kit.
func (d *delivery) keepPath(to target) report.Finding {
	own, _ := d.Path() // Without one, the error would have been another.
	d.to.repository, d.Err = registry.ParseRepository(path.Join(to.value, own))
	return report.Finding{
		Check: checkComplete, Status: report.Warn, Object: d.Graph().Reference, Remedy: "If the Supervisor looks for it elsewhere, add its path with --catalog.",
		Message: "No path in the depot is known for it, so it keeps its own: " + own + ".",
	}
}
