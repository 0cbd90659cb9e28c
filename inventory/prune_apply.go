package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/report"
)

// carryOut shows the plan, and deletes if it is asked to.
func (p *pruning) carryOut(ctx context.Context) error {
	execution := p.options.Execution
	if len(p.targets) == 0 {
		p.report.Facts = append(p.report.Facts, report.Fact{Name: "Plan", Value: "nothing to delete"})
		return nil
	}
	if p.describePlan(); execution.Show != nil {
		execution.Show(p.report.Plan)
	}
	if !execution.Apply {
		p.report.Next = []string{"run the same command with --apply to carry the plan out"}
		return nil
	}
	p.onError = report.Unfinished
	if execution.Confirm != nil {
		if err := execution.Confirm(ctx, p.report.Plan); err != nil {
			return err
		}
	}
	if p.options.Backup != "" {
		if err := p.backUp(ctx); err != nil {
			return err
		}
	}
	if isSame, err := p.lookAgain(ctx); !isSame {
		return err
	}
	return p.removeAll(ctx)
}

// removeAll stops at the first failure. A job counts as finished only once the kept releases have been verified.
func (p *pruning) removeAll(ctx context.Context) (err error) {
	p.report.Plan.Applied, p.report.Next = true, p.restoreCommands()
	spared, done := keeping{}, 0
	for ; done < len(p.targets); done++ {
		if err = p.remove(ctx, p.targets[done], spared); err != nil {
			break
		}
		p.report.Plan.Steps[done].Done = true
	}
	if p.verifyKept(ctx); ctx.Err() != nil || done == 0 {
		return cmp.Or(ctx.Err(), err)
	}
	p.report.Facts = append(p.report.Facts, report.Fact{Name: "Space", Value: p.whenSpaceReturns()})
	return cmp.Or(err, p.journal.finish(p.targets[:done]))
}

// lookAgain reports whether the plan still holds, and adds a finding or returns an error if not.
func (p *pruning) lookAgain(ctx context.Context) (isSame bool, err error) {
	p.onError = report.Unreachable
	var changes []report.Finding
	// A question or a backup can take hours.
	if p.options.Execution.Confirm != nil || p.options.Backup != "" {
		if changes, err = p.newUses(ctx); err != nil {
			return false, err
		}
	}
	now := &stock{Options: p.Options, client: p.client, host: p.host}
	if err := now.list(ctx); err != nil {
		return false, err
	}
	for _, repo := range now.repositories {
		before := p.repositoryAt(repo.path)
		if before == nil {
			before = &repository{}
		}
		if repo.err != nil {
			changes = append(changes, unreadFinding(repo.Name(), "The repository's tags could not be listed again, so a release may have appeared there.", repo.err))
			continue
		}
		// A copy that is under way shows by the tags of its images, before its root has come.
		var appeared []string
		for _, tag := range slices.Sorted(maps.Keys(repo.tags)) {
			if r := repo.tagged[tag]; r != nil && r.err != nil {
				changes = append(changes, unreadFinding(r.Name(), "The tag could not be read again, so it may name another release now.", r.err))
			} else if !before.tags[tag] || r != nil && r.Digest != before.tagged[tag].Digest {
				appeared = append(appeared, tag)
			}
		}
		if len(appeared) > 0 {
			slices.SortStableFunc(appeared, func(a, b string) int { return len(a) - len(b) })
			p.onError = report.Unfinished
			p.add(report.Finding{
				Check: checkUsage, Status: report.Fail, Object: repo.Name(), Evidence: evidence(appeared...),
				Message: "A tag has appeared or moved since the plan was made, and what it names may need what would be deleted.",
			})
			return false, problem.WithNext(errors.New("the registry has changed since the plan was made, so nothing was deleted"), "let any copy end, then run the same command again")
		}
	}
	if !p.accepts(changes...) {
		p.add(changes...)
		return false, nil
	}
	p.onError = report.Unfinished
	return true, nil
}

// newUses asks the Supervisor again, and returns what the plan did not know.
func (p *pruning) newUses(ctx context.Context) ([]report.Finding, error) {
	usage, err := p.askSupervisor(ctx)
	if err != nil {
		return nil, err
	}
	hits, doubts := p.locate(usage)
	findings := append(faults(usageFindings(usage)), p.unresolved(doubts)...)
	for _, t := range p.targets {
		for _, h := range hits {
			if slices.Contains(t.goes, h.digest) && h.mayPullFrom(t.repo) {
				findings = append(findings, report.Finding{
					Check: checkUsage, Status: report.Fail, Object: t.Name(), Evidence: []string{h.String() + "."},
					Message: "The release has come into use since the plan was made, so nothing was deleted.", Remedy: "Run the same command again for a new plan.",
				})
				break
			}
		}
	}
	return findings, nil
}

