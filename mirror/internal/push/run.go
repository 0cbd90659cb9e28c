package push

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/registry"
)

// Run writes what is missing. count is told of bytes that were sent, and that a mount saved.
func (p *Plan) Run(ctx context.Context, count func(sent, mounted int64)) error {
	if err := p.sendBlobs(ctx, count); err != nil {
		return err
	}
	split, _ := slices.BinarySearchFunc(p.slots, locationsStage, func(s *slot, stage int) int { return cmp.Compare(s.stage, stage) })
	if err := p.writeStages(ctx, p.slots[:split], count); err != nil {
		return err
	}
	if err := each(ctx, p.repo, p.source.Artifacts, p.listReferrers); err != nil {
		return err
	}
	return p.writeStages(ctx, p.slots[split:], count)
}

func (p *Plan) writeStages(ctx context.Context, slots []*slot, count func(sent, mounted int64)) error {
	for len(slots) > 0 {
		n := slices.IndexFunc(slots, func(s *slot) bool { return s.stage != slots[0].stage })
		if n < 0 {
			n = len(slots)
		}
		err := each(ctx, p.repo, slots[:n], func(ctx context.Context, s *slot) error {
			if s.satisfied {
				return nil
			}
			if err := p.repo.PutManifest(ctx, s.reference, s.artifact.Manifest.MediaType, s.artifact.Raw); err != nil {
				return fmt.Errorf("writing %s: %w", s.reference, err)
			}
			count(int64(len(s.artifact.Raw)), 0)
			return nil
		})
		if err != nil {
			return err
		}
		slots = slots[n:]
	}
	return nil
}

// listReferrers makes a subject's referrers findable: through the fallback tag, unless the API lists them all.
func (p *Plan) listReferrers(ctx context.Context, subject *graph.Artifact) error {
	var referrers []*graph.Artifact
	for _, attached := range subject.Attachments {
		if attached.Tag == "" {
			referrers = append(referrers, attached.Artifact)
		}
	}
	if len(referrers) == 0 {
		return nil
	}
	// The fallback tag does no harm beside an API that failed to answer.
	listed, _ := p.repo.Referrers(ctx, subject.Digest)
	if !slices.ContainsFunc(referrers, func(r *graph.Artifact) bool { return !slices.Contains(listed, r.Digest) }) {
		return nil
	}
	tag := oci.Tag(subject.Digest, oci.Referrers)
	raw, err := p.repo.Lookup(ctx, tag)
	if err != nil && (!p.wasEmpty || !registry.IsEvasive(err)) {
		return fmt.Errorf("reading %s: %w", tag, err)
	}
	index, err := oci.Parse(raw)
	if err != nil || index.Config != nil {
		index = &oci.Manifest{SchemaVersion: 2, MediaType: string(types.OCIImageIndex)}
	}
	before := len(index.Manifests)
	for _, r := range referrers {
		if !slices.ContainsFunc(index.Manifests, func(d oci.Descriptor) bool { return d.Digest == r.Digest }) {
			d := oci.Describe(types.MediaType(r.Manifest.MediaType), r.Raw)
			if d.ArtifactType, d.Annotations = r.Manifest.ArtifactType, r.Manifest.Annotations; d.ArtifactType == "" && r.Config != nil {
				d.ArtifactType = r.Config.MediaType
			}
			index.Manifests = append(index.Manifests, d)
		}
	}
	if len(index.Manifests) == before {
		return nil
	}
	if err := p.repo.PutManifest(ctx, tag, index.MediaType, index.Encode()); err != nil {
		return fmt.Errorf("writing %s: %w", tag, err)
	}
	return nil
}

// IsConfirmed reports whether a finished push needs no more reading back: the survey found all in place,
// or the repository was empty and now serves the root and what is attached to it.
func (p *Plan) IsConfirmed(ctx context.Context) bool {
	if p.SignaturesOnly || slices.ContainsFunc(p.slots, func(s *slot) bool { return s.doubtful }) {
		return false
	}
	if toSend, _ := p.Bytes(); toSend == 0 || !p.wasEmpty {
		return toSend == 0
	}
	for _, s := range p.slots {
		// The locations image is never signed, so it is the first that a pull policy withholds.
		if s.stage >= rootStage && (s.role != locations || slices.Contains(p.source.Roots, s.bundle)) {
			if raw, _ := p.repo.Manifest(ctx, s.reference); !bytes.Equal(raw, s.artifact.Raw) {
				return false
			}
		}
	}
	return true
}
