package inventory

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/estate"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/report"
)

// hit is a use that may be of this registry: of one digest, in one repository or (nil) in any.
type hit struct {
	use     *estate.Use
	repo    *repository
	digest  string
	assumed bool
	holders []*root
}

// doubt is a reference that may be of this registry, and that leads to no digest.
type doubt struct {
	use *estate.Use
	// repo is what it may mean, or nil if it cannot be understood. root is set if it can mean only that one.
	repo *repository
	root *root
	// tag is set if it is the one that repo lacks.
	tag string
}

// locate turns references into digests. A digest counts under any host's name. A tag counts under this registry's
// name, and is assumed to under another private one with the same path, since a cluster may know it by an alias.
func (s *stock) locate(usage *estate.Usage) (hits []hit, doubts []doubt) {
	if usage == nil {
		return nil, nil
	}
	for i := range usage.Uses {
		use := &usage.Uses[i]
		repositories, tag, assumed := s.repositoriesOf(use)
		if use.Digest != "" {
			h := hit{use: use, digest: use.Digest}
			if len(repositories) == 1 {
				h.repo = repositories[0]
			}
			hits = append(hits, h)
			continue
		}
		if len(repositories) == 0 {
			doubts = append(doubts, s.lookalikes(use)...)
		}
		for _, repo := range repositories {
			switch r := repo.tagged[tag]; {
			case use.Reach != estate.OneArtifact:
				for _, r := range repo.roots {
					hits = append(hits, hit{use: use, repo: repo, digest: r.Digest, assumed: assumed})
				}
			case r != nil && r.Digest != "":
				hits = append(hits, hit{use: use, repo: repo, digest: r.Digest, assumed: assumed})
			case !isOwn(tag):
				hits = append(hits, hit{use: use, repo: repo, digest: cmp.Or(keptDigest(tag), subjectOf(tag)), assumed: assumed})
			default:
				doubts = append(doubts, doubt{use: use, repo: repo, tag: tag})
			}
		}
	}
	return slices.DeleteFunc(hits, func(h hit) bool { return h.digest == "" }), doubts
}

// lookalikes is for a reference without a digest whose path this registry lacks. A proxy or the depot may serve the
// registry under another path as well as another name, which leaves only the path's last part and the tag to go by.
func (s *stock) lookalikes(use *estate.Use) (doubts []doubt) {
	name := use.Outside[0]
	ref, err := registry.ParseReference(name)
	if err != nil {
		if strings.Contains(strings.ToLower(name), strings.ToLower(s.Registry)+"/") {
			return []doubt{{use: use}}
		}
		return nil
	}
	// The map has said where it is, or its host has.
	if name != use.Reference || catalog.IsPublic(name) || registry.SameHost(ref.Repository.RegistryStr(), s.host) {
		return nil
	}
	last := "/" + path.Base(ref.Repository.RepositoryStr())
	for _, repo := range s.repositories {
		endsAlike, r := strings.HasSuffix("/"+repo.path, last), repo.tagged[cmp.Or(ref.Tag, "latest")]
		switch {
		case use.Reach == estate.OneArtifact && endsAlike && r != nil:
			doubts = append(doubts, doubt{use: use, repo: repo, root: r})
		case use.Reach == estate.AnyTag && endsAlike, use.Reach == estate.AllBeneath && strings.Contains("/"+repo.path, last+"/"):
			doubts = append(doubts, doubt{use: use, repo: repo})
		}
	}
	return doubts
}

// repositoriesOf returns those that a use names, by the first of its names that leads to any.
func (s *stock) repositoriesOf(use *estate.Use) (found []*repository, tag string, assumed bool) {
	for _, name := range use.Outside {
		if use.Reach == estate.AllBeneath && !strings.Contains(name, "/") && registry.SameHost(name, s.host) {
			return s.repositories, "", false
		}
		ref, err := registry.ParseReference(name)
		if err != nil {
			continue // It is a short name of Docker Hub's, or no reference at all.
		}
		isOurs := registry.SameHost(ref.Repository.RegistryStr(), s.host)
		if !isOurs && catalog.IsPublic(name) {
			continue
		}
		for _, path := range s.pathsOf(use, ref.Repository.RepositoryStr()) {
			if found = s.at(path, use.Reach == estate.AllBeneath); len(found) > 0 {
				return found, cmp.Or(ref.Tag, "latest"), !isOurs
			}
		}
	}
	return nil, "", false
}

// pathsOf adds where the depot keeps what a Supervisor names with a prefix.
func (s *stock) pathsOf(use *estate.Use, path string) []string {
	if inDepot, ok := s.Catalog.DepotPath(use.Reference); ok && catalog.IsDepot(use.Reference) {
		repository, _, _ := strings.Cut(strings.ReplaceAll(inDepot, "@", ":"), ":")
		return []string{path, repository}
	}
	return []string{path}
}

// at returns the repository with this path, or those beneath it.
func (s *stock) at(path string, beneath bool) []*repository {
	if beneath {
		path += "/"
	}
	first, _ := slices.BinarySearchFunc(s.repositories, path, func(repo *repository, path string) int { return cmp.Compare(repo.path, path) })
	end := first
	for end < len(s.repositories) && (s.repositories[end].path == path || beneath && strings.HasPrefix(s.repositories[end].path, path)) {
		end++
	}
	return s.repositories[first:end]
}

