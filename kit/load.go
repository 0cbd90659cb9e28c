package kit

import (
	"context"
	"fmt"
	"slices"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/mirror"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/vcenter"
)

// LoadOptions are all that the kit load command takes.
type LoadOptions struct {
	VerifyOptions
	// Project is HOST/PROJECT, and Depot the host of a Software Depot. Exactly one is set.
	Project, Depot string
	// OutputDir gets each YAML under its own name, and each file that was split.
	OutputDir string
	// DryRun runs every check and works out what would move, and writes nothing.
	DryRun bool
	// Overwrite moves a version tag that names another digest. It never replaces a file.
	Overwrite bool
	// NonDistributable also pushes the layers that are marked so.
	NonDistributable bool
	// Policy weighs the findings that decide whether the load starts.
	Policy report.Policy
	// Access says how the destination is reached. No other registry is.
	Access bundle.Access
	// VCenter has the content library that takes the node images. Without one, the report says how to import them by hand.
	VCenter vcenter.Access
	// AccessFlags are added to the suggested commands that reach the destination.
	AccessFlags []string
}

// Load verifies a kit and judges the destination for all of it. Only then does it push, verify the destination,
// write the YAMLs that name it, and import the node images. A second call writes nothing. The report is never nil, and holds the error too.
// A load that a check did not let start matches mirror.ErrRefused.
func Load(ctx context.Context, options LoadOptions) (*report.Report, error) {
	a := &arrival{VerifyOptions: options.VerifyOptions}
	defer a.close()
	r, err := options.load(ctx, a)
	r.Error = report.Describe(ctx, err, report.Unfinished)
	return r, err
}

func (o LoadOptions) load(ctx context.Context, a *arrival) (*report.Report, error) {
	job := mirror.Job{
		To: mirror.Destination{Project: o.Project, Depot: o.Depot}, Access: o.Access, AccessFlags: o.AccessFlags, Catalog: o.Catalog,
		Options: mirror.Options{
			Policy: o.Policy, DryRun: o.DryRun, Overwrite: o.Overwrite, NonDistributable: o.NonDistributable, VerifyDestination: true, Progress: o.Progress,
		},
	}
	err := o.checkUsage(ctx, job)
	if err == nil {
		err = a.check(ctx)
	}
	r := a.report()
	if err != nil {
		return r, err
	}
	if a.isFaulty() || o.Policy.ExitCode(r.Findings) != 0 {
		return r, fmt.Errorf("%w: the kit did not pass its checks", mirror.ErrRefused)
	}
	outputs := &outputs{arrival: a, dir: o.OutputDir}
	job.Kit = &source.Set{Items: a.sources(), YAMLs: outputs.inOrder(), HasVCenter: o.VCenter.Server != ""}
	images := o.importerOf(a)
	job.Kit.Planned = func() error {
		if err := images.plan(ctx); err != nil {
			return err
		}
		return outputs.plan(ctx, o.DryRun)
	}
	if err := outputs.checkNames(); err != nil {
		return r, err
	}
	pushed, err := mirror.Run(ctx, job)
	r.Bundles = pushed.Bundles
	defer func() {
		r.Findings, r.Facts = slices.Concat(a.findings, pushed.Findings, a.imageFindings, images.findings), append(r.Facts, images.facts...)
	}()
	if err == nil && !o.DryRun {
		if err = outputs.write(ctx); err != nil {
			return r, problem.WithNext(err, "the registry is filled: mend the output directory, and run the same command again")
		}
		pushed.Next = append(pushed.Next, outputs.fileSteps()...)
		if len(a.leftOut()) > 0 {
			pushed.Next = append(pushed.Next, "The layers that the kit left out were found in the registry, and not hashed. vks-airlock verify --deep on a written YAML does that.")
		}
		err = images.run(ctx)
	}
	r.Next = pushed.Next
	return r, err
}

// checkUsage comes before the kit is read, which can take long.
func (o LoadOptions) checkUsage(ctx context.Context, job mirror.Job) error {
	switch {
	case o.Project == "" && o.Depot == "":
		return problem.Input("name a destination: --to-project or --to-depot, or registry.project or registry.depot in the site file")
	case o.OutputDir == "":
		return problem.Input("name the directory for the YAMLs with --output-dir")
	}
	// A job with no items checks its destination and its login's form, and dials nothing.
	job.Kit = &source.Set{Planned: func() error { return nil }}
	_, err := mirror.Run(ctx, job)
	return err
}
