package graph

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/vks-airlock/vks-airlock/internal/archive"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/registry"
)

// archived is an archive as a place. It takes only bytes from the index, and checks them against their digests.
type archived struct {
	file      *archive.Archive
	manifests map[string]element
	configs   map[string]string
	tags      map[string][]string
	referrers map[string][]string
	roots     []element

	omitted    map[string]bool
	since      *Graph
	sinceBlobs map[string]*Blob
}

// element is what the index says of one manifest.
type element struct {
	digest, raw, repository, tag, origin string
	labelled                             bool
}

func newArchived(file *archive.Archive, since *Graph) (*archived, error) {
	a := &archived{
		file: file, manifests: map[string]element{}, configs: map[string]string{}, tags: map[string][]string{},
		referrers: map[string][]string{}, omitted: map[string]bool{}, since: since, sinceBlobs: since.HeldBlobs(),
	}
	for _, digest := range file.Notes.Omitted {
		a.omitted[digest] = true
	}
	var top []element
	for _, e := range file.Elements {
		var added element
		var err error
		if e.Image != nil {
			added, err = a.addImage(e.Image)
		} else {
			added, err = a.addIndex(e.ImageIndex)
		}
		if err != nil {
			return nil, err
		}
		top = append(top, added)
	}
	file.Elements = nil
	return a, a.sortOut(top)
}

// HeldBlobs returns the blobs that g claims to have, by digest. A nil graph has none.
func (g *Graph) HeldBlobs() map[string]*Blob {
	held := map[string]*Blob{}
	if g == nil {
		return held
	}
	for _, artifact := range g.Artifacts {
		for _, blob := range artifact.Blobs() {
			if blob.IsHeld() && blob.Err == nil {
				held[blob.Digest] = blob
			}
		}
	}
	return held
}

func (a *archived) addImage(image *archive.Image) (element, error) {
	if known, ok := a.configs[image.Config.Digest]; !ok || known == "" {
		a.configs[image.Config.Digest] = image.Config.Raw
	} else if known != image.Config.Raw && oci.Digest([]byte(known)) == image.Config.Digest {
		// imgpkg would push this copy too, so the wrong one is the one to report.
		a.configs[image.Config.Digest] = image.Config.Raw
	}
	_, labelled := image.Labels[archive.RootLabel]
	return a.add(element{digest: image.Manifest.Digest, raw: image.Manifest.Raw, tag: image.Tag, origin: image.OrigRef, labelled: labelled}, image.Refs)
}

func (a *archived) addIndex(index *archive.Index) (element, error) {
	for i := range index.Images {
		if _, err := a.addImage(&index.Images[i]); err != nil {
			return element{}, err
		}
	}
	for i := range index.Indexes {
		if _, err := a.addIndex(&index.Indexes[i]); err != nil {
			return element{}, err
		}
	}
	return a.add(element{digest: index.Digest, raw: index.Raw, tag: index.Tag, origin: index.OrigRef}, index.Refs)
}

func (a *archived) add(e element, refs []string) (element, error) {
	switch {
	case !oci.IsDigest(e.digest):
		return e, fmt.Errorf("its index names %q, which is not a SHA-256 digest", e.digest)
	case len(refs) == 0:
		return e, fmt.Errorf("its index does not say where %s comes from", e.digest)
	case e.tag != "" && !registry.IsTag(e.tag):
		return e, fmt.Errorf("its index names %q, which is not a tag", e.tag)
	}
	ref, err := registry.ParseReference(refs[0])
	if err != nil {
		return e, err
	}
	e.repository = ref.Repository.Name()
	if known, ok := a.manifests[e.digest]; !ok || known.raw != e.raw && oci.Digest([]byte(known.raw)) == e.digest {
		a.manifests[e.digest] = e
	}
	return e, nil
}

