package harbortest

import (
	"maps"
	"slices"
	"strings"
)

// searchRepositories matches q=name=~TEXT anywhere in a name, in every project from which the caller may pull.
func (s *standIn) searchRepositories(c call) *refusal {
	text := strings.TrimPrefix(c.r.URL.Query().Get("q"), "name=~")
	var found []object
	for _, p := range s.projects {
		for _, name := range slices.Sorted(maps.Keys(p.repositories)) {
			if strings.Contains(name, text) && c.caller.may(p, "repository:pull") {
				found = append(found, object{"name": name, "artifact_count": len(p.repositories[name].listed())})
			}
		}
	}
	return sendPage(c, found)
}
