package inventory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/vks-airlock/vks-airlock/internal/carvel"
	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/source"
)

// piece is one manifest in one repository, with what it leads to. It is the unit that a registry deletes.
type piece struct {
	// isHeld is set if the manifest was read.
	isHeld bool
	// sizes has the manifest and its blobs, by digest.
	sizes map[string]int64
	// children and attached are digests, and images the references of a bundle's list.
	children, attached, images []string
	// accessories are those of attached that Harbor deletes along with it, whatever tags they have.
	accessories []string
	// fault says why it may lead to more, and unsettled why more may be attached.
	fault, unsettled error
	// tags is known only once the repository is traced.
	tags []string
}

func newPiece(raw []byte, m *oci.Manifest) *piece {
	p := &piece{isHeld: true, sizes: map[string]int64{oci.Digest(raw): int64(len(raw))}}
	if m.Config != nil {
		p.sizes[m.Config.Digest] = m.Config.Size
	}
	for _, layer := range m.Layers {
		if !oci.IsForeign(layer.MediaType) {
			p.sizes[layer.Digest] = layer.Size
		}
	}
	for _, child := range m.Manifests {
		p.children = append(p.children, child.Digest)
	}
	return p
}

func pieceOf(a *graph.Artifact) *piece {
	if a.Manifest == nil {
		return &piece{fault: a.Err}
	}
	p := newPiece(a.Raw, a.Manifest)
	// Only a root or a listed image can be a bundle, so only there does a blob hide anything.
	if a.Listed {
		p.fault = a.Fault()
	}
	for _, image := range a.Images {
		p.images = append(p.images, image.Reference)
	}
	for _, attachment := range a.Attachments {
		p.attached = append(p.attached, attachment.Artifact.Digest)
	}
	for _, question := range a.Unsettled {
		if !registry.IsAbsent(question.Err) && !errors.Is(question.Err, registry.ErrReferrersBarred) {
			p.unsettled = question.Err
		}
	}
	return p
}

// note adds what one walk saw of a digest to what others did, and loses neither an edge nor a fault.
func (repo *repository) note(digest string, seen *piece) {
	repo.mu.Lock()
	defer repo.mu.Unlock()
	if before := repo.pieces[digest]; before != nil {
		if !seen.isHeld {
			seen, before = before, seen
		}
		seen.images, seen.attached = union(seen.images, before.images), union(seen.attached, before.attached)
		if seen.fault == nil {
			seen.fault = before.fault
		}
		if seen.unsettled == nil {
			seen.unsettled = before.unsettled
		}
	}
	repo.pieces[digest] = seen
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (repo *repository) has(digest string) bool {
	return repo.pieces[digest] != nil && repo.pieces[digest].isHeld
}

// fetch reads a tag or a digest, and notes the manifest and its children where they are new. It returns "" for what is absent.
func (repo *repository) fetch(ctx context.Context, reference string) (digest string, err error) {
	raw, err := repo.Manifest(ctx, reference)
	if registry.IsAbsent(err) {
		return "", nil
	}
	var m *oci.Manifest
	if err == nil {
		m, err = oci.Parse(raw)
	}
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", reference, err)
	}
	digest = oci.Digest(raw)
	repo.mu.Lock()
	isNew := repo.pieces[digest] == nil
	repo.mu.Unlock()
	if isNew {
		repo.note(digest, newPiece(raw, m))
		for _, child := range m.Manifests {
			_, failure := repo.fetch(ctx, child.Digest)
			err = errors.Join(err, failure)
		}
	}
	return digest, err
}

// fetchAll returns the digest of each reference that exists.
func (repo *repository) fetchAll(ctx context.Context, references []string) (digests map[string]string, err error) {
	digests = map[string]string{}
	source.Each(ctx, references, func(reference string) {
		digest, failure := repo.fetch(ctx, reference)
		repo.mu.Lock()
		defer repo.mu.Unlock()
		if digest != "" {
			digests[reference] = digest
		}
		if err == nil {
			err = failure
		}
	})
	return digests, err
}

// trace reads every tag that a tool has made. A deletion takes all of a digest's tags along, and two subjects can
// have the very same locations image or SBOM, so a tag's name does not tell what hangs on it.
// It returns the digests that such a tag holds for no reason that can be seen, which count as the site's own.
func (repo *repository) trace(ctx context.Context) (unexplained []string, err error) {
	digests, err := repo.fetchAll(ctx, slices.DeleteFunc(slices.Collect(maps.Keys(repo.tags)), isOwn))
	for tag, r := range repo.tagged {
		digests[tag] = r.Digest
	}
	for _, tag := range slices.Sorted(maps.Keys(digests)) {
		digest, subject, kept := digests[tag], subjectOf(tag), keptDigest(tag)
		if p := repo.pieces[digest]; p != nil {
			p.tags = union(p.tags, []string{tag})
		}
		if subject == digest || kept != "" && kept != digest {
			unexplained = append(unexplained, digest)
		} else if p := repo.pieces[subject]; p != nil {
			p.attached = union(p.attached, []string{digest})
		}
	}
	return unexplained, err
}

// traceAccessories asks Harbor what it has linked to each digest. That includes the signatures that were replaced.
func (repo *repository) traceAccessories(ctx context.Context, digests []string) error {
	var errs []error
	linked := map[string][]string{}
	source.Each(ctx, digests, func(digest string) {
		accessories, err := repo.Referrers(ctx, digest)
		repo.mu.Lock()
		defer repo.mu.Unlock()
		if linked[digest] = accessories; err != nil && errs == nil {
			errs = append(errs, err)
		}
	})
	var unseen []string
	for digest, accessories := range linked {
		p := repo.pieces[digest]
		p.accessories, p.attached = accessories, union(p.attached, accessories)
		unseen = append(unseen, slices.DeleteFunc(slices.Clone(accessories), repo.has)...)
	}
	_, err := repo.fetchAll(ctx, unseen)
	return errors.Join(append(errs, err)...)
}

// leadsTo returns the digests that a piece needs or has attached, in its own repository.
func (p *piece) leadsTo() []string {
	digests := slices.Concat(p.children, p.attached)
	for _, reference := range p.images {
		digests = append(digests, carvel.DigestOf(reference))
	}
	return digests
}

// below returns the digests, and all that they lead to in this repository, each before what it leads to.
func (repo *repository) below(digests ...string) (ordered []string) {
	seen := map[string]bool{}
	var visit func(digest string)
	visit = func(digest string) {
		if p := repo.pieces[digest]; p != nil && !seen[digest] {
			seen[digest] = true
			for _, next := range p.leadsTo() {
				visit(next)
			}
			ordered = append(ordered, digest)
		}
	}
	for _, digest := range digests {
		visit(digest)
	}
	slices.Reverse(ordered)
	return ordered
}
