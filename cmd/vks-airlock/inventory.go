package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/vks-airlock/vks-airlock/inventory"
	"github.com/vks-airlock/vks-airlock/report"
)

func (a *app) inventoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inventory [HOST/PROJECT]",
		Short: "List what the site's registry holds, and what uses it",
		Long: `List each release in a Harbor project, or in a plain registry such as the depot: a root bundle, a chart or a
tagged image. For each: whether its signature verifies and until when, whether it is whole, its size, and the part
that it alone holds. It only reads, and needs only the right to pull.

If the site file, --kubeconfig or --context names a Supervisor, it also says what uses each release there and in
every cluster. kubectl's current context is never asked on its own.`,
		Example: `  vks-airlock inventory harbor.corp/vks --save inventory.json
  vks-airlock inventory depot.corp --context supervisor --registry-map depot.kube-system.svc=depot.corp`,
		Args:              atMostOnePlace,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var options inventory.Options
	supervisor, bundles := addSupervisorFlags(cmd), addBundleFlags(cmd)
	cmd.Flags().Lookup("kubeconfig").Usage = "also ask the Supervisor of the kubeconfig `FILE` what is in use"
	cmd.Flags().StringVar(&options.Save, "save", "", "write the digests that the registry holds to `FILE`, for the have: of a kit's list")
	return a.judging(cmd, report.Unreachable, func(ctx context.Context, args []string, _ report.Policy) (r *report.Report, err error) {
		options.Catalog, options.Keep = a.loadedCatalog, otherFiles(cmd)
		if options.Registry, err = placeArgument(cmd, args, siteOf(cmd).Registry.Place()); err != nil {
			return nil, err
		}
		site, err := supervisor.site(a)
		if err != nil {
			return nil, err
		}
		if site.Kubeconfig+site.Context != "" {
			options.Supervisor = &site
		}
		if options.Map, err = parsePairs("--registry-map", "FROM=TO", bundles.registryMap); err != nil {
			return nil, err
		}
		if options.Trust, options.At, err = bundles.trust.load(); err != nil {
			return nil, err
		}
		if options.Access, err = bundles.access.loadFor(a, hostOf(options.Registry)); err != nil {
			return nil, err
		}
		progress := a.startProgress(options.Registry)
		defer progress.stop()
		options.Progress = func(stage string) { progress.update(stage, 0, 0) }
		return inventory.Run(ctx, options)
	})
}
