package report

import (
	"cmp"
	"slices"
	"strings"
)

// Cluster is a workload cluster that a gate judged. Its verdict follows from the findings.
type Cluster struct {
	// Name is NAMESPACE/NAME.
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	// Target is empty where the cluster is to stay at its version.
	Target string `json:"target,omitempty"`
}

type fleetRow struct {
	Cluster
	// worst is the status that decides its verdict.
	worst    Status
	verdict  string
	blockers string
}

// blocks reports whether the finding keeps the gate shut.
func (r *Report) blocks(f Finding) bool {
	return f.Status == Fail || f.Status == Pending || undecided(f) || r.Strict && f.Status == Warn
}

// fleet has a row for each of several clusters, those in most trouble first. What blocks the site blocks every cluster.
func (r *Report) fleet() []fleetRow {
	if len(r.Clusters) < 2 {
		return nil
	}
	blocking := map[string][]Finding{}
	for _, f := range r.worstFirst() {
		if r.blocks(f) {
			blocking[f.Cluster] = append(blocking[f.Cluster], f)
		}
	}
	checksOf := func(findings []Finding, suffix string) (checks []string) {
		for _, f := range findings {
			if !slices.Contains(checks, f.Check+suffix) {
				checks = append(checks, f.Check+suffix)
			}
		}
		return checks
	}
	var rows []fleetRow
	for _, c := range r.Clusters {
		own := Report{Strict: r.Strict, Error: r.Error, Findings: slices.Concat(blocking[c.Name], blocking[""])}
		rows = append(rows, fleetRow{
			Cluster: c, verdict: verdictWords[own.ExitCode()], worst: cmp.Or(map[int]Status{0: Pass, 3: Unknown, 4: Pending}[own.ExitCode()], Fail),
			blockers: strings.Join(append(checksOf(blocking[c.Name], ""), checksOf(blocking[""], " (site)")...), ", "),
		})
	}
	slices.SortStableFunc(rows, func(a, b fleetRow) int {
		return cmp.Or(cmp.Compare(rank(a.worst), rank(b.worst)), cmp.Compare(min(1, len(blocking[b.Name])), min(1, len(blocking[a.Name]))))
	})
	return rows
}
