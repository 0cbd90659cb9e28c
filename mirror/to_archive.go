package mirror

import (
	"context"
	"fmt"

	"github.com/vks-airlock/vks-airlock/internal/archive"
	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/mirror/internal/export"
	"github.com/vks-airlock/vks-airlock/report"
)

func (c *copier) toArchive(ctx context.Context, path string) error {
	contents, omittedBytes, err := export.Contents(c.source, export.Options{
		SignaturesOnly: c.SignaturesOnly, Since: graph.Of(c.Since), NonDistributable: c.NonDistributable,
	})
	if err != nil {
		return err
	}
	c.noteForeignLayers(path)
	if contents.Service, contents.Notes.ServiceName = c.Service, c.ServiceName; c.Service == nil && c.source.Archive != nil {
		contents.Service, contents.Notes.ServiceName = c.source.Archive.Service, c.source.Archive.Notes.ServiceName
	}
	layout, err := archive.Plan(contents)
	if err == nil {
		err = layout.CheckSplit(c.PartSize)
	}
	if err != nil {
		return err
	}
	if contents.Notes.IsPartial() && !c.Overwrite && isWholeArchive(path) {
		return problem.WithNext(problem.Input("%s is a whole archive, and a partial one would replace it", path), "choose another name, or pass --overwrite")
	}
	c.skipped.Add(omittedBytes)
	defer c.summarize(path)
	if c.DryRun {
		c.sent.Add(layout.BlobBytes)
		return nil
	}
	workers := 4
	if c.source.Archive == nil {
		workers = (*registry.Client)(c.client).Concurrency()
	}
	err = layout.Write(ctx, path, archive.WriteOptions{PartSize: c.PartSize, Workers: workers, Progress: c.counter("writing", layout.BlobBytes)})
	if graph.IsFault(err) && !registry.IsWithheld(err) {
		err = problem.WithNext(err, "the source has lost or damaged this blob: tell whoever runs it")
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	f := report.Finding{Check: checkComplete, Status: report.Pass, Object: path, Message: "Every blob in the archive matches its digest."}
	if contents.Notes.IsPartial() {
		f.Status, f.Message = report.Skip, "The archive is partial on purpose. Every blob in it matches its digest."
	}
	c.replace(f)
	return nil
}

func isWholeArchive(path string) bool {
	earlier, err := archive.Open(path)
	if err != nil {
		return false
	}
	defer earlier.Close()
	return !earlier.Notes.IsPartial()
}

func (c *copier) noteForeignLayers(destination string) {
	left := map[string]bool{}
	for _, a := range c.source.Artifacts {
		for _, layer := range a.Layers {
			if oci.IsForeign(layer.MediaType) && !c.NonDistributable && !c.SignaturesOnly {
				left[layer.Digest] = true
			}
		}
	}
	if len(left) > 0 {
		c.Findings = append(c.Findings, report.Finding{
			Check: checkComplete, Status: report.Warn, Object: destination,
			Message: fmt.Sprintf("Non-distributable layers are left out (%d), so a node will look for them on the internet.", len(left)),
			Remedy:  "Pass --include-non-distributable-layers, on both sides of the gap.",
		})
	}
}
