package report

import (
	"cmp"
	"maps"
	"slices"
)

// grid shows, for each cluster and check, the worst finding. The clusters in most trouble come first.
func (p page) grid() {
	type cell struct{ cluster, check string }
	worstIn := map[cell]int{} // an index in p.sorted
	worstOf := map[string]Status{}
	columns := map[string]bool{}
	for i, f := range slices.Backward(p.sorted) {
		worstIn[cell{f.Cluster, f.Check}] = i
		columns[f.Check] = true
		if f.Cluster != "" {
			worstOf[f.Cluster] = f.Status
		}
	}
	if len(worstOf) == 0 {
		return
	}
	checks := slices.Sorted(maps.Keys(columns))
	clusters := slices.SortedFunc(maps.Keys(worstOf), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(worstOf[a]), rank(worstOf[b])), cmp.Compare(a, b))
	})
	p.add(`<h2>Clusters by checks</h2><p class="quiet">%s. Each cell is the worst finding; an empty one has none.</p>`, plural(len(clusters), "cluster"))
	p.add(`<table class="grid"><thead><tr><th>Cluster</th>`)
	for _, check := range checks {
		p.add(`<th scope="col"><span>%s</span></th>`, check)
	}
	p.add(`</tr></thead><tbody>`)
	if slices.ContainsFunc(p.sorted, func(f Finding) bool { return f.Cluster == "" }) {
		clusters = slices.Insert(clusters, 0, "")
	}
	for _, cluster := range clusters {
		row := markupf(`<tr><th scope="row">%s</th>`, cmp.Or(cluster, "Supervisor and registry"))
		for _, check := range checks {
			if i, ok := worstIn[cell{cluster, check}]; !ok {
				row += `<td></td>`
			} else if f := p.sorted[i]; f.quiet() {
				row += markupf(`<td class="%s">%s</td>`, f.Status, f.Status)
			} else {
				row += markupf(`<td class="%s"><a href="#f%s">%s</a></td>`, f.Status.orUnknown(), i, f.Status)
			}
		}
		p.add(`%s</tr>`, row)
	}
	p.add(`</tbody></table>`)
}
