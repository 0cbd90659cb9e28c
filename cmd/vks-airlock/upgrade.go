package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/upgrade"
)

func (a *app) upgradeCommand() *cobra.Command {
	group := commandGroup("upgrade", "Gate a VKS or cluster upgrade before and after, and mend what stalls it")
	group.Long = `Gate an upgrade of the VKS service or of its workload clusters.

preflight looks for what is known to stall an upgrade, and postflight proves that it finished.
Neither changes anything. fix mends what they find, and undo takes a fix back.`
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
	cmd              *cobra.Command
	given            upgrade.Site
	workloadContexts []string
}

func addSiteFlags(cmd *cobra.Command) *siteFlags {
	f := addSupervisorFlags(cmd)
	cmd.Flags().StringVarP(&f.given.Namespace, "namespace", "n", "", "only the clusters in `NAMESPACE`")
	cmd.Flags().StringSliceVar(&f.given.Clusters, "cluster", nil, "only the cluster `NS/NAME` (repeatable)")
	for _, name := range []string{"namespace", "cluster"} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions)
	}
	return f
}

// addSupervisorFlags is addSiteFlags for a command that must see every cluster.
func addSupervisorFlags(cmd *cobra.Command) *siteFlags {
	f := &siteFlags{cmd: cmd}
	flags := cmd.Flags()
	flags.StringVar(&f.given.Kubeconfig, "kubeconfig", "", "the Supervisor's kubeconfig `FILE` (default: the site file's, else as kubectl)")
	flags.StringVar(&f.given.Context, "context", "", "the kubeconfig's `CONTEXT` for the Supervisor")
	flags.StringArrayVar(&f.workloadContexts, "workload-context", nil, "reach a cluster through a context and not its Secret, as `NS/NAME=CONTEXT` (repeatable)")
	flags.DurationVar(&f.given.Timeout, "connect-timeout", 0, "give up on an API server that has not answered within `DURATION` (default 10s)")
	_ = cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return f.withDefaults().Contexts(), cobra.ShellCompDirectiveNoFileComp
	})
	_ = cmd.RegisterFlagCompletionFunc("workload-context", func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		var choices []string
		if cluster, _, ok := strings.Cut(typed, "="); ok {
			for _, name := range f.withDefaults().Contexts() {
				choices = append(choices, cluster+"="+name)
			}
		}
		return choices, cobra.ShellCompDirectiveNoFileComp
	})
	_ = cmd.RegisterFlagCompletionFunc("connect-timeout", cobra.NoFileCompletions)
	return f
}

// withDefaults adds the site file's Supervisor to the flags.
func (f *siteFlags) withDefaults() upgrade.Site {
	site, defaults := f.given, siteOf(f.cmd).Supervisor
	site.Kubeconfig, site.Context = cmp.Or(site.Kubeconfig, defaults.Kubeconfig), cmp.Or(site.Context, defaults.Context)
	return site
}

func (f *siteFlags) site(a *app) (upgrade.Site, error) {
	site := f.withDefaults()
	site.Debug, site.Flags = a.debugLog(), f.others()
	if site.Kubeconfig != f.given.Kubeconfig {
		site.Flags = append(site.Flags, "--implied=kubeconfig")
	}
	if site.Context != f.given.Context {
		site.Flags = append(site.Flags, "--implied=context")
	}
	if err := f.refuseEmpty(a); err != nil {
		return site, err
	}
	if site.Timeout < 0 {
		return site, problem.Input("--connect-timeout %s: give a positive duration, such as 30s", site.Timeout)
	}
	var err error
	site.WorkloadContexts, err = parsePairs("--workload-context", "NS/NAME=CONTEXT", f.workloadContexts)
	return site, err
}

// refuseEmpty keeps an unset shell variable from widening a run, dropping a part of it, or sending it elsewhere.
func (f *siteFlags) refuseEmpty(a *app) error {
	for _, name := range []string{"kubeconfig", "context", "namespace", "cluster", "service", "to-kubernetes", "baseline", "save", "check", "journal", "strategy"} {
		flag := f.cmd.Flags().Lookup(name)
		// A list drops an empty value as it is parsed.
		if flag != nil && flag.Changed && (flag.Value.String() == "" || slices.Contains(flagValues(a.args, "--"+name), "")) {
			return problem.Input("--%s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}

// others returns the flags that were given and that a Site has no field for, without the logins.
func (f *siteFlags) others() []string {
	var given []string
	f.cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "kubeconfig", "context", "namespace", "cluster", "workload-context", "registry-username", "registry-password", "registry-token":
			return
		}
		for _, value := range valuesOf(flag) {
			if flag.Value.Type() == "bool" && value == "true" {
				given = append(given, "--"+flag.Name)
			} else {
				given = append(given, "--"+flag.Name+"="+value)
			}
		}
	})
	return given
}

func valuesOf(flag *pflag.Flag) []string {
	if repeated, ok := flag.Value.(pflag.SliceValue); ok {
		return repeated.GetSlice()
	}
	return []string{flag.Value.String()}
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
