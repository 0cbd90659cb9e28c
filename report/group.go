package report

import (
	"fmt"
	"slices"
	"strings"
)

// minAlike is how many findings must say the same before they are shown as one.
const minAlike = 4

// alike groups the indexes of findings that differ only in their object, as one refused read gives for every cluster.
// The groups keep the findings' order, and leave out passes and skips.
func alike(findings []Finding) [][]int {
	type wording struct {
		check, message, evidence, remedy, reference, waiver string
		status                                              Status
		baseline                                            Change
	}
	keys := make([]wording, len(findings))
	members := map[wording][]int{}
	for i, f := range findings {
		keys[i] = wording{f.Check, f.Message, strings.Join(f.Evidence, "\n"), f.Remedy, f.Reference, f.waiverNote(), f.Status, f.Baseline}
		members[keys[i]] = append(members[keys[i]], i)
	}
	var groups [][]int
	for i, key := range keys {
		switch group := members[key]; {
		case findings[i].quiet():
		case len(group) < minAlike:
			groups = append(groups, []int{i})
		case group[0] == i:
			groups = append(groups, group)
		}
	}
	return groups
}

// fold groups passes and skips by status and check, in the order in which each pair first appears.
func fold(findings []Finding) [][]Finding {
	var groups [][]Finding
	for _, f := range findings {
		if !f.quiet() {
			continue
		}
		i := slices.IndexFunc(groups, func(g []Finding) bool { return g[0].Status == f.Status && g[0].Check == f.Check })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	return groups
}

func foldedMessage(group []Finding) string {
	first := group[0]
	switch {
	case len(group) == 1:
		return first.Message
	case !slices.ContainsFunc(group, func(f Finding) bool { return f.Message != first.Message }):
		return fmt.Sprintf("%d objects: %s", len(group), first.Message)
	}
	return fmt.Sprintf("%d objects, such as %s: %s", len(group), first.Object, first.Message)
}
