package upgrade

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/estate"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/collect"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/journal"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/snapshot"
)

// Usage lists what the Supervisor and all its clusters name in any registry, for package inventory. It only reads,
// and of the Registry it uses the Map. A server that cannot be read is a gap; the error is for bad input and cancellation.
func (s Site) Usage(ctx context.Context, names Registry) (*estate.Usage, error) {
	if s.Namespace != "" || len(s.Clusters) > 0 {
		return nil, problem.Input("any cluster may use a release, so they cannot be narrowed to some")
	}
	if err := names.check(); err != nil {
		return nil, err
	}
	site, _, err := s.connect(time.Time{})
	if err != nil {
		return nil, err
	}
	u := usage{Usage: &estate.Usage{Supervisor: site.Supervisor.Server()}, names: names}
	outer, inner := snapshot.Pullers(snapshot.Supervisor), snapshot.Pullers(snapshot.Workload)
	// The Machines tell whether a --workload-context leads to its cluster.
	data, err := collect.Collect(ctx, site, collect.Options{
		Reads: snapshot.Reads{Kinds: []snapshot.Source{snapshot.Clusters, snapshot.Machines, snapshot.PackageInstalls}}, Commands: s.pinned(site).commands(),
	})
	var supervisor *snapshot.Store
	if err == nil {
		supervisor, err = collect.Also(ctx, site, data, sourcesOf(outer), sourcesOf(inner))
	}
	if problem.IsInput(err) || ctx.Err() != nil {
		return nil, cmp.Or(ctx.Err(), err)
	} else if err != nil {
		u.Gaps = []estate.Gap{{Detail: err.Error()}}
		return u.Usage, nil //nolint:nilerr // It is a gap.
	}
	if data.Selection.Forced {
		u.Gaps = []estate.Gap{{Resource: snapshot.Clusters.Spec().ID(), Detail: "this user may list the clusters of " + data.Selection.Namespace + " alone", Refused: true}}
	}
	u.Clusters, u.installed = len(data.Workloads), installedServices(data.Supervisor)
	u.add("", supervisor, outer)
	for _, key := range slices.Sorted(maps.Keys(data.Workloads)) {
		u.add(key, data.Workloads[key], inner)
	}
	return u.Usage, nil
}

// LockJournal keeps other runs off the journal at path until release is called, for package inventory.
func LockJournal(path string) (release func(), err error) { return journal.Lock(path) }

func sourcesOf(kinds []snapshot.PullerKind) (sources []snapshot.Source) {
	for _, kind := range kinds {
		sources = append(sources, kind.Source)
	}
	return sources
}

// installedServices lists the Supervisor Services as REFNAME@VERSION.
func installedServices(store *snapshot.Store) (services []string) {
	installs, _ := snapshot.PackageInstalls.In(store, snapshot.ServicesNamespace) // Their Apps tell the same.
	for _, install := range installs {
		services = append(services, install.Spec.PackageRef.RefName+"@"+install.Status.Version)
	}
	return services
}

type usage struct {
	*estate.Usage
	names     Registry
	installed []string
}

func (u usage) add(cluster string, store *snapshot.Store, kinds []snapshot.PullerKind) {
	if store.Gap != nil {
		u.Gaps = append(u.Gaps, estate.Gap{Cluster: cluster, Detail: store.Gap.Detail})
		return
	}
	for _, kind := range kinds {
		spec := kind.Spec()
		objects, gap := kind.All(store)
		// Every Supervisor has these two, so their absence is an outage.
		if gap.Blind() || gap != nil && cluster == "" && (spec.Kind == "Package" || spec.Kind == "App") {
			u.Gaps = append(u.Gaps, estate.Gap{Cluster: cluster, Resource: spec.ID(), Detail: gap.Detail, Refused: gap.Reason == snapshot.Refused})
		}
		for _, object := range objects {
			isService := cluster == "" && object.Namespace == snapshot.ServicesNamespace && (spec.Kind == "App" || slices.Contains(u.installed, object.Package))
			for _, pull := range object.Pulls {
				_, pinned, _ := strings.Cut(pull.Reference, "@")
				// With a slash at its end, a Helm repository is mapped also where it is all of a FROM.
				outside, _ := source.Outside(u.names.Map, pull.Reference+"/")
				for i := range outside {
					outside[i] = strings.TrimSuffix(outside[i], "/")
				}
				u.Uses = append(u.Uses, estate.Use{
					Cluster: cluster, Object: spec.Kind + "/" + object.Key(), Reference: pull.Reference, Outside: outside,
					Digest: cmp.Or(pull.Digest, pinned), Reach: pull.Reach, IsService: isService,
				})
			}
		}
	}
}
