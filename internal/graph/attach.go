package graph

import (
	"context"
	"slices"

	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/registry"
)

var attachmentSuffixes = []string{oci.Signature, oci.Attestation, oci.SBOM}

// listing is what one place says is attached to a subject.
type listing struct {
	tagged    []taggedManifest
	referrers []string
	unsettled []Unsettled
}

type taggedManifest struct {
	tag string
	raw []byte
}

type foundAttachment struct {
	tag, digest string
	at          place
}

func (w *walker) attach(ctx context.Context, subjects []*node) error {
	found := make([][]foundAttachment, len(subjects))
	err := w.each(ctx, subjects, func(ctx context.Context, i int) error {
		n := subjects[i]
		if n.Err != nil {
			return nil //nolint:nilerr // It is reported as missing, and has nowhere to ask.
		}
		places := []place{n.home}
		if n.atOrigin {
			// One image can be listed under several repositories, and be signed in any of them.
			places = append(places, slices.DeleteFunc(w.originsOf(n), func(at place) bool { return at == n.home })...)
		}
		for _, at := range places {
			found[i] = append(found[i], w.findAttachments(ctx, n, at)...)
		}
		for _, question := range n.Unsettled {
			if err := fatal(ctx, question.Err); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	for i, n := range subjects {
		for _, f := range found[i] {
			isNew := w.byID[f.digest] == nil
			attached := w.want(f.digest, n, f.at)
			if isNew {
				attached.Attached, attached.isSignature = true, f.tag == oci.Tag(n.Digest, oci.Signature)
			}
			if attachment := (Attachment{f.tag, attached.Artifact}); !slices.Contains(n.Attachments, attachment) {
				n.Attachments = append(n.Attachments, attachment)
			}
		}
	}
	return nil
}

func (w *walker) findAttachments(ctx context.Context, n *node, at place) []foundAttachment {
	listed := at.attachments(ctx, n)
	n.Unsettled = append(n.Unsettled, listed.unsettled...)
	var found []foundAttachment
	for _, t := range listed.tagged {
		found = append(found, foundAttachment{t.tag, w.remember(t.raw), at})
	}
	slices.Sort(listed.referrers)
	for _, digest := range slices.Compact(listed.referrers) {
		raw, err := w.manifest(ctx, at, digest)
		if registry.IsAbsent(err) {
			n.Dangling = append(n.Dangling, digest)
			continue
		}
		var m *oci.Manifest
		if err == nil {
			m, err = oci.Parse(raw)
		}
		switch {
		case err != nil:
			n.Unsettled = append(n.Unsettled, Unsettled{Err: err})
		// Harbor also lists .sig manifests, replaced ones too, which have no subject.
		case m.Subject != nil && m.Subject.Digest == n.Digest:
			found = append(found, foundAttachment{"", w.remember(raw), at})
		}
	}
	return found
}

// mergeAttachments joins what two repositories hold under the same tag, since a copy has only one such tag.
func (w *walker) mergeAttachments() {
	replaced := map[*Artifact]bool{}
	for _, n := range w.nodes {
		for i := len(n.Attachments) - 1; i > 0; i-- {
			second := n.Attachments[i]
			j := slices.IndexFunc(n.Attachments[:i], func(a Attachment) bool { return a.Tag == second.Tag })
			if second.Tag == "" || j < 0 || n.Attachments[j].Artifact.Config == nil || second.Artifact.Config == nil {
				continue
			}
			first := n.Attachments[j].Artifact
			merged := Merge(first, second.Artifact)
			replaced[first], replaced[second.Artifact] = true, true
			n.Attachments[j].Artifact = merged
			n.Attachments = slices.Delete(n.Attachments, i, i+1)
			w.graph.Artifacts, w.graph.byDigest[merged.Digest] = append(w.graph.Artifacts, merged), merged
		}
	}
	w.graph.Artifacts = slices.DeleteFunc(w.graph.Artifacts, func(a *Artifact) bool { return replaced[a] && a.Attached })
}

// Merge returns a signature image with the layers of both. A blob that both have is read from second.
func Merge(first, second *Artifact) *Artifact {
	m, config := oci.Merge(first.Manifest, second.Manifest)
	held := slices.Concat(second.Layers, first.Layers)
	var layers []*Blob
	for _, d := range m.Layers {
		layer := *held[slices.IndexFunc(held, func(b *Blob) bool { return b.Digest == d.Digest })]
		layer.Descriptor = d
		layers = append(layers, &layer)
	}
	merged := Assemble(m, config, layers)
	merged.Attached, merged.NeededBy, merged.Repository = true, second.NeededBy, second.Repository
	return merged
}
