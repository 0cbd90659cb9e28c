package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/internal/bytesize"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
	"github.com/vks-airlock/vks-airlock/mirror"
	"github.com/vks-airlock/vks-airlock/report"
)

type mirrorRun struct {
	app      *app
	cmd      *cobra.Command
	registry *registryFlags
	trust    *trustFlags
	options  mirror.Options

	serviceOutput, lockOutput string
	target                    target
}

// delivery is one source on its way to one destination.
type delivery struct {
	*source
	to     mirror.Destination
	result *mirror.Result
}

func (a *app) mirrorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "mirror SOURCE... (--to-tar F | --to-dir D | --to-repo R | --to-project HOST/PROJECT | --to-depot HOST)",
		Aliases: []string{"copy"},
		Short:   "Copy a bundle with its signatures into an archive or a registry",
		Long: `Copy a bundle with everything that it needs and everything that is attached to it. A bundle with no valid
signature is refused before any layer moves, and so is a Harbor project that would refuse, delete or withhold it.
After any fault, the same command continues where it stopped.

A SOURCE is a service YAML, an archive (imgpkg's too), a directory of archives, a lock file, or a registry reference.
The flags of imgpkg copy work too. The login of the --registry-* flags goes to the destination's registry, or to the
source's when the destination is a file. Set IMGPKG_REGISTRY_HOSTNAME_0 and its kin for any other.`,
		Example: `  vks-airlock mirror vks-3.6.3.yaml --to-tar vks-3.6.3.tar
  vks-airlock mirror vks-3.6.3.tar --to-project harbor.corp/vks --service-output vks-3.6.3-harbor.yaml
  vks-airlock mirror vks-3.6.3.yaml --signatures-only --to-tar signatures.tar
  vks-airlock mirror vks-3.6.3.yaml addons.yaml --to-dir media --split 4000MB`,
	}
	m := &mirrorRun{app: a, cmd: cmd, registry: addRegistryFlags(cmd), trust: addTrustFlags(cmd)}
	flags := cmd.Flags()
	flags.String(toTar, "", "write the archive `FILE`")
	flags.String(toDir, "", "write one archive for each bundle into `DIR`")
	flags.String(toRepo, "", "push to the repository `HOST/PATH`")
	flags.String(toProject, "", "push under `HOST/PROJECT`, followed by each bundle's own path")
	flags.String(toDepot, "", "push to the Software Depot at `HOST`, under its fixed paths")
	flags.StringVar(&m.serviceOutput, "service-output", "", "write the service YAML with the new image to `FILE`, once the destination verifies")
	flags.BoolVar(&m.options.Verify.UnsignedWarns, "allow-unsigned", false, "only warn if the bundle has no usable signature")
	flags.BoolVar(&m.options.Overwrite, "overwrite", false, "move a version tag that names another digest, or replace a whole archive with a partial one")
	flags.BoolVar(&m.options.DryRun, "dry-run", false, "say what would move, and write nothing")
	flags.BoolVar(&m.options.SignaturesOnly, "signatures-only", false, "copy only signatures and other attachments, to repair a copy that lacks them")
	flags.String("since", "", "leave out the layers that `SOURCE` holds; on import, take them from there")
	flags.String("split", "", "write the archive in parts of `SIZE`, such as 4000MB or 700MiB")
	flags.String("limit-rate", "", "cap the transfer at `RATE` bytes a second, such as 10MB")
	flags.IntVar(&m.registry.access.Concurrency, "concurrency", 32, "have at most `N` requests under way to one registry")

	flags.StringP("bundle", "b", "", "copy the bundle at `REFERENCE`")
	flags.StringP("image", "i", "", "copy the image or Helm chart at `REFERENCE`")
	flags.String("tar", "", "copy the archive `FILE`")
	flags.String("lock", "", "copy what the BundleLock or ImagesLock `FILE` lists")
	flags.StringVar(&m.lockOutput, "lock-output", "", "write a lock file for the destination to `FILE`")
	flags.BoolVar(&m.options.RepoBasedTags, "repo-based-tags", false, "name each image's tag after the repository that it came from")
	flags.BoolVar(&m.options.NonDistributable, "include-non-distributable-layers", false, "also copy non-distributable layers (needed on both sides)")
	flags.Bool("cosign-signatures", true, "accepted for imgpkg's sake: signatures are always copied")
	flags.Bool("resume", true, "accepted for imgpkg's sake: a copy always resumes")
	// imgpkg's flags for its own output mean nothing here, and must not break a runbook's line.
	flags.BoolP("yes", "y", false, "")
	flags.Bool("tty", false, "")
	flags.Bool("color", true, "")
	flags.StringSlice("column", nil, "")
	for _, name := range []string{"yes", "tty", "color", "column"} {
		flags.Lookup(name).Hidden = true
	}
	return a.judging(cmd, report.Unfinished, m.run)
}