// remove deletes one manifest at a time, each before what it leads to, so that nothing that is left looks usable and is not.
// spared collects what Harbor turns out to hold on to.
func (p *pruning) remove(ctx context.Context, t *target, spared keeping) error {
	if err := p.journal.intend(t); err != nil {
		return err
	}
	p.say(fmt.Sprintf("Deleting %s (manifests: %d)", t.Name(), len(t.goes)))
	for _, digest := range t.goes {
		if spared[spot{t.repo, digest}] != "" {
			continue
		}
		err := t.repo.DeleteManifest(ctx, digest)
		if registry.IsChildOfIndex(err) && digest != t.Digest {
			p.keep(spared, spot{t.repo, digest}, "An index lists it.")
			p.add(report.Finding{
				Check: checkUsage, Status: report.Warn, Object: spot{t.repo, digest}.String(),
				Message: "This stays, since an index that has no tag lists it.", Remedy: "Delete that index in Harbor if nothing needs it, then prune this by its digest.",
			})
		} else if err != nil {
			return problem.WithNext(fmt.Errorf("deleting %s of %s: %w", digest, t.Name(), err), deletionAdvice(err))
		}
	}
	return nil
}

func deletionAdvice(err error) string {
	const again = ", then run the same command again"
	switch {
	case registry.Status(err) == http.StatusMethodNotAllowed:
		return "have the registry allow deletes (in distribution, storage.delete.enabled, and no read-only mode)" + again
	case registry.IsChildOfIndex(err):
		return "delete the index that lists it" + again
	case registry.IsWithheld(err):
		return "disable the rule that makes its tag immutable" + again
	case registry.IsDenied(err):
		return "use a login that may delete (a Harbor robot needs repository:delete), and see that the registry is not read-only" + again
	}
	return registry.Advice(err)
}

// verifyKept reads afresh each kept release in the repositories that were deleted from, and holds it to what it had before.
func (p *pruning) verifyKept(ctx context.Context) {
	var before, after []*root
	for _, repo := range p.touched() {
		fresh := &repository{Repository: repo.Afresh(), path: repo.path, pieces: map[string]*piece{}}
		fresh.tags, fresh.err = fresh.Tags(ctx)
		for _, r := range repo.roots {
			if r.isRelease() && r.Digest != "" && !p.isGoing(r) {
				before, after = append(before, r), append(after, fresh.newRoot(r.Digest, r.Tags...))
			}
		}
	}
	p.say(fmt.Sprintf("Verifying the kept releases (%d)", len(after)))
	if p.walk(ctx, "verifying", after); ctx.Err() != nil {
		return
	}
	for i, r := range after {
		p.add(r.comparedWith(before[i]))
	}
}

func (r *root) comparedWith(before *root) report.Finding {
	f := report.Finding{Check: checkComplete, Status: report.Pass, Object: r.Name(), Message: "The kept release is whole."}
	var lost []string
	for _, digest := range slices.Sorted(maps.Keys(before.manifests)) {
		if before.manifests[digest] && !r.manifests[digest] {
			lost = append(lost, digest+" was there before.")
		}
	}
	for _, fault := range faults(r.findings) {
		if fault.Check == checkComplete || fault.Check == checkSignatures {
			lost = append(lost, fault.Object+": "+fault.Message)
		}
	}
	switch f.Evidence = evidence(lost...); {
	case r.Whole == unknown || r.repo.err != nil && !registry.IsAbsent(r.repo.err):
		f.Status, f.Message, f.Remedy = report.Unknown, "The kept release could not be verified afterwards.", "Run: vks-airlock verify "+r.Name()
	case len(lost) == 0:
	case before.Whole == no && maps.Equal(r.manifests, before.manifests):
		f.Status, f.Message, f.Remedy = report.Warn, "The kept release was not whole before, and has lost nothing more.", "Run: vks-airlock verify "+r.Name()
	default:
		f.Status, f.Message, f.Remedy = report.Fail, "The kept release is no longer whole, so it cannot be pulled as before.", "Mirror it again from its source."
	}
	return f
}
