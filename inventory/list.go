package inventory

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vks-airlock/vks-airlock/harbor"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/report"
)

const maxRoots = 100_000

var (
	// keepTag is imgpkg's, with or without the name of the repository that the image came from.
	keepTag = regexp.MustCompile(`sha256-([0-9a-f]{64})\.imgpkg$`)
	// attachedTag ties a signature, a document, the referrers or a bundle's locations to a digest.
	attachedTag = regexp.MustCompile(`^sha256-([0-9a-f]{64})(\.sig|\.att|\.sbom|\.image-locations\.imgpkg)?$`)
)

// keptDigest returns the digest that a tag of imgpkg's keeps, or "".
func keptDigest(tag string) string { return digestIn(tag, keepTag) }

// subjectOf returns the digest that a tag attaches something to, or "".
func subjectOf(tag string) string { return digestIn(tag, attachedTag) }

// isOwn reports whether somebody chose the tag, as opposed to a tool that made it from a digest.
func isOwn(tag string) bool { return keptDigest(tag)+subjectOf(tag) == "" }

func digestIn(tag string, form *regexp.Regexp) string {
	if m := form.FindStringSubmatch(tag); m != nil {
		return "sha256:" + m[1]
	}
	return ""
}

type repository struct {
	*registry.Repository
	// path is its name without the host.
	path string
	// tags is nil if err says why they could not be listed.
	tags map[string]bool
	err  error
	// roots are the tagged ones first, by their tags.
	roots []*root
	// tagged finds a root by any of its own tags.
	tagged map[string]*root

	mu     sync.Mutex
	pieces map[string]*piece
}

// list finds the repositories, and what their own tags name.
func (s *stock) list(ctx context.Context) error {
	s.Progress("listing repositories")
	paths, err := s.paths(ctx)
	if err != nil {
		return fmt.Errorf("listing %s: %w", s.Registry, err)
	}
	_, folder, _ := strings.Cut(s.Registry+"/", "/")
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if !strings.HasPrefix(path+"/", folder) {
			continue
		}
		name, err := registry.ParseRepository(s.host + "/" + path)
		if err != nil {
			return fmt.Errorf("%s lists a repository that cannot exist: %.200q", s.host, path)
		}
		s.repositories = append(s.repositories, &repository{Repository: (*registry.Client)(s.client).Pull(name), path: path, pieces: map[string]*piece{}})
	}
	source.Each(ctx, s.repositories, func(repo *repository) { repo.listTags(ctx) })
	tagged := s.roots()
	if len(tagged) > maxRoots {
		return problem.WithNext(problem.Input("%s has more tags than the limit of 100,000", s.Registry), "name a path inside it")
	}
	s.each(ctx, "reading tags", tagged, func(r *root) {
		if r.raw, r.err = r.repo.Manifest(ctx, r.Tags[0]); r.err == nil {
			r.Digest = oci.Digest(r.raw)
		}
	})
	for _, repo := range s.repositories {
		repo.joinTags()
	}
	return ctx.Err()
}

func (s *stock) paths(ctx context.Context) ([]string, error) {
	wire := (*registry.Client)(s.client)
	greeting, err := wire.Greet(ctx, s.host)
	switch s.isHarbor = err == nil && greeting.IsHarbor(); {
	case err != nil:
		return nil, problem.WithNext(err, registry.Advice(err))
	case s.isHarbor && !strings.Contains(s.Registry, "/"):
		return nil, problem.Input("this is a Harbor, so name the project too, as in %s/vks", s.host)
	case s.isHarbor:
		return harbor.Repositories(ctx, s.client, s.Registry)
	}
	paths, err := wire.Repositories(ctx, s.Registry)
	if registry.IsAbsent(err) {
		return nil, problem.WithNext(err, "have the registry, or the proxy before it, serve /v2/_catalog")
	}
	return paths, problem.WithNext(err, registry.Advice(err))
}

func (repo *repository) listTags(ctx context.Context) {
	tags, err := repo.Tags(ctx)
	// A repository that has only ever had blobs, or manifests without tags, is listed and has no tag list.
	if err != nil && !registry.IsAbsent(err) {
		repo.err = err
		return
	}
	repo.tags = tags
	for _, tag := range slices.Sorted(maps.Keys(tags)) {
		switch {
		case !registry.IsTag(tag):
			repo.err = fmt.Errorf("it lists a tag that cannot exist: %.200q", tag)
		case isOwn(tag):
			repo.roots = append(repo.roots, repo.newRoot("", tag))
		}
	}
}

// joinTags makes one root of the tags that name one digest.
func (repo *repository) joinTags() {
	first := map[string]*root{}
	repo.roots = slices.DeleteFunc(repo.roots, func(r *root) bool {
		if known := first[r.Digest]; known != nil && r.Digest != "" {
			known.Tags = append(known.Tags, r.Tags...)
			return true
		}
		first[r.Digest] = r
		return false
	})
	repo.tagged = map[string]*root{}
	for _, r := range repo.roots {
		for _, tag := range r.Tags {
			repo.tagged[tag] = r
		}
	}
}

// named returns the digests that the repository's tags are made from.
func (repo *repository) named(digestOf func(tag string) string) (digests []string) {
	for tag := range repo.tags {
		digests = append(digests, digestOf(tag))
	}
	return digests
}

// addUnreached adds a root for each of digests that no root leads to yet.
func (repo *repository) addUnreached(digests []string) (added []*root) {
	reached := map[string]bool{}
	for _, r := range repo.roots {
		reached[r.Digest] = true
		maps.Copy(reached, r.manifests)
	}
	for _, digest := range union(digests, nil) {
		if _, isReached := reached[digest]; oci.IsDigest(digest) && !isReached {
			added = append(added, repo.newRoot(digest))
		}
	}
	repo.roots = append(repo.roots, added...)
	return added
}

// dropNested removes the untagged roots that have turned out to be a part of another, or not to be there.
func (repo *repository) dropNested() {
	holders := map[string]int{}
	for _, r := range repo.roots {
		for digest := range r.manifests {
			holders[digest]++
		}
	}
	repo.roots = slices.DeleteFunc(repo.roots, func(r *root) bool {
		return len(r.Tags) == 0 && holders[r.Digest] > 1 || r.isGuess && registry.IsAbsent(r.err)
	})
}

func (repo *repository) findings() []report.Finding {
	if repo.err == nil {
		return nil
	}
	return []report.Finding{{
		Check: checkComplete, Status: report.Unknown, Object: repo.Name(), Message: "The repository's tags could not be listed, so its releases are missing here.",
		Evidence: []string{repo.err.Error()}, Remedy: registry.Advice(repo.err),
	}}
}

func (s *stock) roots() (all []*root) {
	for _, repo := range s.repositories {
		all = append(all, repo.roots...)
	}
	return all
}
