package report

import (
	"cmp"
	"maps"
	"slices"
)

// grid shows, for each cluster and check, the worst finding. The clusters in most trouble come first.
func (p page) grid() {
	worst := map[string]map[string]int{} // cluster, then check, to an index in p.sorted
	worstOf := map[string]Status{}
	columns := map[string]bool{}
	for i, f := range slices.Backward(p.sorted) {
		if worst[f.Cluster] == nil {
			worst[f.Cluster] = map[string]int{}
		}
		worst[f.Cluster][f.Check] = i
		if f.Cluster != "" {
			worstOf[f.Cluster], columns[f.Check] = f.Status, true
		}
	}
	if len(worstOf) == 0 {
		return
	}
	if site := worst[""]; site != nil {
		p.add(`<h2>Supervisor and registry</h2><p class="site">`)
		for _, check := range slices.Sorted(maps.Keys(site)) {
			p.add(`<span>%s %s</span>`, badge(p.sorted[site[check]].Status), p.link(site[check], check))
		}
		p.add(`</p>`)
	}
	checks := slices.Sorted(maps.Keys(columns))
	clusters := slices.SortedFunc(maps.Keys(worstOf), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(worstOf[a]), rank(worstOf[b])), cmp.Compare(a, b))
	})
	p.add(`<h2>Clusters by checks</h2><p class="quiet">%s. Each cell is the worst finding; an empty one has none.</p>`, plural(len(clusters), "cluster"))
	p.add(`<table class="grid"><thead><tr><th>Cluster</th>`)
	for _, check := range checks {
		p.add(`<th scope="col">%s</th>`, check)
	}
	p.add(`</tr></thead><tbody>`)
	for _, cluster := range clusters {
		row := markupf(`<tr><th scope="row">%s</th>`, cluster)
		for _, check := range checks {
			if i, ok := worst[cluster][check]; ok {
				status := p.sorted[i].Status.orUnknown()
				row += markupf(`<td class="%s">%s</td>`, status, p.link(i, string(status)))
			} else {
				row += `<td></td>`
			}
		}
		p.add(`%s</tr>`, row)
	}
	p.add(`</tbody></table>`)
}

// link leads to a finding's own section, which passes do not have.
func (p page) link(finding int, text string) markup {
	if p.sorted[finding].quiet() {
		return markupf(`%s`, text)
	}
	return markupf(`<a href="#f%s">%s</a>`, finding, text)
}
