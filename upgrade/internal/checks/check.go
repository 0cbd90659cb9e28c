// Package checks judges a snapshot. Each check is a pure function in a file of its own.
package checks

import (
	"cmp"
	"slices"

	"github.com/vks-airlock/vks-airlock/report"
)

// Phase is one of the two gates.
type Phase int

// The gates.
const (
	Preflight Phase = iota + 1
	Postflight
)

// Check is one check ID. It has Site, Cluster or both.
type Check struct {
	ID string
	// Only is the one gate that runs the check. Zero means both.
	Only Phase
	// Workload is set when the check reads from inside the workload clusters.
	Workload bool
	// Site judges the Supervisor as a whole.
	Site func(*Input) []report.Finding
	// Cluster judges one cluster, and gives at least one finding.
	Cluster func(*Input, *Cluster) []report.Finding
}

var registered []*Check

func register(check Check) *Check {
	registered = append(registered, &check)
	return &check
}

// For returns the checks that a gate runs, ordered by ID.
func For(phase Phase) []*Check {
	checks := slices.DeleteFunc(slices.Clone(registered), func(c *Check) bool { return c.Only != 0 && c.Only != phase })
	slices.SortFunc(checks, func(a, b *Check) int { return cmp.Compare(a.ID, b.ID) })
	return checks
}

// Run judges the input. It fills in each finding's Check and Cluster, and Object where that is the cluster itself.
func (check *Check) Run(in *Input) []report.Finding {
	var findings []report.Finding
	if check.Site != nil {
		findings = check.Site(in)
	}
	if check.Cluster != nil {
		for _, c := range in.Clusters {
			for _, f := range check.Cluster(in, c) {
				f.Cluster, f.Object = c.Key(), cmp.Or(f.Object, c.Key())
				findings = append(findings, f)
			}
		}
	}
	if len(findings) == 0 {
		findings = []report.Finding{{Status: report.Skip, Message: "there is no cluster to judge"}}
	}
	for i := range findings {
		f := &findings[i]
		f.Check, f.Object = check.ID, cmp.Or(f.Object, "Supervisor")
	}
	return findings
}
