package mirror

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/vks-airlock/vks-airlock/internal/archive"
	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
	"github.com/vks-airlock/vks-airlock/mirror/internal/export"
	"github.com/vks-airlock/vks-airlock/report"
)

// file is where the archive is written: a link is followed, and stays.
func (p place) file() string { return userfile.Target(p.archive) }

// planArchives lays every archive out, and refuses all that share a directory which cannot take them together.
func (b *batch) planArchives(ctx context.Context) {
	var kit source.Set
	if b.kit != nil {
		kit = *b.kit
	}
	b.step(ctx, func(d *delivery) error { return d.layOut(kit.Site) })
	if ctx.Err() != nil {
		return
	}
	needs := map[string]int64{}
	for _, d := range b.pending() {
		needs[filepath.Dir(d.to.file())] += d.layout.Need(d.to.file(), d.options.PartSize)
	}
	for _, d := range b.pending() {
		dir := filepath.Dir(d.to.file())
		if err := archive.CheckSpace(dir, needs[dir]+kit.OtherBytes); err != nil {
			d.Err = fmt.Errorf("%w: %w", ErrRefused, err)
		}
	}
}

func (d *delivery) layOut(site string) error {
	o, g := d.options, d.Graph()
	contents, omittedBytes, err := export.Contents(g, export.Options{
		SignaturesOnly: o.SignaturesOnly, Since: graph.Of(o.Since), NonDistributable: o.NonDistributable, Site: site, AtSite: d.Passage.Elsewhere,
	})
	if err != nil {
		return err
	}
	d.skipped.Add(omittedBytes)
	d.isPartial = contents.Notes.IsPartial()
	d.noteForeignLayers(d.to.archive)
	for _, other := range d.Services[min(1, len(d.Services)):] {
		d.Findings = append(d.Findings, report.Finding{
			Check: checkComplete, Status: report.Warn, Object: d.to.archive, Remedy: "Carry it across beside the archive, or export it into another directory.",
			Message: fmt.Sprintf("An archive holds one YAML, and this one holds %s. %s names the same bundle, and is left out.", d.Service().Name, other.Name),
		})
	}
	if contents.Service, contents.Notes.ServiceName = o.Service, o.ServiceName; o.Service == nil && g.Archive != nil {
		contents.Service, contents.Notes.ServiceName = g.Archive.Service, g.Archive.Notes.ServiceName
	}
	if d.layout, err = archive.Plan(contents); err != nil {
		return err
	}
	d.Passage.Size = d.layout.Size
	for _, digest := range contents.Notes.Omitted {
		d.Passage.LeftOut = append(d.Passage.LeftOut, string(digest))
	}
	if d.isPartial && !o.Overwrite && isWholeArchive(d.to.file()) {
		return problem.WithNext(problem.Input("%s is a whole archive, and a partial one would replace it", d.to.archive), "choose another name, or pass --overwrite")
	}
	return archive.CheckSplit(d.layout.Size, o.PartSize)
}

func isWholeArchive(path string) bool {
	earlier, err := archive.Open(path)
	if err != nil {
		return false
	}
	defer earlier.Close()
	return !earlier.Notes.IsPartial()
}

// shareBlobs has each blob fetched by the first archive that needs it, which is begun before the others.
func (b *batch) shareBlobs() map[*delivery]*archive.Lender {
	lenders, first := map[*delivery]*archive.Lender{}, map[string]*archive.Lender{}
	for _, d := range b.pending() {
		lenders[d], d.lenders = archive.NewLender(d.to.file()), map[string]*archive.Lender{}
		for digest := range d.layout.Blobs() {
			if first[digest] != nil {
				d.lenders[digest] = first[digest]
			} else if d.Graph().Archive == nil {
				first[digest] = lenders[d]
			}
		}
	}
	return lenders
}

func (b *batch) writeArchives(ctx context.Context) {
	lenders := b.shareBlobs()
	meter := source.NewMeter("writing", b.options.Progress)
	for _, d := range b.pending() {
		meter.Add(0, d.layout.BlobBytes)
	}
	b.step(ctx, func(d *delivery) error {
		defer lenders[d].End()
		defer d.summarize(d.to.file())
		if d.options.DryRun {
			for digest, size := range d.layout.Blobs() {
				if d.lenders[digest] == nil {
					d.sent.Add(size)
				} else {
					d.skipped.Add(size)
				}
			}
			return nil
		}
		workers := 4
		if d.Graph().Archive == nil {
			workers = b.wire().Concurrency()
		}
		return d.writeArchive(ctx, archive.WriteOptions{
			PartSize: d.options.PartSize, Workers: workers, Lenders: d.lenders, Sums: b.kit != nil, Progress: d.counter(ctx, meter),
		})
	})
}

func (d *delivery) writeArchive(ctx context.Context, options archive.WriteOptions) error {
	err := os.MkdirAll(filepath.Dir(d.to.archive), 0o755)
	if err == nil {
		d.Passage.Sums, err = d.layout.Write(ctx, d.to.file(), options)
	}
	if graph.IsFault(err) && !registry.IsWithheld(err) {
		err = problem.WithNext(err, "the source has lost or damaged this blob: tell whoever runs it")
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", d.to.archive, err)
	}
	f := report.Finding{Check: checkComplete, Status: report.Pass, Object: d.to.archive, Message: "Every blob in the archive matches its digest."}
	if d.isPartial {
		f.Status, f.Message = report.Skip, "The archive is partial on purpose. Every blob in it matches its digest."
	}
	d.replace(f)
	return nil
}
