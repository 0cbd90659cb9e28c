// Package upgrade gates a VKS upgrade. It reads a Supervisor and its workload clusters into a Snapshot,
// and judges that snapshot before the upgrade (Preflight) and after it (Postflight).
package upgrade

import (
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/command"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/kube"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/snapshot"
)

// Site says how to reach a Supervisor, and which of its clusters to look at.
// The zero value follows kubectl's rules and takes every cluster.
type Site struct {
	Kubeconfig, Context string
	Namespace           string
	// Clusters are NAMESPACE/NAME, or NAME alone when Namespace is set.
	Clusters []string
	// WorkloadContexts maps a cluster's NAMESPACE/NAME to a context of the kubeconfig. Other clusters
	// are reached through their kubeconfig Secrets.
	WorkloadContexts map[string]string
	// Timeout is how long a server may take over its first answer. Zero means 10 seconds.
	Timeout time.Duration
	// Debug, if set, gets a line for each request, without credentials.
	Debug io.Writer
	// Flags are the command line's other flags, each as --NAME=VALUE. A suggested command repeats those that it takes, but no login.
	// --implied=NAME says that the site file gave the kubeconfig or the context, which only kubectl then needs.
	Flags []string
}

// pinned names the context that was used, where there is a choice: kubectl's current one may be another
// by the time that a suggested command is pasted.
func (s Site) pinned(connected *kube.Site) Site {
	if connected.HasOtherContexts {
		s.Context = connected.Context
	}
	return s
}

func (s Site) commands() command.Builder {
	var flags command.Builder
	add := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				flags = append(flags, "--"+name+"="+value)
			}
		}
	}
	add("kubeconfig", s.Kubeconfig)
	add("context", s.Context)
	for _, key := range slices.Sorted(maps.Keys(s.WorkloadContexts)) {
		add("workload-context", key+"="+s.WorkloadContexts[key])
	}
	flags = append(flags, s.Flags...)
	add("namespace", s.Namespace)
	add("cluster", s.Clusters...)
	return flags
}

// Contexts lists the contexts of the site's kubeconfig, or none if it cannot be read.
func (s Site) Contexts() []string { return kube.Contexts(s.Kubeconfig) }

// connect reads the kubeconfig and the selection. It dials nothing. The deadline may be zero.
func (s Site) connect(deadline time.Time) (*kube.Site, snapshot.Selection, error) {
	selection, err := s.selection()
	if err != nil {
		return nil, selection, err
	}
	for key := range s.WorkloadContexts {
		if !isClusterKey(key) {
			return nil, selection, problem.Input("--workload-context %q: name the cluster as NAMESPACE/NAME", key)
		}
	}
	site, err := kube.Connect(kube.Access{
		Kubeconfig: s.Kubeconfig, Context: s.Context, WorkloadContexts: s.WorkloadContexts, Timeout: s.Timeout, Deadline: deadline, Debug: s.Debug,
	})
	return site, selection, err
}

func (s Site) selection() (snapshot.Selection, error) {
	selection := snapshot.Selection{Namespace: s.Namespace}
	if s.Namespace != "" && validation.IsDNS1123Label(s.Namespace) != nil {
		return selection, problem.Input("-n %q is not the name of a namespace", s.Namespace)
	}
	for _, key := range s.Clusters {
		if s.Namespace != "" && !strings.Contains(key, "/") {
			key = s.Namespace + "/" + key
		}
		if !isClusterKey(key) {
			return selection, problem.Input("--cluster %q: write NAMESPACE/NAME, or give the namespace with -n", key)
		}
		if s.Namespace != "" && !strings.HasPrefix(key, s.Namespace+"/") {
			return selection, problem.Input("--cluster %s is not in the namespace %s that -n names", key, s.Namespace)
		}
		selection.Clusters = append(selection.Clusters, key)
	}
	return selection, nil
}

func isClusterKey(key string) bool {
	namespace, name, _ := strings.Cut(key, "/")
	return validation.IsDNS1123Label(namespace) == nil && validation.IsDNS1123Subdomain(name) == nil
}
