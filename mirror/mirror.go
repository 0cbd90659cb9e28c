// Package mirror copies bundles, with all that is attached to them, into archives or repositories.
//
// Sources resolve to a list of deliveries. The whole list is judged and planned before the first write,
// and nothing is written of a delivery that either end says no to. Then several run at once.
package mirror

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/report"
)

// ErrRefused is matched, with errors.Is, by the error for a copy that a check or a lack of room did not let start.
// The findings say why. Bad input matches bundle.ErrInput instead.
var ErrRefused = errors.New("nothing was copied")

// Job is all that the mirror command does.
type Job struct {
	// Sources are service YAMLs, archives, directories of archives, lock files and registry references.
	Sources []string
	// Bundle, Image, Archive and Lock each add a source of a stated kind, as imgpkg's flags do.
	Bundle, Image, Archive, Lock string
	// Since names what holds the layers that an archive leaves out.
	Since string
	// Service is the YAML for sources that lack one, such as an archive that imgpkg wrote.
	Service string
	To      Destination
	// ServiceOutput is where the service YAML with the new images is written, once the destination verifies.
	// LockOutput is where a lock file is written.
	ServiceOutput, LockOutput string
	// Keep lists other files that the caller reads or writes, and that the job must not replace.
	Keep []string

	// Options hold for every source, but for Since, Service and ServiceName, which the job sets.
	// Whether a source may be a plain image or unsigned also follows from how it was named.
	Options Options
	// Access says how registries are reached. Without LoginHosts, its login is for the destination's registry,
	// or for the sources' where the destination is a file.
	Access bundle.Access
	// AccessFlags are added to the suggested commands that reach the destination.
	AccessFlags []string
	// Catalog is the built-in one by default.
	Catalog *catalog.Catalog
	// Kit takes the place of the sources for package kit. Other callers leave it nil.
	Kit *source.Set
}

// Run carries out the job. A source that fails does not stop the others, and the same job continues where it stopped.
// The error is nil only if every copy is finished. The report is never nil, and holds the error too.
// Its findings are as they were found: Options.Policy.Apply weighs them.
func Run(ctx context.Context, job Job) (*report.Report, error) {
	r := &report.Report{}
	err := job.run(ctx, r)
	r.Error = report.Describe(ctx, err, report.Unfinished)
	return r, err
}

func (job Job) run(ctx context.Context, r *report.Report) error {
	resolver := source.NewResolver(job.Catalog)
	to, err := job.target(resolver.Catalog)
	if err != nil {
		return err
	}
	if job.Kit != nil {
		return job.runKit(ctx, to, r)
	}
	items, since, err := job.resolve(resolver)
	if err != nil {
		return err
	}
	inputs := slices.Concat(source.Files(append(slices.Clone(items), since)...), job.Keep, job.Access.CACertFiles)
	var service *catalog.Service
	if job.Service != "" {
		if service, err = catalog.ReadService(job.Service); err != nil {
			return err
		}
		inputs = append(inputs, job.Service)
	}
	client, err := source.Connect(job.Access, to.hosts(), source.Hosts(items...), source.Hosts(since))
	if err != nil {
		return err
	}
	defer source.Close(append(slices.Clone(items), since)...)
	// Inside the gap nothing may be looked for at its origin.
	if err := since.OpenWhole(ctx, "--since", client, bundle.Options{FollowOrigins: to.isFile()}); err != nil {
		return err
	}
	job.Options.Since, job.Options.VerifyDestination = since.Handle(), job.Options.VerifyDestination || job.ServiceOutput != ""
	if items, err = source.OpenAll(ctx, client, items, bundle.Options{FollowOrigins: true, Since: since.Handle()}); err != nil {
		return err
	}
	if err := job.checkCount(len(items)); err != nil {
		return err
	}
	if service != nil {
		if err := resolver.Accompany(items, service); err != nil {
			return err
		}
	}
	b := &batch{client: client, options: job.Options}
	for _, it := range items {
		b.deliveries = append(b.deliveries, job.deliveryOf(it, to))
	}
	if err := job.checkOutputs(b.deliveries, to, inputs); err != nil {
		return err
	}
	err = b.carryOut(ctx)
	r.Findings, r.Facts, r.Bundles = append(b.allFindings(), source.Findings(items)...), source.Facts(items), b.summaries()
	if err != nil || job.Options.DryRun {
		return err
	}
	if err := job.writeOutputs(b.deliveries, to); err != nil {
		return err
	}
	r.Next = append(to.closingSteps(), job.nextSteps(b.deliveries, to)...)
	return nil
}

func (job Job) resolve(resolver source.Resolver) (items []*source.Item, since *source.Item, err error) {
	if items, err = resolver.All(job.Sources); err != nil {
		return nil, nil, err
	}
	for _, typed := range []struct {
		name    string
		resolve func(string) (*source.Item, error)
	}{
		{job.Bundle, resolver.Bundle}, {job.Image, resolver.Reference}, {job.Lock, source.Lock},
		{job.Archive, func(path string) (*source.Item, error) { return source.Archive(path), nil }},
	} {
		if typed.name == "" {
			continue
		}
		it, err := typed.resolve(typed.name)
		if err != nil {
			return nil, nil, err
		}
		items = source.Add(items, it)
	}
	if len(items) == 0 {
		return nil, nil, problem.Input("name a SOURCE, as in: vks-airlock mirror vks-3.6.3.yaml --to-tar vks-3.6.3.tar")
	}
	// Archives may turn out to belong together, and the others are known to be too many before anything is dialled.
	if err := job.checkCount(len(slices.DeleteFunc(slices.Clone(items), func(it *source.Item) bool { return it.Archive != "" }))); err != nil {
		return nil, nil, err
	}
	since, err = resolver.One("--since", job.Since)
	return items, since, err
}

func (job Job) checkCount(n int) error {
	if n > 1 && job.To.Archive+job.To.Repository+job.LockOutput != "" {
		return problem.Input("--to-tar, --to-repo and --lock-output take one bundle, and there are %d: use --to-dir or --to-project", n)
	}
	return nil
}

// deliveryOf gives an item its destination, and the options that follow from how it was named.
func (job Job) deliveryOf(it *source.Item, to target) *delivery {
	d := &delivery{Item: it, options: job.Options}
	if d.Err != nil {
		return d
	}
	d.options.Verify.AllowImages = !it.MustBeBundle
	if it.MayBeUnsigned(d.options.Verify.Trust.IsSet()) {
		d.options.Verify.UnsignedWarns = true
	}
	d.options.Service, d.options.ServiceName = nil, ""
	if service := it.Service(); service != nil {
		d.options.Service, d.options.ServiceName = service.Data, filepath.Base(service.Name)
	}
	d.to, d.Err = to.placeOf(it, job.Options)
	return d
}

// Copy copies one open source. The error is nil only if the copy is finished; the result is never nil.
// A copy that failed or was interrupted continues when it is run again.
func Copy(ctx context.Context, client *bundle.Client, opened *bundle.Graph, to Destination, options Options) (*Result, error) {
	d := &delivery{Item: source.Adopt(opened), options: options}
	place, err := to.parse(source.NewResolver(nil).Catalog)
	if err == nil {
		d.to, err = place.placeOf(d.Item, options)
	}
	if err != nil {
		return &d.Result, err
	}
	b := &batch{client: client, options: options, deliveries: []*delivery{d}}
	err = b.carryOut(ctx)
	d.Findings = b.allFindings()
	return &d.Result, err
}
