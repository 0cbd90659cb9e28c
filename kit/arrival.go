package kit

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/archive"
	"github.com/vks-airlock/vks-airlock/internal/chart"
	"github.com/vks-airlock/vks-airlock/internal/nodeimage"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
	"github.com/vks-airlock/vks-airlock/report"
)

// arrival is a kit as it was found on its medium. Nothing in it is believed before it has been checked.
type arrival struct {
	VerifyOptions
	// contents is nil if kit.json is lost, damaged or not the one that was expected.
	contents *contents
	digest   string
	items    []*arrived
	yamls    []*arrived
	// findings are kit-complete's, and those for what could not be judged.
	findings      []report.Finding
	imageFindings []report.Finding
}

type arrived struct {
	item
	faults []report.Finding
	// At most one of these is set, and only if the item's files are sound.
	source  *source.Item
	service *catalog.Service
	helm    *chart.YAML
	signed  *nodeimage.Signed
}

func (a *arrival) add(f report.Finding) {
	f.Check = checkComplete
	a.findings = append(a.findings, f)
}

func (a *arrival) fail(object, message string, evidence ...string) {
	a.add(report.Finding{Status: report.Fail, Object: object, Message: message, Evidence: evidence, Remedy: "Do not use this kit. Carry it across again, or build it again."})
}

// isFaulty holds whatever is waived: a waiver can accept a risk, but cannot supply what is missing.
func (a *arrival) isFaulty() bool { return report.Policy{}.ExitCode(a.findings) != 0 }

func (a *arrival) sources() (items []*source.Item) {
	for _, it := range a.items {
		if it.source != nil {
			items = append(items, it.source)
		}
	}
	return items
}

func (a *arrival) close() { source.Close(a.sources()...) }

