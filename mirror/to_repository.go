package mirror

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/mirror/internal/push"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/verify"
)

// reference names the copy in its repository.
func (d *delivery) reference() registry.Reference {
	reference := registry.Reference{Repository: d.to.repository, Tag: d.Graph().Tag}
	if reference.Tag == "" {
		reference.Digest = d.Opened.Digest()
	}
	return reference
}

// groups returns the pending deliveries by key, in the order in which each key first appears.
func (b *batch) groups(key func(*delivery) string) [][]*delivery {
	var groups [][]*delivery
	index := map[string]int{}
	for _, d := range b.pending() {
		if _, known := index[key(d)]; !known {
			index[key(d)], groups = len(groups), append(groups, nil)
		}
		groups[index[key(d)]] = append(groups[index[key(d)]], d)
	}
	return groups
}

// lanes puts the deliveries to one repository in a row, since they may write the same tags. Signatures follow their subjects.
func (b *batch) lanes() [][]*delivery {
	lanes := b.groups(func(d *delivery) string { return d.to.repository.Name() })
	for _, lane := range lanes {
		position := map[bool]int{false: 0, true: 1}
		slices.SortStableFunc(lane, func(x, y *delivery) int {
			return cmp.Compare(position[x.options.SignaturesOnly], position[y.options.SignaturesOnly])
		})
	}
	return lanes
}

func (b *batch) planPushes(ctx context.Context) {
	host := b.pending()[0].to.repository.RegistryStr()
	greeting, err := b.wire().Greet(ctx, host)
	for _, d := range b.pending() {
		if err != nil {
			d.Err = fmt.Errorf("reaching %s: %w", host, err)
		} else {
			d.noteForeignLayers(d.to.repository.Name())
		}
	}
	if greeting.IsHarbor() {
		b.uploads.StaggerManifests()
		for _, project := range b.groups(func(d *delivery) string { return projectOf(d.to.repository) }) {
			b.judgeHarbor(ctx, project)
		}
	}
	b.step(ctx, func(d *delivery) error {
		if d.isBlocked() {
			return d.notReady()
		}
		return b.survey(ctx, d)
	})
	if ctx.Err() != nil {
		return
	}
	for _, lane := range b.lanes() {
		var earlier []*push.Plan
		for _, d := range lane {
			if obstacles := append(d.push.Obstacles(earlier), d.rivals(lane)...); len(obstacles) > 0 {
				d.replace(obstacles...)
				d.Err = d.notReady()
			} else {
				earlier = append(earlier, d.push)
			}
		}
	}
}

// rivals finds the other bundles for the same version tag. --overwrite does not help: the one that came last would win.
func (d *delivery) rivals(lane []*delivery) (findings []report.Finding) {
	for _, other := range lane {
		if !d.options.SignaturesOnly && !other.options.SignaturesOnly && d.reference() == other.reference() && d.Opened.Digest() != other.Opened.Digest() {
			findings = append(findings, report.Finding{
				Check: checkComplete, Status: report.Fail, Object: d.reference().String(), Remedy: "Leave one of them out.",
				Message:  fmt.Sprintf("%s differs from %s, and both would be pushed under this tag.", d.Name(), other.Name()),
				Evidence: []string{"Its root is " + d.Opened.Digest()},
			})
		}
	}
	return findings
}

func (d *delivery) notReady() error {
	return fmt.Errorf("%w: %s is not ready for it", ErrRefused, d.to.repository.Name())
}

// survey reads what the repository lacks, unless that has been done.
func (b *batch) survey(ctx context.Context, d *delivery) (err error) {
	if d.push != nil {
		return nil
	}
	o := d.options
	d.push, err = push.Survey(ctx, d.Graph(), b.wire().Push(d.to.repository), push.Options{
		SignaturesOnly: o.SignaturesOnly, Since: graph.Of(o.Since), NonDistributable: o.NonDistributable,
		Overwrite: o.Overwrite, RepoBasedTags: o.RepoBasedTags, Uploads: &b.uploads, Elsewhere: b.elsewhere(d),
	})
	if err != nil {
		return fmt.Errorf("reading %s: %w", d.to.repository.Name(), err)
	}
	d.Needs = describe(d.Graph(), d.push)
	return nil
}

