package collect

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/kube"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/snapshot"
)

// refuseMisnamedContexts catches the slips in --workload-context that show without dialling.
// A context that leads elsewhere would have one cluster pass on another's objects.
func refuseMisnamedContexts(site *kube.Site, s *snapshot.Snapshot) error {
	all, _ := snapshot.Clusters.All(s.Supervisor)
	for _, key := range site.NamedWorkloads() {
		namespace, name, _ := strings.Cut(key, "/")
		if c, _ := snapshot.Clusters.Get(s.Supervisor, namespace, name); c == nil && s.Selection.Has(namespace, name) {
			return problem.Input("--workload-context names %s, which is no cluster of this Supervisor", key)
		}
		for _, other := range all {
			if other.Key() != key && isEndpointOf(other, site.NamedWorkload(key)) {
				return problem.Input("--workload-context %s: that context leads to the cluster %s", key, other.Key())
			}
		}
	}
	return nil
}

func isEndpointOf(c *snapshot.Cluster, client *kube.Client) bool {
	endpoint := c.Spec.ControlPlaneEndpoint
	return strings.TrimSuffix(client.Server(), "/") == "https://"+net.JoinHostPort(endpoint.Host, strconv.Itoa(endpoint.Port))
}

func (s *server) isSupervisor() bool {
	return s.groups[snapshot.Clusters.Spec().Group] != nil && s.groups[snapshot.TanzuReleases.Spec().Group] != nil
}

// discardStrangers drops what was read through a context whose nodes are not the cluster's. The address alone
// proves nothing, since a tunnel or a proxy changes it; the names of Machines differ even between twin sites.
func discardStrangers(ctx context.Context, site *kube.Site, s *snapshot.Snapshot, clusters []*snapshot.Cluster) {
	for _, c := range clusters {
		client := site.NamedWorkload(c.Key())
		if client == nil || s.Workload(c.Key()).Gap != nil || isEndpointOf(c, client) {
			continue
		}
		var expected []string
		machines, _ := snapshot.Machines.In(s.Supervisor, c.Namespace)
		for _, m := range machines {
			if m.ClusterName() == c.Name && m.Status.NodeRef.Name != "" {
				expected = append(expected, m.Status.NodeRef.Name)
			}
		}
		found := someNodes(ctx, client)
		if len(expected) > 0 && len(found) > 0 && !slices.ContainsFunc(found, func(node string) bool { return slices.Contains(expected, node) }) {
			s.Workloads[c.Key()] = &snapshot.Store{Gap: gapFor(fmt.Errorf(
				"--workload-context leads to %s, which is another cluster: it has nodes such as %s, and this one's are such as %s", client.Server(), found[0], expected[0]))}
		}
	}
}

// someNodes returns the first page of node names, or none if they cannot be read.
func someNodes(ctx context.Context, client *kube.Client) []string {
	var page struct {
		Items []struct{ Metadata struct{ Name string } }
	}
	body, err := client.Do(ctx, kube.Request{Path: kube.Path("", "v1", "", "nodes", ""), Query: url.Values{"limit": {pageSize}}, Accept: metadataOnly})
	if err != nil || json.Unmarshal(body, &page) != nil {
		return nil
	}
	var names []string
	for _, node := range page.Items {
		names = append(names, node.Metadata.Name)
	}
	return names
}
