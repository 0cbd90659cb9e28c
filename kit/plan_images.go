package kit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/nodeimage"
)

// neededImage is a minor, or at the route's end the version that was asked for, with an OS.
type neededImage struct {
	minor       catalog.Minor
	version, os string
}

// planImages lists an image for each minor that a cluster goes to, for each OS of that cluster's pools.
func (p *planner) planImages(ends map[string]catalog.Minor) {
	users := map[neededImage][]string{}
	for _, c := range p.site.Clusters {
		first := catalog.Minor(c.Minor + 1)
		if catalog.Minor(c.Minor) == p.finalMinor && p.exactVersion() != "" {
			first--
		}
		for minor := first; c.Minor != 0 && minor <= ends[c.Key]; minor++ {
			for _, os := range c.OperatingSystems {
				needed := neededImage{minor, minor.String(), os}
				if minor == p.finalMinor && p.exactVersion() != "" {
					needed.version = p.exactVersion()
				}
				users[needed] = append(users[needed], c.Key)
			}
		}
	}
	if len(users) == 0 {
		return
	}
	p.draft.heading("Node images")
	if p.site.UnreadReleases != "" {
		p.warn(checkImage, "Supervisor", "The Supervisor's Kubernetes releases could not be read, so the list may have node images that the site holds.",
			"Plan as a user who may list releases and OSImages.", p.site.UnreadReleases)
	}
	for _, needed := range slices.SortedFunc(maps.Keys(users), func(a, b neededImage) int {
		if a.minor != b.minor {
			return int(a.minor - b.minor)
		}
		return strings.Compare(a.os, b.os)
	}) {
		held := p.site.Releases[needed.os]
		if i := slices.IndexFunc(held, func(release string) bool { return nodeimage.Covers(needed.version, release) }); i >= 0 {
			p.draft.note(fmt.Sprintf("Left out: Kubernetes %s on %s, which the Supervisor has as the release %s.", needed.version, needed.os, held[i]))
			continue
		}
		if name, _, _ := strings.Cut(needed.os, "-"); name != "photon" && name != "ubuntu" {
			p.draft.note(fmt.Sprintf("Not listed: Kubernetes %s on %s, which the vendor does not publish.", needed.version, needed.os))
			p.warn(checkImage, needed.version+" on "+needed.os, "The vendor publishes only Photon and Ubuntu images, so the list lacks this one.",
				"Build the image, and import it into the content library.", "For "+someOf(users[needed], shownClusters))
			continue
		}
		p.draft.item(nodeImageEntry, needed.version, fmt.Sprintf("The newest node image of Kubernetes %s on %s, for %s.", needed.version, needed.os, someOf(users[needed], shownClusters)))
		p.draft.option("os", needed.os)
		p.draft.option("library", nodeimage.VendorLibrary)
	}
}

// exactVersion is Kubernetes where that has a patch, else "".
func (p *planner) exactVersion() string {
	if version := strings.TrimSpace(p.Kubernetes); nodeimage.IsVersion(version) && strings.Count(version, ".") > 1 {
		return version
	}
	return ""
}
