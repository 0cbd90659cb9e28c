package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/upgrade"
)

func (a *app) upgradeCommand() *cobra.Command {
	group := commandGroup("upgrade", "Gate a VKS or cluster upgrade before and after, and mend what stalls it")
	group.Long = `Gate an upgrade of the VKS service or of its workload clusters.

preflight looks for what is known to stall an upgrade, and postflight proves that it finished.
Both only read. fix mends what they find, and undo takes a fix back.`
	group.Example = `  vks-airlock upgrade preflight --service vks-3.6.3-harbor.yaml --save before.json
  vks-airlock upgrade postflight --baseline before.json --wait 45m`

	// Gates.
	group.AddCommand(a.preflightCommand(), a.postflightCommand())

	// Fixes.
	group.AddCommand(a.fixCommand(), a.undoCommand())

	return group
}

// siteFlags are the flags that every upgrade command has.
type siteFlags struct {
	given            upgrade.Site
	workloadContexts []string
}

func addSiteFlags(cmd *cobra.Command) *siteFlags {
	f := &siteFlags{}
	flags := cmd.Flags()
	flags.StringVar(&f.given.Kubeconfig, "kubeconfig", "", "the Supervisor's kubeconfig `FILE` (default: as kubectl)")
	flags.StringVar(&f.given.Context, "context", "", "the kubeconfig's `CONTEXT` for the Supervisor")
	flags.StringVarP(&f.given.Namespace, "namespace", "n", "", "only the clusters in `NAMESPACE`")
	flags.StringSliceVar(&f.given.Clusters, "cluster", nil, "only the cluster `NS/NAME` (repeatable)")
	flags.StringArrayVar(&f.workloadContexts, "workload-context", nil, "reach a cluster through a context and not its Secret, as `NS/NAME=CONTEXT` (repeatable)")
	flags.DurationVar(&f.given.Timeout, "connect-timeout", 0, "give up on an API server that has not answered within `DURATION` (default 10s)")
	_ = cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return f.given.Contexts(), cobra.ShellCompDirectiveNoFileComp
	})
	_ = cmd.RegisterFlagCompletionFunc("workload-context", func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		var choices []string
		if cluster, _, ok := strings.Cut(typed, "="); ok {
			for _, name := range f.given.Contexts() {
				choices = append(choices, cluster+"="+name)
			}
		}
		return choices, cobra.ShellCompDirectiveNoFileComp
	})
	for _, name := range []string{"namespace", "cluster", "connect-timeout"} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions)
	}
	return f
}

func (f *siteFlags) site(a *app) (upgrade.Site, error) {
	site := f.given
	site.Debug = a.debugLog()
	if site.Timeout < 0 {
		return site, problem.Input("--connect-timeout %s: give a positive duration, such as 30s", site.Timeout)
	}
	var err error
	site.WorkloadContexts, err = parsePairs("--workload-context", "NS/NAME=CONTEXT", f.workloadContexts)
	return site, err
}

// parsePairs reads a repeated KEY=VALUE flag.
func parsePairs(flag, form string, pairs []string) (map[string]string, error) {
	parsed := map[string]string{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		if key == "" || value == "" {
			return nil, problem.Input("%s %q: write %s", flag, pair, form)
		}
		if earlier, ok := parsed[key]; ok && earlier != value {
			return nil, problem.Input("%s gives %s twice: as %s and as %s", flag, key, earlier, value)
		}
		parsed[key] = value
	}
	return parsed, nil
}