// sortOut tells roots from attachments among the index's top-level elements.
func (a *archived) sortOut(top []element) error {
	var labelled []element
	for _, e := range top {
		subject := oci.SubjectOf(e.tag)
		if subject != "" {
			a.tags[e.tag] = append(a.tags[e.tag], e.digest)
		}
		if m, err := oci.Parse([]byte(e.raw)); err == nil && m.Subject != nil {
			subject = m.Subject.Digest
			a.referrers[subject] = append(a.referrers[subject], e.digest)
		}
		_, hasSubject := a.manifests[subject]
		switch {
		case e.labelled && !slices.ContainsFunc(labelled, func(l element) bool { return l.digest == e.digest }):
			labelled = append(labelled, e)
		case subject == "" || !hasSubject && !a.file.Notes.SignaturesOnly:
			a.roots = append(a.roots, e)
		}
	}
	if len(labelled) > 1 {
		return errors.New("it has several root bundles, and an archive can hold only one")
	}
	if len(labelled) == 1 {
		a.roots = labelled
	}
	if len(a.roots) == 0 {
		return errors.New("it has no root")
	}
	return nil
}

// subjects returns the digests that have something attached.
func (a *archived) subjects() []string {
	subjects := slices.Collect(maps.Keys(a.referrers))
	for tag := range a.tags {
		subjects = append(subjects, oci.SubjectOf(tag))
	}
	slices.Sort(subjects)
	// What the archive holds itself is reached through its own subject.
	return slices.DeleteFunc(subjects, func(digest string) bool { return a.manifests[digest].digest != "" })
}

func (a *archived) repository(digest string) string {
	if e, ok := a.manifests[digest]; ok {
		return e.repository
	}
	return a.roots[0].repository
}

func (a *archived) manifest(_ context.Context, digest string) ([]byte, error) {
	e, ok := a.manifests[digest]
	switch {
	case ok:
		raw := []byte(e.raw)
		if len(raw) > oci.MaxManifest {
			return nil, oci.ErrLargeManifest
		}
		return raw, oci.CheckDigest(oci.Digest(raw), digest)
	case !a.file.Notes.SignaturesOnly:
		return nil, errNotInArchive
	case a.since == nil:
		return nil, errOmitted
	}
	if held := a.since.Find(digest); held != nil && !held.Omitted {
		return held.Raw, held.Err
	}
	return nil, a.notInSince()
}

// notInSince proves nothing where a part of since could not be read.
func (a *archived) notInSince() error {
	for _, artifact := range a.since.Artifacts {
		if err := artifact.Fault(); err != nil && !IsFault(err) {
			return err
		}
	}
	return oci.Damaged("the archive leaves it out, and %s does not hold it", a.since.Name)
}

func (a *archived) blob(d oci.Descriptor) *Blob {
	blob := &Blob{Descriptor: d, entry: a.file.Blob(d.Digest)}
	config, isConfig := a.configs[d.Digest]
	size := d.Size
	switch {
	case blob.entry != nil:
		size = blob.entry.Size()
	case isConfig:
		size = int64(len(config))
		if blob.Err = oci.CheckDigest(oci.Digest([]byte(config)), d.Digest); blob.Err == nil {
			blob.Data = append([]byte{}, config...)
		}
	case oci.IsForeign(d.MediaType):
	case !a.omitted[d.Digest] && !a.file.Notes.SignaturesOnly:
		blob.Err = errNotInArchive
	case a.since == nil:
		blob.Omitted = true
	case a.sinceBlobs[d.Digest] == nil:
		blob.Err = a.notInSince()
	default:
		*blob = *a.sinceBlobs[d.Digest]
		size, blob.Descriptor = blob.Size, d
	}
	if blob.Err == nil && size != d.Size {
		return &Blob{Descriptor: d, Err: oci.Damaged("it has %d bytes, where its manifest gives %d", size, d.Size)}
	}
	return blob
}

func (a *archived) attachments(ctx context.Context, n *node) listing {
	found := listing{referrers: slices.Clone(a.referrers[n.Digest])}
	for _, suffix := range attachmentSuffixes {
		tag := oci.Tag(n.Digest, suffix)
		for _, digest := range a.tags[tag] {
			if raw, err := a.manifest(ctx, digest); err != nil {
				found.unsettled = append(found.unsettled, Unsettled{tag, err})
			} else {
				found.tagged = append(found.tagged, taggedManifest{tag, raw})
			}
		}
	}
	return found
}
