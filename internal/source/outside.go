package source

import (
	"maps"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/catalog"
)

// Outside returns the references under which an image that a Supervisor names may be found from here, the likelier
// first, and whether names has it. Its keys are hosts, or hosts with paths, and the longest wins.
func Outside(names map[string]string, image string) (references []string, isMapped bool) {
	for _, from := range slices.Backward(slices.Sorted(maps.Keys(names))) {
		rest, ok := strings.CutPrefix(image, strings.TrimSuffix(from, "/")+"/")
		if !ok {
			continue
		}
		to := strings.TrimSuffix(names[from], "/") + "/"
		// The Supervisor puts /vcf before the depot's own paths. A proxy in front of the depot may keep it.
		if inDepot, ok := strings.CutPrefix(rest, "vcf/"); ok && catalog.IsDepot(image) {
			return []string{to + inDepot, to + rest}, true
		}
		return []string{to + rest}, true
	}
	return []string{image}, false
}