// elsewhere looks only in the destination's own registry, so that no kit can have another host dialled.
func (b *batch) elsewhere(d *delivery) map[string][]*registry.Repository {
	if b.kit == nil {
		return nil
	}
	holders := map[string][]*registry.Repository{}
	for digest, paths := range d.Passage.Elsewhere {
		for _, path := range paths {
			if name, err := registry.ParseRepository(d.to.repository.RegistryStr() + "/" + path); err == nil {
				holders[digest] = append(holders[digest], b.wire().Pull(name))
			}
		}
	}
	return holders
}

func (b *batch) runPushes(ctx context.Context) {
	meter := source.NewMeter("pushing", b.options.Progress)
	for _, d := range b.pending() {
		toSend, _ := d.push.Bytes()
		meter.Add(0, toSend)
	}
	lanes := b.lanes()
	if len(lanes) > 1 {
		b.uploads.BoundLarge(max(12, b.wire().Concurrency()/5))
	}
	source.Each(ctx, lanes, func(lane []*delivery) {
		for _, d := range lane {
			d.Err = b.runPush(ctx, d, meter)
		}
	})
}

func (b *batch) runPush(ctx context.Context, d *delivery, meter *source.Meter) error {
	defer d.summarize(d.reference().String())
	toSend, inPlace := d.push.Bytes()
	d.skipped.Add(inPlace)
	var err error
	if d.options.DryRun {
		d.sent.Add(toSend - d.push.BytesElsewhere())
		d.skipped.Add(d.push.BytesElsewhere())
	} else if err = d.push.Run(ctx, d.counter(ctx, meter)); err != nil {
		err = fmt.Errorf("pushing to %s: %w", d.to.repository.Name(), err)
	} else {
		err = d.confirm(ctx, b.client)
	}
	d.Findings = append(d.Findings, d.push.Displacements()...)
	return err
}

// confirm reads the destination back. Into an empty repository the registry has just accepted every piece
// by its digest, and the push has read back the large and the vital blobs, so only the top manifests are read.
// A repair is followed by the whole of verify.
func (d *delivery) confirm(ctx context.Context, client *bundle.Client) error {
	reference := d.reference()
	if !d.options.VerifyDestination && d.push.IsConfirmed(ctx) {
		d.replace(report.Finding{
			Check: checkComplete, Status: report.Pass, Object: reference.String(),
			Message: "The registry has accepted, or was seen to hold, every manifest and blob.",
		})
		return nil
	}
	copied := bundle.Source{Reference: reference.String()}
	if d.Graph().Root() == nil {
		copied = bundle.Source{}
		for _, root := range d.Graph().Roots {
			copied.Images = append(copied.Images, reference.Repository.Name()+"@"+root.Digest)
		}
	}
	judged, err := verify.Check(ctx, client, copied, verify.Options{AllowImages: true, UnsignedWarns: true, ExpiryWarns: true, Against: d.Opened, BarredReferrersWarn: true})
	if err != nil {
		return err
	}
	// The signer was judged at the source, and signatures-complete proves that the same signatures are here.
	d.replace(slices.DeleteFunc(judged.Findings, func(f report.Finding) bool {
		isTold := d.leftOut[f.Object[strings.LastIndex(f.Object, " ")+1:]] || slices.ContainsFunc(d.Findings, func(told report.Finding) bool {
			return f.Status == report.Warn && told.Object == f.Object && told.Message == f.Message
		})
		return f.Check != checkComplete && f.Check != "signatures-complete" || isTold
	})...)
	if d.isBlocked() {
		return problem.WithNext(fmt.Errorf("%s does not verify after the copy", reference), "do not start the upgrade; each finding says what to do")
	}
	return nil
}