func (m *mirrorRun) run(ctx context.Context, args []string, policy report.Policy) (*report.Report, error) {
	m.options.Policy = policy
	sources, since, err := m.readArguments(args)
	if err != nil {
		return nil, err
	}
	hosts := m.target.hosts()
	if len(hosts) == 0 {
		hosts = hostsOf(sources...)
	}
	if len(hosts) == 0 {
		hosts = hostsOf(since)
	}
	client, err := m.registry.client(m.app, hosts...)
	if err != nil {
		return nil, err
	}
	defer closeSources(append(sources, since)...)
	deliveries, openErr := m.prepare(ctx, client, sources, since)
	if err := errors.Join(m.target.checkApart(deliveries, since), m.checkServiceOutput(deliveries, openErr)); err != nil {
		return nil, err
	}
	r, errs := &report.Report{}, []error{openErr}
	for _, d := range deliveries {
		if ctx.Err() == nil {
			errs = append(errs, m.deliver(ctx, client, d, r))
		}
	}
	r.Findings = append(r.Findings, absentBundles(sources)...)
	if err := errors.Join(append(errs, ctx.Err())...); err != nil || m.options.DryRun {
		return r, err
	}
	return r, m.finish(deliveries, r)
}

func (m *mirrorRun) readArguments(args []string) (sources []*source, since *source, err error) {
	if m.target, err = m.app.readTarget(m.cmd); err != nil {
		return nil, nil, err
	}
	if err = m.readOptions(); err != nil {
		return nil, nil, err
	}
	if sources, err = m.readSources(args); err != nil {
		return nil, nil, err
	}
	if len(sources) > 1 && (m.target.flag == toTar || m.target.flag == toRepo || m.lockOutput != "") {
		return nil, nil, problem.Input("--to-tar, --to-repo and --lock-output take one bundle, and there are %d: use --to-dir or --to-project", len(sources))
	}
	since, err = m.app.resolveOne("--since", givenValue(m.cmd, "since"))
	if m.options.SignaturesOnly {
		m.target.suffix = "-signatures"
	} else if since != nil {
		m.target.suffix = "-delta"
	}
	return sources, since, err
}

