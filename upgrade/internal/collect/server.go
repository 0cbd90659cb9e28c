package collect

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/vks-airlock/vks-airlock/internal/userfile"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/kube"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/snapshot"
)

const (
	pageSize     = "500"
	metadataOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// server reads kinds from one API server.
type server struct {
	client *kube.Client
	// groups maps each API group to its versions.
	groups map[string][]string
	// samplers also see the pages of the kinds that they ride on.
	samplers []*snapshot.Sampler

	lock      sync.Mutex
	resources map[string]func() ([]metav1.APIResource, error)
}

// discover is the first request to a server, so it is the one that a dead server makes wait.
func discover(ctx context.Context, client *kube.Client, timeout time.Duration) (*server, error) {
	if client.Config.ExecProvider != nil {
		timeout = max(timeout, client.Config.Timeout) // The plugin may be asking for a password.
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var list metav1.APIGroupList
	if err := client.Get(limited, "/apis", &list); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%s did not answer within %s", client.Server(), timeout)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", client.Server(), err)
	}
	if len(list.Groups) == 0 {
		return nil, fmt.Errorf("%s does not answer like a Kubernetes API server", client.Server())
	}
	s := &server{client: client, groups: map[string][]string{"": {"v1"}}, resources: map[string]func() ([]metav1.APIResource, error){}}
	for _, group := range list.Groups {
		for _, version := range group.Versions {
			s.groups[group.Name] = append(s.groups[group.Name], version.Version)
		}
	}
	return s, nil
}

// version finds the API version to read a kind in. It asks discovery, because RBAC answers 403 before 404.
func (s *server) version(ctx context.Context, spec *snapshot.Spec) (string, *snapshot.Gap) {
	if spec.Group == "" && !spec.AnyVersion {
		return "v1", nil
	}
	served := s.groups[spec.Group]
	for _, version := range slices.Concat(spec.Versions, served) {
		if !slices.Contains(served, version) {
			continue
		}
		resources, err := s.resourcesOf(ctx, spec.Group, version)
		if err != nil {
			return "", gapOf(spec, err)
		}
		switch {
		case !slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Name == spec.Resource }):
		case spec.Decodes(version):
			return version, nil
		default:
			return "", &snapshot.Gap{Reason: snapshot.Unreachable, Detail: spec.ID() + " is served as " + version + ", which this release of vks-airlock cannot read"}
		}
	}
	if spec.Kind == "" && len(served) > 0 {
		return "", &snapshot.Gap{Reason: snapshot.NotCollected, Detail: "the server has no resource " + spec.ID() + ": a rule needs the plural with its group, as kubectl api-resources -o name prints it"}
	}
	return "", &snapshot.Gap{Reason: snapshot.Absent, Detail: "the server does not serve " + spec.ID()}
}

func (s *server) resourcesOf(ctx context.Context, group, version string) ([]metav1.APIResource, error) {
	path := kube.Path(group, version, "", "", "")
	s.lock.Lock()
	if s.resources[path] == nil {
		s.resources[path] = sync.OnceValues(func() ([]metav1.APIResource, error) {
			var list metav1.APIResourceList
			err := s.client.Get(ctx, path, &list)
			return list.APIResources, err
		})
	}
	resources := s.resources[path]
	s.lock.Unlock()
	return resources()
}

// read lists a kind in all namespaces, or in only those given.
func (s *server) read(ctx context.Context, source snapshot.Source, only []string) *snapshot.List {
	spec := source.Spec()
	list := &snapshot.List{}
	if list.Version, list.Gap = s.version(ctx, spec); list.Gap != nil {
		return list
	}
	if spec.Namespace != "" {
		only = []string{spec.Namespace}
	} else if only == nil || spec.ClusterScoped || spec.Everywhere {
		list.Items, list.Gap = s.pages(ctx, source, list.Version, "")
		return list
	}
	list.Gap = &snapshot.Gap{Reason: snapshot.NotCollected, Detail: spec.ID() + " were read only in some namespaces"}
	s.readIn(ctx, source, list, only)
	return list
}

// readIn adds the namespaces that the list does not have yet.
func (s *server) readIn(ctx context.Context, source snapshot.Source, list *snapshot.List, namespaces []string) {
	if list.Namespaces == nil {
		list.Namespaces = map[string]*snapshot.Gap{}
	}
	for _, namespace := range namespaces {
		if _, listed := list.Namespaces[namespace]; !listed {
			items, gap := s.pages(ctx, source, list.Version, namespace)
			list.Items, list.Namespaces[namespace] = append(list.Items, items...), gap
		}
	}
}

func (s *server) pages(ctx context.Context, source snapshot.Source, version, namespace string) ([]snapshot.Object, *snapshot.Gap) {
	spec := source.Spec()
	request := kube.Request{Path: kube.Path(spec.Group, version, namespace, spec.Resource, ""), Query: url.Values{"limit": {pageSize}}}
	if spec.LabelSelector != "" {
		request.Query.Set("labelSelector", spec.LabelSelector)
	}
	if spec.Few {
		request.Query.Set("limit", "3")
	}
	if spec.MetadataOnly {
		request.Accept = metadataOnly
	}
	var all []snapshot.Object
	for size := 0; ; {
		body, err := s.client.Do(ctx, request)
		if size += len(body); size >= userfile.SnapshotLimit {
			err = errors.New("the list is larger than the limit of 1 GiB")
		}
		if err != nil {
			return nil, gapOf(spec, err)
		}
		items, next, err := source.DecodePage(body)
		for _, sampler := range s.samplers {
			if err == nil && sampler.RidesOn(source) {
				var samples []snapshot.Object
				samples, _, err = sampler.DecodePage(body)
				all = append(all, samples...)
			}
		}
		if err != nil {
			return nil, gapOf(spec, err)
		}
		if all = append(all, items...); next == "" || spec.Few {
			return all, nil
		}
		request.Query.Set("continue", next)
		request.Query.Set("limit", nextPageSize(request.Query.Get("limit"), len(body)))
	}
}

// nextPageSize doubles a page that was light. A server's work for one page grows with the whole list, so many small ones are not linear.
func nextPageSize(last string, bytes int) string {
	const light = 4 << 20
	if size, _ := strconv.Atoi(last); bytes < light && size < 8000 { // It was written here.
		return strconv.Itoa(2 * size)
	}
	return last
}

func gapOf(spec *snapshot.Spec, err error) *snapshot.Gap {
	return gapFor(fmt.Errorf("listing %s: %w", spec.ID(), err))
}

func gapFor(err error) *snapshot.Gap {
	if apierrors.IsForbidden(err) {
		return &snapshot.Gap{Reason: snapshot.Refused, Detail: err.Error()}
	}
	return &snapshot.Gap{Reason: snapshot.Unreachable, Detail: err.Error()}
}
