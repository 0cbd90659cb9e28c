package upgrade

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/vks-airlock/vks-airlock/internal/estate"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/checks"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/snapshot"
)

// noteImages says what each cluster's pools run, and which releases the Supervisor has an image of for those.
func noteImages(found *estate.Installation, in *checks.Input) {
	releases, releasesGap := snapshot.Releases(in.Supervisor)
	_, imagesGap := snapshot.OSImages.All(in.Supervisor)
	found.Releases, found.UnreadReleases = map[string][]string{}, whyBlind(releasesGap, imagesGap)
	for i, c := range in.Clusters {
		for _, os := range c.OperatingSystems() {
			found.Clusters[i].OperatingSystems = append(found.Clusters[i].OperatingSystems, os.Name)
			selector, err := labels.Parse(os.Selector)
			if _, isKnown := found.Releases[os.Name]; isKnown || err != nil {
				continue
			}
			found.Releases[os.Name] = nil
			for _, release := range releases {
				// A release is not Compatible before VKS has been upgraded, so only Ready counts.
				if !release.Status.Conditions.Get("Ready").False() && slices.ContainsFunc(release.Spec.OSImages, func(ref snapshot.Ref) bool {
					image, _ := snapshot.OSImages.Get(in.Supervisor, "", ref.Name)
					return image != nil && selector.Matches(labels.Merge(release.Labels, image.Labels))
				}) {
					found.Releases[os.Name] = append(found.Releases[os.Name], release.Name)
				}
			}
		}
	}
}