// serviceRoots returns the digests that the Supervisor itself verifies.
func serviceRoots(hits []hit) map[string]bool {
	digests := map[string]bool{}
	for _, h := range hits {
		if h.use.IsService {
			digests[h.digest] = true
		}
	}
	return digests
}

// attribute gives each use to the roots that hold its digest: in the repository that it names, if any does there.
func (s *stock) attribute() {
	holders := map[string][]*root{}
	isAllRead := !slices.ContainsFunc(s.repositories, func(repo *repository) bool { return repo.err != nil })
	for _, r := range s.roots() {
		r.InUse, r.UsedBy = unknown, nil
		// A tag that could not be read may name any root.
		isAllRead = isAllRead && (r.Digest != "" || r.Whole == no)
		for digest := range r.manifests {
			holders[digest] = append(holders[digest], r)
		}
	}
	for i := range s.hits {
		h := &s.hits[i]
		h.holders = slices.DeleteFunc(slices.Clone(holders[h.digest]), func(r *root) bool { return r.repo != h.repo || !h.repo.has(h.digest) })
		if len(h.holders) == 0 {
			h.holders = holders[h.digest]
		}
		for _, r := range h.holders {
			// Two copies of one release are not each other's excuse, and nor is a release that has lost the image.
			shared := r.Digest != h.digest && slices.ContainsFunc(h.holders, func(other *root) bool { return other.Digest != r.Digest && other.manifests[h.digest] })
			r.UsedBy = append(r.UsedBy, report.Use{Cluster: h.use.Cluster, Object: h.use.Object, Reference: cmp.Or(h.use.Reference, h.digest), Shared: shared, Assumed: h.assumed})
		}
	}
	for _, r := range s.roots() {
		isMeant := slices.ContainsFunc(s.doubts, func(d doubt) bool { return d.mayMean(r.repo, r.Digest) })
		r.concludeUse(s.usage != nil && len(s.usage.Gaps) == 0 && isAllRead && !isMeant)
	}
}

func (d doubt) mayMean(repo *repository, digest string) bool {
	return d.repo == nil || d.repo == repo && (d.root == nil || d.root.Digest == digest)
}

// mayPullFrom reports whether repo is where the use gets its digest, as far as can be told.
func (h *hit) mayPullFrom(repo *repository) bool {
	return h.repo == nil || h.repo == repo || !h.repo.has(h.digest)
}

// concludeUse says "no" only if every server was read, and all that the root holds is known.
func (r *root) concludeUse(isAllRead bool) {
	var own, shared []report.Use
	for _, use := range slices.Compact(r.UsedBy) {
		if use.Shared {
			shared = append(shared, use)
		} else {
			own = append(own, use)
		}
	}
	switch r.UsedBy = append(own, shared...); {
	case len(own) > 0:
		r.InUse = yes
	case !isAllRead || !r.isKnown:
	case len(shared) > 0:
		r.InUse = "shared"
	default:
		r.InUse = no
	}
}

func usageFindings(usage *estate.Usage) (findings []report.Finding) {
	if usage == nil {
		return nil
	}
	for _, gap := range usage.Gaps {
		f := report.Finding{
			Check: checkUsage, Status: report.Unknown, Object: strings.TrimSuffix(cmp.Or(gap.Cluster, "Supervisor")+"/"+gap.Resource, "/"), Cluster: gap.Cluster,
			Message:  "This could not be read, so any release may be in use there.",
			Evidence: []string{gap.Detail}, Remedy: "Check the connection and the login, and run this again.",
		}
		if gap.Refused {
			f.Remedy = "Grant list on " + gap.Resource + " in all namespaces, as deploy/inventory-rbac.yaml does."
		} else if gap.Cluster != "" && gap.Resource == "" {
			f.Remedy = "Check that the cluster answers, or reach it with --workload-context " + gap.Cluster + "=CONTEXT."
		}
		findings = append(findings, f)
	}
	if len(findings) == 0 {
		return []report.Finding{{Check: checkUsage, Status: report.Pass, Object: "Supervisor", Message: "The Supervisor and every cluster were read in full."}}
	}
	return findings
}

// doubtFindings returns one finding for each reference.
func doubtFindings(doubts []doubt, status report.Status) (findings []report.Finding) {
	seen := map[string]bool{}
	for _, d := range doubts {
		if seen[d.use.Reference] {
			continue
		}
		seen[d.use.Reference] = true
		meant := "any release"
		if d.root != nil {
			meant = d.root.Name()
		} else if d.repo != nil {
			meant = "any release in " + d.repo.Name()
		}
		findings = append(findings, report.Finding{
			Check: checkUsage, Status: status, Object: d.use.Reference, Cluster: d.use.Cluster,
			Message:  "This reference may be of this registry and could not be resolved, so it may mean " + meant + ".",
			Evidence: []string{d.use.Object + " in " + cmp.Or(d.use.Cluster, "the Supervisor") + " names it."},
			Remedy:   "Say where its host or path leads with --registry-map FROM=TO, or mend the object.",
		})
	}
	return findings
}
