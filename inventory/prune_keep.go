package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/internal/carvel"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/report"
)

// spot is a digest in one repository.
type spot struct {
	repo   *repository
	digest string
}

func (at spot) piece() *piece  { return at.repo.pieces[at.digest] }
func (at spot) String() string { return at.repo.Name() + "@" + at.digest }

// keeping has all that must stay, each with the first reason found.
type keeping map[spot]string

// needs returns where a piece gets what it leads to. A bundle that was pushed and never copied pulls an image from
// the repository that its list names, and one that has lost an image can be mended from any that has it.
func (s *stock) needs(at spot) (spots []spot) {
	p := at.piece()
	for _, digest := range slices.Concat(p.children, p.attached) {
		spots = append(spots, spot{at.repo, digest})
	}
	for _, reference := range p.images {
		digest := carvel.DigestOf(reference)
		_, path, _ := strings.Cut(strings.TrimSuffix(reference, "@"+digest), "/")
		path, _, _ = strings.Cut(path, ":")
		others := s.repositories
		if at.repo.has(digest) {
			others = append([]*repository{at.repo}, s.at(path, false)...)
		}
		others = slices.DeleteFunc(slices.Clone(others), func(repo *repository) bool { return !repo.has(digest) })
		// Only a plain 404 sends a reader on to another repository.
		if own := at.repo.pieces[digest]; len(others) == 0 || own != nil && !own.isHeld && !registry.IsAbsent(own.fault) {
			others = append(others, at.repo)
		}
		for _, repo := range others {
			spots = append(spots, spot{repo, digest})
		}
	}
	return spots
}

// keep marks a spot and all that it needs.
func (s *stock) keep(kept keeping, at spot, reason string) {
	if _, isKept := kept[at]; isKept || at.piece() == nil {
		return
	}
	kept[at] = reason
	for _, next := range s.needs(at) {
		s.keep(kept, next, reason)
	}
}

// isGoing reports whether a root is a target, or has no tag of its own and is a part of one.
func (p *pruning) isGoing(r *root) bool {
	return slices.ContainsFunc(p.targets, func(t *target) bool {
		return t.repo == r.repo && (t.Digest == r.Digest || len(r.Tags) == 0 && slices.Contains(t.holds, r.Digest))
	})
}

func (p *pruning) keptRoots() []*root { return slices.DeleteFunc(p.roots(), p.isGoing) }

// needed marks what the kept roots lead to, and what is in use but for the uses that are waived.
func (p *pruning) needed(waived map[*hit]bool) keeping {
	kept := keeping{}
	for _, r := range p.keptRoots() {
		p.keep(kept, spot{r.repo, r.Digest}, "The kept release "+r.Name()+" needs it.")
	}
	for _, repo := range p.touched() {
		for _, digest := range p.unexplained[repo] {
			p.keep(kept, spot{repo, digest}, "A tag that only looks like a tool's names "+digest+".")
		}
		for i := range p.hits {
			if h := &p.hits[i]; !waived[h] && h.mayPullFrom(repo) {
				p.keep(kept, spot{repo, h.digest}, "It may be pulled from here: "+h.String()+".")
			}
		}
	}
	return kept
}

// spareCarriers also keeps each piece whose deletion would take along one that stays, and returns a warning for each.
// With an index, Harbor deletes its children that have no tag, and another registry's garbage collection may.
// With any artifact, Harbor deletes its accessories.
func (p *pruning) spareCarriers(kept keeping) (warnings []report.Finding) {
	for isChanged := true; isChanged; {
		isChanged = false
		going, hasParent := map[spot]bool{}, map[spot]bool{}
		for at := range kept {
			for _, child := range at.piece().children {
				hasParent[spot{at.repo, child}] = true
			}
		}
		var spots []spot
		for _, t := range p.targets {
			for _, digest := range t.holds {
				if at := (spot{t.repo, digest}); kept[at] == "" && !going[at] {
					going[at], spots = true, append(spots, at)
				}
			}
		}
		for _, at := range spots {
			exposed := slices.DeleteFunc(slices.Clone(at.piece().children), func(child string) bool {
				return !at.repo.has(child) || hasParent[spot{at.repo, child}] || len(at.repo.pieces[child].tags) > 0
			})
			for _, digest := range slices.Concat(exposed, at.piece().accessories) {
				if along := (spot{at.repo, digest}); kept[at] == "" && at.repo.has(digest) && !going[along] {
					reason := fmt.Sprintf("Deleting %s would take %s along, which must stay.", at.digest, digest)
					warnings = append(warnings, report.Finding{
						Check: checkUsage, Status: report.Warn, Object: at.String(), Message: "This stays, with all that it leads to. " + reason, Evidence: evidence(kept[along]),
						Remedy: "If a kept release has lost that image's tag, mirror it again first, which restores the tag.",
					})
					p.keep(kept, at, reason)
					isChanged = true
				}
			}
		}
	}
	return warnings
}

func evidence(lines ...string) []string {
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	const shown = 5
	if more := len(lines) - shown; more > 1 {
		return append(lines[:shown], fmt.Sprintf("There are %d more.", more))
	}
	return lines
}

// unreadRoots returns a finding for each kept root that may need more than is known.
func (p *pruning) unreadRoots(roots []*root) (findings []report.Finding) {
	touched := p.touched()
	for _, r := range roots {
		reached := keeping{}
		p.keep(reached, spot{r.repo, r.Digest}, r.Name())
		var faults []string
		if r.err != nil {
			faults = append(faults, r.err.Error())
		}
		for at := range reached {
			piece := at.piece()
			// Nothing hides behind a dangling tag of imgpkg's, or behind a platform that a plain index lacks.
			isHarmless := registry.IsAbsent(piece.fault) && !piece.isHeld && (r.Kind == "image" || len(r.Tags) == 0 && at.digest == r.Digest)
			if piece.fault != nil && !isHarmless {
				faults = append(faults, at.digest+": "+piece.fault.Error())
			} else if piece.unsettled != nil && slices.Contains(touched, at.repo) {
				faults = append(faults, at.digest+": "+piece.unsettled.Error())
			}
		}
		if slices.Sort(faults); len(faults) > 0 {
			f := unreadFinding(r.Name(), "The release stays and could not be read in full, so it may need anything that would be deleted.", errors.New(faults[0]))
			f.Evidence = evidence(faults...)
			findings = append(findings, f)
		}
	}
	return findings
}
