package main

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/inventory"
	"github.com/vks-airlock/vks-airlock/report"
)

func (a *app) pruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune (SOURCE... | --unused [HOST/PROJECT])",
		Short: "Remove releases from the site's registry, and nothing that another needs",
		Long: `Print the plan that removes releases, with all that only they lead to, and the bytes that come back.
Nothing is deleted without --apply. A SOURCE is a reference, or a file as mirror takes it, which means its copy
in the site file's project. --unused takes the bundles whose version is lower than one in use of the same product.

The site file, --kubeconfig or --context must name the Supervisor. A release that it or one of its clusters uses
is refused. If any of them or a kept bundle cannot be read in full, nothing is deleted. The only way past either
is a waiver for that very object, given by --waivers: the site file's waivers do not count.

The root goes first, after the digests have gone into a journal. If the run is cut short, run the same command
again. Disk returns only with the registry's garbage collection.`,
		Example: `  vks-airlock prune --unused harbor.corp/vks --context supervisor
  vks-airlock prune harbor.corp/vks/vsphere-kubernetes-service:3.4.1 --context supervisor --backup old --apply`,
		Args: cobra.ArbitraryArgs,
	}
	var options inventory.PruneOptions
	supervisor, access, applyFlags := addSupervisorFlags(cmd), addRegistryFlags(cmd), addApplyFlags(cmd)
	flags := cmd.Flags()
	flags.Lookup("kubeconfig").Usage = "the Supervisor's kubeconfig `FILE` (default: the site file's)"
	flags.BoolVar(&options.Unused, "unused", false, "remove the bundles that nothing uses, and that are older than one in use")
	flags.StringVar(&options.Backup, "backup", "", "first write each release to an archive in `DIR`, and verify it")
	flags.StringVar(&options.Journal, "journal", "", "keep the digests to delete in `FILE` (default: vks-airlock-prune-HOST-PROJECT.journal.json)")
	registryMap := flags.StringArray("registry-map", nil, "give the outside name of a host or path that only the clusters know, as `FROM=TO` (repeatable)")
	_ = cmd.MarkFlagDirname("backup")
	_ = cmd.RegisterFlagCompletionFunc("registry-map", cobra.NoFileCompletions)
	a.judging(cmd, report.Unfinished, func(ctx context.Context, args []string, policy report.Policy) (*report.Report, error) {
		if err := refuseEmpty(cmd, "backup"); err != nil {
			return nil, err
		}
		site, err := supervisor.site(a)
		if err != nil {
			return nil, err
		}
		options.Supervisor, options.Policy, options.Catalog = &site, policy, a.loadedCatalog
		options.Sources, options.Registry = args, siteOf(cmd).Registry.Place()
		if options.Unused {
			options.Sources = nil
			if options.Registry, err = placeArgument(cmd, args, options.Registry); err != nil {
				return nil, err
			}
		}
		if options.Map, err = parsePairs("--registry-map", "FROM=TO", *registryMap); err != nil {
			return nil, err
		}
		if options.Execution, err = applyFlags.execution(a, cmd); err != nil {
			return nil, err
		}
		if options.Access, err = access.loadFor(a, prunedHosts(options)...); err != nil {
			return nil, err
		}
		return a.prune(ctx, options), nil
	})
	return withoutSiteWaivers(cmd)
}

// prunedHosts returns the hosts of the references, and the site's for --unused or a file.
func prunedHosts(options inventory.PruneOptions) []string {
	items, _ := source.NewResolver(options.Catalog).All(options.Sources) // Prune reports a bad source.
	if options.Unused || len(source.Files(items...)) > 0 {
		return []string{hostOf(options.Registry)}
	}
	return source.Hosts(items...)
}

// prune leaves the error in the report, whose kind says whether deleting had begun.
func (a *app) prune(ctx context.Context, options inventory.PruneOptions) *report.Report {
	progress := a.startProgress("prune")
	stop, show := sync.OnceFunc(progress.stop), options.Execution.Show
	options.Progress = func(stage string) { progress.update(stage, 0, 0) }
	options.Execution.Show = func(plan *report.Plan) { stop(); show(plan) }
	r, _ := inventory.Prune(ctx, options)
	if stop(); r.Error != nil && ctx.Err() == nil {
		a.printError(r.Error)
	}
	return r
}

// withoutSiteWaivers keeps a standing waiver, which was written to get an inventory through, from allowing a deletion.
func withoutSiteWaivers(cmd *cobra.Command) *cobra.Command {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file := *siteOf(cmd)
		file.Waivers = nil
		cmd.SetContext(context.WithValue(cmd.Context(), siteKey{}, &file))
		return run(cmd, args)
	}
	return cmd
}