func (m *mirrorRun) readOptions() (err error) {
	for _, conflict := range []struct {
		flag   string
		bad    bool
		reason string
	}{
		{"split", !m.target.isFile(), "needs --to-tar or --to-dir"},
		{"service-output", m.target.isFile(), "needs a registry as the destination: the YAML travels inside the archive"},
		{"lock-output", m.target.isFile(), "needs a registry as the destination"},
		{"service-output", m.serviceOutput == "", "is empty"},
		{"lock-output", m.lockOutput == "", "is empty"},
		{"since", m.options.SignaturesOnly, "cannot be combined with --signatures-only, which leaves out every layer"},
		{"concurrency", m.registry.access.Concurrency < 1 || m.registry.access.Concurrency > 256, "must be between 1 and 256"},
	} {
		if conflict.bad && m.cmd.Flags().Changed(conflict.flag) {
			return problem.Input("--%s %s", conflict.flag, conflict.reason)
		}
	}
	for flag, size := range map[string]*int64{"split": &m.options.PartSize, "limit-rate": &m.registry.access.BytesPerSecond} {
		if given := givenValue(m.cmd, flag); given != nil {
			if *size, err = bytesize.Parse(*given); err != nil {
				return problem.Input("--%s: %w", flag, err)
			}
		}
	}
	for flag, path := range map[string]string{"--service-output": m.serviceOutput, "--lock-output": m.lockOutput} {
		if err := userfile.CheckOutput(flag, path); path != "" && err != nil {
			return err
		}
	}
	m.options.VerifyDestination = m.serviceOutput != ""
	m.options.Verify.Trust, m.options.Verify.At, err = m.trust.load()
	return err
}

func (m *mirrorRun) readSources(args []string) ([]*source, error) {
	sources, err := m.app.resolveSources(args)
	if err != nil {
		return nil, err
	}
	for _, flag := range []string{"bundle", "image", "tar", "lock"} {
		given := givenValue(m.cmd, flag)
		if given == nil {
			continue
		}
		s := archiveSource(*given)
		switch flag {
		case "bundle", "image":
			s, err = m.app.referenceSource(*given)
			s.mustBeBundle = flag == "bundle"
		case "lock":
			var data []byte
			if data, err = userfile.Read(*given, userfile.TextLimit); err == nil {
				s, err = lockSource(*given, data)
			}
		}
		if err != nil {
			return nil, err
		}
		sources = append(sources, s)
	}
	if len(sources) == 0 {
		return nil, problem.Input("name a SOURCE, as in: vks-airlock mirror vks-3.6.3.yaml --to-tar vks-3.6.3.tar")
	}
	return sources, nil
}

// prepare opens every source and gives it its destination. One that fails does not stop the others.
func (m *mirrorRun) prepare(ctx context.Context, client *bundle.Client, sources []*source, since *source) ([]*delivery, error) {
	progress := m.app.startProgress(sources[0].name())
	defer progress.stop()
	// Inside the gap nothing may be looked for at its origin.
	if err := since.openWhole(ctx, "--since", client, bundle.Options{FollowOrigins: m.target.isFile()}); err != nil {
		return nil, err
	}
	m.options.Since = since.openedGraph()
	var deliveries []*delivery
	var errs []error
	for _, s := range sources {
		d := &delivery{source: s}
		err := s.open(ctx, client, bundle.Options{FollowOrigins: true, Since: m.options.Since})
		if err == nil {
			d.to, err = m.target.destinationOf(s)
		}
		if errs = append(errs, err); err == nil {
			deliveries = append(deliveries, d)
		}
	}
	return deliveries, errors.Join(errs...)
}

func (m *mirrorRun) deliver(ctx context.Context, client *bundle.Client, d *delivery, r *report.Report) (err error) {
	if !m.options.DryRun {
		if err := m.target.create(); err != nil {
			return err
		}
	}
	progress := m.app.startProgress(d.name())
	defer progress.stop()
	options := m.options
	options.Verify, options.Progress = d.demands(options.Verify), progress.update
	if d.service != nil {
		options.Service, options.ServiceName = d.service.Data, filepath.Base(d.service.Name)
	}
	d.result, err = mirror.Copy(ctx, client, d.opened, d.to, options)
	r.Findings = append(r.Findings, d.result.Findings...)
	if err == nil && options.DryRun && m.target.flag == toProject {
		m.options.Earlier = append(m.options.Earlier, d.result.Needs)
	}
	if d.result.Summary.Artifacts > 0 {
		r.Bundles = append(r.Bundles, d.result.Summary)
	}
	return err
}
