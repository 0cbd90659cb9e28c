package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/internal/carvel"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/report"
)

// judgeTags warns of images that are there today, and that the next garbage collection deletes.
// A publisher's own registry need have no such tags, so outside Harbor only a copy is held to them.
func (j *judge) judgeTags(ctx context.Context) {
	repo := j.graph.Repository
	if repo == nil || j.BeforeCopy || j.graph.Root().Manifest == nil {
		return
	}
	digests := j.graph.KeptByTag()
	tags, _ := repo.Tags(ctx) // Without a list, a copy is known only by being in Harbor.
	isCopy := repo.IsHarbor(ctx) || tags[oci.Tag(j.graph.Root().Digest, oci.Locations)] ||
		slices.ContainsFunc(digests, func(digest string) bool { return tags[oci.Tag(digest, oci.Keep)] })
	if !isCopy {
		return
	}
	if !strings.Contains(j.graph.Reference, "@") {
		digests = slices.DeleteFunc(digests, func(digest string) bool { return digest == j.graph.Root().Digest })
	}
	untagged := carvel.Untagged(ctx, repo, digests)
	if len(untagged) == 0 {
		return
	}
	f := report.Finding{
		Check: checkComplete, Status: report.Warn, Remedy: j.repair(),
		Message: fmt.Sprintf(`No tag names %s of the bundle, so garbage collection with "delete untagged artifacts" would break it.`, counted(len(untagged), "image")),
	}
	for _, digest := range untagged[:min(len(untagged), 10)] {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s lacks the tag %s", j.graph.Find(digest).Name(), oci.Tag(digest, oci.Keep)))
	}
	j.add(f)
}
