package checks

import (
	"slices"

	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/snapshot"
)

// lacking gathers the reads that a running check missed, and that are newer than the roles and files which sites have.
// Those lack them for every cluster, so they are told once.
type lacking struct {
	groups         []*gapGroup
	seen           map[snapshot.Gap]bool
	forThisCluster bool
}

type gapGroup struct {
	question string
	reason   snapshot.Reason
	details  []string
}

// lacks notes the gaps that hide something, and reports whether there is one. The question completes "could not tell ...".
func (in *Input) lacks(question string, gaps ...*snapshot.Gap) (blind bool) {
	l := in.lacking
	for _, gap := range gaps {
		if !gap.Blind() {
			continue
		}
		if blind, l.forThisCluster = true, true; l.seen[*gap] {
			continue
		}
		l.seen[*gap] = true
		i := slices.IndexFunc(l.groups, func(g *gapGroup) bool { return g.question == question && g.reason == gap.Reason })
		if i < 0 {
			i, l.groups = len(l.groups), append(l.groups, &gapGroup{question: question, reason: gap.Reason})
		}
		l.groups[i].details = append(l.groups[i].details, gap.Detail)
	}
	return blind
}

func (in *Input) lackingFindings() []report.Finding {
	var findings []report.Finding
	for _, group := range in.lacking.groups {
		f := in.unreadLater(&snapshot.Gap{Reason: group.reason}, group.question)[0]
		f.Evidence = firstFew(group.details)
		findings = append(findings, f)
	}
	return findings
}

// orPassIfRead is orPass, but gives no pass to a cluster of which something was lacking.
func (in *Input) orPassIfRead(faults []report.Finding, format string, args ...any) []report.Finding {
	if len(faults) == 0 && in.lacking.forThisCluster {
		return partlyRead()
	}
	return orPass(faults, format, args...)
}

func partlyRead() []report.Finding {
	return []report.Finding{{Status: report.Skip, Unchecked: true, Message: "what was read of the cluster shows no obstacle, but some of it was not read"}}
}
