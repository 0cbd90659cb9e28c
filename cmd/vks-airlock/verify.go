package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/harbor"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/verify"
)

type verifyRun struct {
	app      *app
	cmd      *cobra.Command
	registry *registryFlags
	trust    *trustFlags
	options  verify.Options
}

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify SOURCE...",
		Short: "Check that a bundle is whole, signed and trusted, in an archive or a registry",
		Long: `Check a bundle as the Supervisor will meet it: the root's cosign signature, who signed, whether the certificate
is valid at the change window, and that every nested bundle, image and blob is in the same repository or archive.

A SOURCE is a service YAML, an archive (imgpkg's too), a directory of archives, or a registry reference.
No other registry is contacted, and no transparency log.`,
		Example: `  vks-airlock verify vks-3.6.3.tar --signer-ca signer-ca.pem
  vks-airlock verify vks-3.6.3-harbor.yaml --against vks-3.6.3.tar --at 2027-01-16
  vks-airlock verify harbor.corp/vks/vsphere-kubernetes-service:3.6.3 --deep`,
	}
	v := &verifyRun{app: a, cmd: cmd, registry: addRegistryFlags(cmd), trust: addTrustFlags(cmd)}
	flags := cmd.Flags()
	flags.String("against", "", "require the root and all the signatures and attachments of `SOURCE`")
	flags.String("since", "", "look in `SOURCE` for what a partial archive leaves out")
	flags.BoolVar(&v.options.Deep, "deep", false, "hash every blob in a registry (an archive is always hashed)")
	flags.BoolVar(&v.options.UnsignedWarns, "allow-unsigned", false, "only warn if the bundle has no usable signature")
	return a.judging(cmd, report.Unreachable, v.run)
}

// givenValue returns a flag's value, or nil if it was not given.
func givenValue(cmd *cobra.Command, flag string) *string {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return new(cmd.Flags().Lookup(flag).Value.String())
}

func (v *verifyRun) run(ctx context.Context, args []string, _ report.Policy) (*report.Report, error) {
	if len(args) == 0 {
		return nil, problem.Input("name a SOURCE, as in: vks-airlock verify vks-3.6.3.tar")
	}
	sources, err := v.app.resolveSources(args)
	if err != nil {
		return nil, err
	}
	against, againstErr := v.app.resolveOne("--against", givenValue(v.cmd, "against"))
	since, sinceErr := v.app.resolveOne("--since", givenValue(v.cmd, "since"))
	v.options.Trust, v.options.At, err = v.trust.load()
	if err = errors.Join(againstErr, sinceErr, err); err != nil {
		return nil, err
	}
	if against != nil && len(sources) > 1 {
		return nil, problem.Input("--against compares one bundle with another, and there are %d sources", len(sources))
	}
	hosts := hostsOf(sources...)
	if len(hosts) == 0 {
		hosts = hostsOf(against, since)
	}
	client, err := v.registry.client(v.app, hosts...)
	if err != nil {
		return nil, err
	}
	defer closeSources(against, since)
	err = errors.Join(against.open(ctx, client, bundle.Options{FollowOrigins: true}), since.openWhole(ctx, "--since", client, bundle.Options{}))
	if err != nil {
		return nil, err
	}
	v.options.Against = against.openedGraph()
	r := &report.Report{}
	var errs []error
	for _, s := range sources {
		if ctx.Err() == nil {
			errs = append(errs, v.verify(ctx, client, s, since, r))
		}
	}
	r.Findings = append(r.Findings, absentBundles(sources)...)
	return r, errors.Join(errs...)
}

func (v *verifyRun) verify(ctx context.Context, client *bundle.Client, s, since *source, r *report.Report) error {
	progress := v.app.startProgress(s.name())
	defer progress.stop()
	defer closeSources(s)
	if err := s.open(ctx, client, bundle.Options{Since: since.openedGraph()}); err != nil {
		return err
	}
	options := s.demands(v.options)
	options.Progress = func(done, total int64) { progress.update("checking", done, total) }
	result, err := verify.Graph(ctx, s.opened, options)
	if err != nil {
		return err
	}
	r.Findings, r.Bundles = append(r.Findings, result.Findings...), append(r.Bundles, result.Summary)
	if g := s.graph(); g.Repository != nil && result.Summary.Digest != "" {
		var links []harbor.Link
		for _, a := range g.Artifacts {
			if signature := a.Tagged(oci.Signature); signature != nil {
				links = append(links, harbor.Link{Subject: a.Digest, Signature: signature.Digest})
			}
		}
		findings, facts := harbor.Inspect(ctx, client, s.Reference, links)
		r.Findings, r.Facts = append(r.Findings, findings...), append(r.Facts, facts...)
	}
	return nil
}