func (a *arrival) open(ctx context.Context) error {
	a.Catalog = source.NewResolver(a.Catalog).Catalog
	if err := a.readContents(); err != nil {
		return err
	} else if a.contents == nil {
		// A waiver of kit-complete must not pass a kit of which nothing was read.
		a.findings = append(a.findings, report.Finding{Check: "bundle-complete", Status: report.Unknown, Object: a.Dir, Message: "Without a sound " + contentsFile + ", no item was judged."})
		return nil
	}
	meter := source.NewMeter("checking", a.Progress)
	var all []*arrived
	for _, it := range a.contents.all() {
		all = append(all, &arrived{item: it})
		meter.Add(0, it.size())
	}
	a.items, a.yamls = all[:len(a.contents.Items)], all[len(a.contents.Items):]
	source.Each(ctx, all, func(it *arrived) {
		it.read(ctx, a.Dir, func(n int64) {
			meter.Add(n, 0)
			source.Moving(ctx, it.Name)
		})
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, it := range all {
		a.findings = append(a.findings, it.faults...)
	}
	a.checkSums(ctx)
	isAllSound := !a.isFaulty()
	for _, it := range a.items {
		a.compare(it)
	}
	for _, yaml := range a.yamls {
		a.readYAML(yaml)
	}
	a.applyYAMLs(isAllSound)
	a.findings = append(a.findings, foreignFiles(a.Dir, a.contents, a.Keep)...)
	return nil
}

func (a *arrival) readContents() error {
	if a.Digest != "" && !oci.IsDigest(asDigest(a.Digest)) {
		return problem.Input("--digest %q is not sha256: and 64 hex digits", a.Digest)
	}
	if info, err := os.Stat(a.Dir); err != nil || !info.IsDir() {
		return problem.WithNext(problem.Input("there is no directory %s", a.Dir), "name the directory that holds "+contentsFile)
	}
	path := filepath.Join(a.Dir, contentsFile)
	var data []byte
	_, err := regularSize(path)
	if err == nil {
		data, err = userfile.Read(path, contentsLimit)
	}
	if oci.IsDamaged(err) {
		f := faultOf(path, "", err)
		f.Remedy = "It is written last, so the build or the copy did not finish, or this is not the kit's directory. The same kit build continues."
		a.add(f)
		return nil
	} else if err != nil {
		return err
	}
	if a.digest = oci.Digest(data); a.Digest != "" && asDigest(a.Digest) != a.digest {
		a.fail(path, "This is not the kit that was expected: its digest differs from --digest.", "Expected "+asDigest(a.Digest), "Found "+a.digest)
		return nil
	}
	if a.contents, err = parseContents(data); problem.IsInput(err) {
		return fmt.Errorf("%s: %w", path, err)
	} else if err != nil {
		a.fail(path, "This file is damaged, or has been changed.", err.Error())
	}
	return nil
}

// checkSums also notices damage to kit.json, which SHA256SUMS lists.
func (a *arrival) checkSums(ctx context.Context) {
	want := a.contents.sums(a.digest)
	file := storedFile{Path: sumsFile, Size: int64(len(want)), SHA256: hexOf(oci.Digest(want))}
	err := file.check(ctx, a.Dir, nil)
	if err == nil {
		return
	}
	f := faultOf(file.in(a.Dir), "", err)
	if a.Digest == "" && userfile.HasContent(file.in(a.Dir)) && f.Status == report.Fail {
		f.Message = "This file and " + contentsFile + " do not agree, so one of them has changed."
	}
	a.add(f)
}

// read checks the item's files, and opens a sound archive.
func (it *arrived) read(ctx context.Context, dir string, count func(int64)) {
	var sums []string
	if it.isArchive() && !slices.ContainsFunc(it.Files, func(file storedFile) bool { return file.checkPresence(dir) != nil }) {
		sums = it.openArchive(ctx, dir, count)
	}
	for i, file := range it.Files {
		var err error
		if i < len(sums) {
			err = file.checkSum(sums[i])
		} else {
			err = file.check(ctx, dir, count)
		}
		if err != nil {
			it.faults = append(it.faults, faultOf(file.in(dir), it.Name, err))
		}
	}
	if len(it.faults) == 0 && it.isArchive() && it.source == nil {
		it.faults = append(it.faults, faultOf(it.Files[0].in(dir), it.Name, oci.Damaged("belongs to an archive of other files than %s lists", contentsFile)))
	}
	if len(it.faults) > 0 && it.isArchive() {
		source.Close(it.source)
		// A waiver of kit-complete must not leave an item looking as if it had passed.
		it.source, it.faults = nil, append(it.faults, report.Finding{
			Check: "bundle-complete", Status: report.Unknown, Object: it.Name, Message: "Its archive is not sound, so neither its content nor its signature was judged.",
		})
	}
}

// openArchive returns the sums of its parts if it can be read as one, so that the medium is read only once.
func (it *arrived) openArchive(ctx context.Context, dir string, count func(int64)) []string {
	first := it.Files[0].in(dir)
	if !slices.EqualFunc(archive.Files(first), it.Files, func(read string, listed storedFile) bool { return read == listed.in(dir) }) {
		return nil
	}
	if it.source = source.Archive(first); it.source.Open(ctx, nil, bundle.Options{}) != nil {
		return nil
	}
	sums, _ := it.source.Graph().Archive.Sums(ctx, count) // Without them, each file is read by itself.
	return sums
}

// compare holds an open archive to what kit.json says of it.
func (a *arrival) compare(it *arrived) {
	if it.source == nil || it.source.Err != nil {
		return
	}
	g := it.source.Graph()
	isUnaccounted := func(digest archive.Digest) bool { return len(it.LeftOut[string(digest)]) == 0 }
	switch {
	case g.Reference != it.Name || it.source.Opened.Digest() != it.Digest:
		a.fail(g.Name, "This archive does not hold what "+contentsFile+" says.", "Listed: "+it.Name+" "+it.Digest, "Held: "+g.Reference+" "+it.source.Opened.Digest())
	case g.SignaturesOnly() || slices.ContainsFunc(g.Archive.Notes.Omitted, isUnaccounted):
		a.fail(g.Name, "This archive leaves out more than "+contentsFile+" says.", "It holds "+it.Name)
	}
	it.source.Passage.Elsewhere = it.LeftOut
}

func (a *arrival) readYAML(yaml *arrived) {
	if len(yaml.faults) > 0 {
		return
	}
	var text []byte
	err := yaml.join(a.Dir, func(content io.Reader) (err error) {
		text, err = userfile.ReadFrom(yaml.Name, content, userfile.TextLimit)
		return err
	})
	if err == nil {
		err = archive.CheckBlob(context.Background(), bytes.NewReader(text), yaml.Digest)
	}
	if err == nil {
		yaml.helm, err = chart.ParseYAML(yaml.Name, text)
	}
	if err == nil && yaml.helm == nil {
		yaml.service, err = catalog.ParseService(yaml.Name, text)
	}
	if err != nil {
		yaml.helm = nil
		a.fail(yaml.Files[0].in(a.Dir), "This is not a YAML that a kit can hold.", err.Error())
	}
}

// applyYAMLs lets each YAML raise the demands on what it names, and requires that the kit has all of that.
func (a *arrival) applyYAMLs(isAllSound bool) {
	open := map[string][]*arrived{}
	for _, it := range a.items {
		if it.source != nil && it.source.Err == nil {
			open[it.source.Graph().Reference] = append(open[it.source.Graph().Reference], it)
		} else if it.isArchive() {
			isAllSound = false
		}
	}
	for _, yaml := range a.yamls {
		var lacking []string
		if yaml.helm != nil {
			lacking = a.lackingCharts(yaml.helm)
		} else if yaml.service != nil {
			for _, named := range yaml.service.Bundles {
				if len(open[named.Image]) == 0 {
					lacking = append(lacking, named.Image)
				}
				for _, it := range open[named.Image] {
					it.source.Services, it.source.MustBeBundle = append(it.source.Services, yaml.service), true
				}
			}
		}
		if len(lacking) > 0 && isAllSound {
			a.fail(yaml.Files[0].in(a.Dir), "This YAML names what the kit does not hold.", lacking...)
		}
	}
	for _, twins := range open {
		for _, it := range twins {
			settleDemands(it.source, it.AllowUnsigned, a.Catalog)
		}
	}
}

func (a *arrival) lackingCharts(yaml *chart.YAML) (lacking []string) {
	for _, repository := range yaml.Repositories {
		charts := a.chartsOf(repository)
		if len(charts) == 0 {
			lacking = append(lacking, "any chart of oci://"+repository.Home)
		}
		for _, filter := range repository.Filters {
			for _, tag := range filter.Tags {
				if named := repository.Home + "/" + filter.Name + ":" + tag; !slices.ContainsFunc(charts, func(it *arrived) bool { return it.Name == named }) {
					lacking = append(lacking, named)
				}
			}
		}
	}
	return lacking
}

func (a *arrival) chartsOf(repository chart.Repository) []*arrived {
	return slices.DeleteFunc(slices.Clone(a.items), func(it *arrived) bool {
		return it.Kind != chartItem || it.source == nil || chart.Home(it.Name) != repository.Home
	})
}
