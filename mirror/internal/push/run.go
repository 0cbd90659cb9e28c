package push

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
)

// Run writes what is missing. count is told of bytes that were sent, and that a mount saved.
func (p *Plan) Run(ctx context.Context, count func(sent, mounted int64)) error {
	missing := slices.DeleteFunc(slices.Clone(p.blobs), func(b *plannedBlob) bool { return !b.missing })
	slices.SortStableFunc(missing, func(a, b *plannedBlob) int { return cmp.Compare(b.Size, a.Size) })
	earlier := p.Since.HeldBlobs()
	err := each(ctx, p.repo, missing, func(ctx context.Context, b *plannedBlob) error {
		if err := p.sendBlob(ctx, b, earlier[b.Digest], count); err != nil {
			return fmt.Errorf("sending the blob %s: %w", b.Digest, err)
		}
		return nil
	})
	if err != nil {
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

func (p *Plan) sendBlob(ctx context.Context, b *plannedBlob, earlier *graph.Blob, count func(sent, mounted int64)) error {
	// A mount would only link to the same lost file.
	for _, holder := range []*graph.Blob{b.Blob, earlier} {
		if !b.isRepair && b.Data == nil && holder != nil && holder.Repository != nil && p.repo.Mount(ctx, b.Digest, holder.Repository) {
			if p.repo.ProbeBlob(ctx, b.Descriptor) == nil {
				count(0, b.Size)
				return nil
			}
			b.isRepair = true
		}
	}
	var highest atomic.Int64
	err := p.repo.Upload(ctx, b.Descriptor, func() io.ReadCloser {
		return &countedReader{ReadCloser: b.Open(ctx), highest: &highest, count: count}
	})
	if answer, ok := errors.AsType[*registry.StatusError](err); ok && answer.Code == "DIGEST_INVALID" {
		return problem.WithNext(err, "the source's bytes do not match their digest: run vks-airlock verify --deep on the source")
	}
	if err != nil || !b.isRepair && !b.isVital && b.Size <= worthProbing {
		return err
	}
	// A registry answers 201 without replacing a file that it has, however wrong that is, and all its repositories share that file.
	if err = p.readBack(ctx, b, b.isRepair || b.Data != nil); graph.IsFault(err) {
		return problem.WithNext(fmt.Errorf("the registry accepted it, and serves no copy or a damaged copy: %w", err),
			"ask the registry's administrator to delete that blob's file from its storage, then run this again")
	}
	return err
}

// countedReader counts a blob's bytes once, however often its upload starts over.
type countedReader struct {
	io.ReadCloser
	read    int64
	highest *atomic.Int64
	count   func(sent, mounted int64)
}

func (r *countedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.read += int64(n)
	if before := r.highest.Load(); r.read > before && r.highest.CompareAndSwap(before, r.read) {
		r.count(r.read-before, 0)
	}
	return n, err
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
