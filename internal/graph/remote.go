package graph

import (
	"context"

	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/registry"
)

// remote is a repository as a place.
type remote struct {
	repo *registry.Repository
	// rootTag is known to exist here, so a tag list without it is incomplete.
	rootTag string
}

func (r *remote) repository(string) string { return r.repo.Name() }

func (r *remote) manifest(ctx context.Context, digest string) ([]byte, error) {
	return r.repo.Manifest(ctx, digest)
}

func (r *remote) blob(d oci.Descriptor) *Blob { return &Blob{Descriptor: d, Repository: r.repo} }

// attachments always asks for the .sig tag itself, since a caching proxy's tag list can lag.
// The rarer tags are asked for only where the list has them, or has been caught leaving something out.
func (r *remote) attachments(ctx context.Context, n *node) listing {
	var found listing
	tags, err := r.repo.Tags(ctx)
	listIsWhole := err == nil && (r.rootTag == "" || tags[r.rootTag])
	lookup := func(suffix string, always bool) []byte {
		tag := oci.Tag(n.Digest, suffix)
		if listIsWhole && !tags[tag] && !always {
			return nil
		}
		raw, err := r.repo.Manifest(ctx, tag)
		switch {
		case err == nil:
			listIsWhole = listIsWhole && tags[tag]
		case registry.IsAbsent(err):
		case !registry.IsEvasive(err) || !listIsWhole || tags[tag]:
			found.unsettled = append(found.unsettled, Unsettled{tag, err})
		}
		return raw
	}
	for _, suffix := range attachmentSuffixes {
		if raw := lookup(suffix, suffix == oci.Signature && !n.Attached); raw != nil {
			found.tagged = append(found.tagged, taggedManifest{oci.Tag(n.Digest, suffix), raw})
		}
	}
	if raw := lookup(oci.Referrers, false); raw != nil {
		// Whatever else is under that tag is not a list of referrers.
		if index, err := oci.Parse(raw); err == nil {
			for _, d := range index.Manifests {
				found.referrers = append(found.referrers, d.Digest)
			}
		}
	}
	if !n.isSignature {
		digests, err := r.repo.Referrers(ctx, n.Digest)
		if found.referrers = append(found.referrers, digests...); err != nil {
			found.unsettled = append(found.unsettled, Unsettled{Err: err})
		}
	}
	return found
}
