package verify

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/vks-airlock/vks-airlock/internal/archive"
	"github.com/vks-airlock/vks-airlock/internal/bytesize"
	"github.com/vks-airlock/vks-airlock/internal/carvel"
	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/safetext"
	"github.com/vks-airlock/vks-airlock/report"
)

// registryWorkers only has to keep the client's own limit busy.
const registryWorkers = 64

// neededBlob is one digest in one place, with the first artifact that needs it.
type neededBlob struct {
	*graph.Blob
	owner *graph.Artifact
	err   error
}

// judgeCompleteness gives bundle-complete. A successful imgpkg pull proves nothing here: it trusts
// a locations image without looking, and without one it leaves the public references in place.
func (j *judge) judgeCompleteness(ctx context.Context) error {
	omitted := j.judgeManifests()
	blobs := j.neededBlobs()
	hashed := j.readBlobs(ctx, blobs)
	locationErrs := j.readLocations(ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, b := range blobs {
		if b.Omitted {
			omitted++
		}
		if j.isLeftOnTheInternet(ctx, b) {
			j.add(report.Finding{
				Check: checkComplete, Status: report.Warn, Object: j.graph.Name + " " + b.Digest, Evidence: []string{"Part of the image " + b.owner.Name()},
				Message: "A non-distributable layer is not here, so a node will look for it on the internet.",
				Remedy:  "Mirror with --include-non-distributable-layers, on both sides of the gap.",
			})
		} else if b.err != nil {
			evidence := append([]string{fmt.Sprintf("Part of the %s %s", kindOf(b.owner), b.owner.Name())}, neededBy(b.owner)...)
			j.addUnread(checkComplete, j.graph.Name+" "+b.Digest, "A blob of "+bytesize.Format(b.Size), b.err, evidence...)
			if f := &j.Findings[len(j.Findings)-1]; oci.IsForeign(b.MediaType) && f.Status == report.Fail {
				f.Remedy += "\nThe layer is non-distributable, so add --include-non-distributable-layers."
			}
		}
	}
	for i, err := range locationErrs {
		if problem.IsInput(err) {
			return err
		}
		if a := j.graph.Artifacts[i]; err != nil {
			j.addUnread(checkComplete, j.graph.Name+" "+oci.Tag(a.Digest, oci.Locations), "A locations image", err, "For the bundle "+a.Name())
		}
	}
	j.concludeCompleteness(omitted, len(blobs), hashed)
	return nil
}

func (j *judge) judgeManifests() (omitted int) {
	for _, a := range j.graph.Artifacts {
		isRoot := slices.Contains(j.graph.Roots, a)
		switch {
		case a.Omitted:
			omitted++
		case a.Err != nil && a == j.graph.Root():
			j.addUnread(checkComplete, "", "The bundle", a.Err)
		case a.Err != nil:
			j.addUnread(checkComplete, j.graph.Name+" "+a.Digest, "An "+map[bool]string{false: "image", true: "attachment"}[a.Attached], a.Err,
				append([]string{"Known as " + a.Name()}, neededBy(a)...)...)
		case a.ImagesErr != nil:
			j.addUnread(checkComplete, j.graph.Name+" "+a.Digest, "A bundle's list of images", a.ImagesErr, neededBy(a)...)
		case isRoot && !a.IsBundle && !j.AllowImages && (a.Config == nil || a.Config.Err == nil):
			j.add(report.Finding{
				Check: checkComplete, Status: report.Fail, Message: "This is a plain image, where an imgpkg bundle is needed.",
				Evidence: []string{"Its config has no label " + carvel.BundleLabel}, Remedy: "Check the reference. To copy a plain image, name it with -i.",
			})
		}
	}
	return omitted
}

// isLeftOnTheInternet reports whether a non-distributable layer is absent, and may be so by design:
// not where this is compared with a source that has it.
func (j *judge) isLeftOnTheInternet(ctx context.Context, b *neededBlob) bool {
	if !oci.IsForeign(b.MediaType) || b.Omitted || b.IsHeld() && !registry.IsAbsent(b.err) || !b.IsHeld() && b.Err != nil {
		return false
	}
	there := graph.Of(j.Against).HeldBlobs()[b.Digest]
	return there == nil || there.Repository != nil && registry.IsAbsent(there.Repository.ProbeBlob(ctx, there.Descriptor))
}

// neededBlobs leaves non-distributable layers to a copy that is about to be made.
func (j *judge) neededBlobs() []*neededBlob {
	var blobs []*neededBlob
	type place struct {
		repository *registry.Repository
		digest     string
	}
	byPlace := map[place]*neededBlob{}
	for _, a := range j.graph.Artifacts {
		for _, blob := range a.Blobs() {
			at := place{blob.Repository, blob.Digest}
			switch known := byPlace[at]; {
			case oci.IsForeign(blob.MediaType) && j.BeforeCopy && (blob.Repository != nil || !blob.IsHeld()):
			// A layer that one image may do without can be vital to another.
			case known != nil && oci.IsForeign(known.MediaType) && !oci.IsForeign(blob.MediaType):
				*known = neededBlob{blob, a, blob.Err}
			case known == nil:
				here := *blob
				here.URLs = nil
				byPlace[at] = &neededBlob{&here, a, blob.Err}
				blobs = append(blobs, byPlace[at])
			case known.err == nil && blob.Err != nil:
				known.owner, known.err = a, blob.Err
			case known.err == nil && known.Size != blob.Size:
				known.err = oci.Damaged("one manifest gives it %d bytes, and another %d", known.Size, blob.Size)
			}
		}
	}
	return blobs
}

// readBlobs sets each blob's error, and reports whether all were hashed.
func (j *judge) readBlobs(ctx context.Context, blobs []*neededBlob) (allHashed bool) {
	var toHash, toProbe []*neededBlob
	var total int64
	for _, b := range blobs {
		switch {
		case b.err != nil || b.Omitted || b.Data != nil:
		case b.Repository == nil && j.graph.Archive.HasMatched(b.Digest):
		case b.Repository != nil && j.BeforeCopy && j.graph.Archive == nil:
		case b.Repository != nil && !j.Deep:
			toProbe = append(toProbe, b)
		default:
			toHash, total = append(toHash, b), total+b.Size
		}
	}
	slices.SortStableFunc(toHash, func(a, b *neededBlob) int { return cmp.Compare(b.Size, a.Size) })
	var local, remote errgroup.Group
	local.SetLimit(runtime.NumCPU())
	remote.SetLimit(registryWorkers)
	var done atomic.Int64
	for _, b := range toHash {
		group := &local
		if b.Repository != nil {
			group = &remote
		}
		group.Go(func() error {
			content := b.Open(ctx)
			defer content.Close()
			b.err = archive.CheckBlob(ctx, io.TeeReader(content, writerFunc(func(n int) {
				if j.Progress != nil {
					j.Progress(done.Add(int64(n)), total)
				}
			})), b.Digest)
			return nil
		})
	}
	for _, b := range toProbe {
		remote.Go(func() error {
			b.err = b.Repository.ProbeBlob(ctx, b.Descriptor)
			return nil
		})
	}
	_, _ = local.Wait(), remote.Wait() // Errors are kept on the blobs.
	return len(toProbe) == 0
}

type writerFunc func(n int)

func (f writerFunc) Write(p []byte) (int, error) {
	f(len(p))
	return len(p), nil
}

// readLocations returns an error for each artifact whose locations image is there and is not right.
func (j *judge) readLocations(ctx context.Context) []error {
	repo := j.graph.Repository
	if repo == nil {
		return nil
	}
	errs := make([]error, len(j.graph.Artifacts))
	var group errgroup.Group
	group.SetLimit(registryWorkers)
	for i, a := range j.graph.Artifacts {
		if !a.IsBundle || !imagesAreKnown(a) {
			continue
		}
		group.Go(func() error {
			var raw []byte
			if raw, errs[i] = repo.Lookup(ctx, oci.Tag(a.Digest, oci.Locations)); raw != nil {
				errs[i] = carvel.CheckLocations(ctx, repo, raw, a.Locations())
			}
			if registry.IsAbsent(errs[i]) {
				errs[i] = oci.Damaged("a part of it is missing: %v", errs[i])
			}
			return nil
		})
	}
	_ = group.Wait()
	return errs
}

// imagesAreKnown is false where a fault that is reported elsewhere hides what the locations should be.
func imagesAreKnown(a *graph.Artifact) bool {
	return a.ImagesErr == nil && a.Layers[0].Err == nil && !slices.ContainsFunc(a.Images, func(image graph.Image) bool {
		return image.Artifact.Err != nil || image.Artifact.Config != nil && image.Artifact.Config.Err != nil
	})
}

func (j *judge) concludeCompleteness(omitted, blobs int, hashed bool) {
	g := j.graph
	if g.Archive != nil && j.count(checkComplete) > 0 {
		for _, part := range g.Archive.DamagedParts() {
			j.add(report.Finding{
				Check: checkComplete, Status: report.Fail, Object: part,
				Message: "This part of the archive does not match its checksum.", Remedy: "Copy this part across again.",
			})
		}
	}
	f := report.Finding{Check: checkComplete, Status: report.Pass}
	all := counted(len(g.Artifacts), "manifest") + " and " + counted(blobs, "blob")
	switch {
	case j.count(checkComplete) > 0:
		return
	case j.BeforeCopy && (omitted > 0 || g.Archive == nil):
		f.Status, f.Message = report.Skip, "The manifests were read. The blobs are checked as they are copied."
	case omitted > 0:
		f.Status = report.Unknown
		f.Message = "This is a partial archive. What it holds is whole, but whether the rest is at hand cannot be told from it."
		f.Evidence = []string{"It holds only signatures and other attachments"}
		if !g.SignaturesOnly() {
			f.Evidence = []string{fmt.Sprintf("It leaves out %s of %s", counted(omitted, "layer"), g.Archive.Notes.Since)}
		}
		f.Remedy = safetext.Command("vks-airlock", "verify", g.Name, "--since", "ARCHIVE-OR-REFERENCE")
	case j.BeforeCopy:
		f.Message = "The source holds all " + all + ", and they match their digests."
	case hashed:
		f.Message = "All " + all + " are present and match their digests."
	default:
		f.Message = "All " + all + " are present. Layers were not hashed: --deep does that."
	}
	j.add(f)
}
