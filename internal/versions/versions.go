// Package versions compares the versions of VKS, Kubernetes and add-ons with ranges.
package versions

import (
	"fmt"
	"strings"

	"github.com/blang/semver/v4"
)

// Parse drops a leading "v", the build metadata, and "-embedded", which semver would put below its own release.
func Parse(version string) (semver.Version, error) {
	core, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(version), "v"), "+")
	parsed, err := semver.Parse(strings.TrimSuffix(core, "-embedded"))
	if err != nil {
		return semver.Version{}, fmt.Errorf("%q is not a version such as 3.6.3", version)
	}
	return parsed, nil
}

// Satisfies reports whether the version lies in the range. An empty range allows any.
func Satisfies(version, constraint string) (bool, error) {
	parsed, err := Parse(version)
	if err != nil {
		return false, err
	}
	if strings.TrimSpace(constraint) == "" {
		return true, nil
	}
	satisfied := false
	// The library panics on an empty alternative, so each one is parsed by itself. Helm joins bounds with commas.
	for alternative := range strings.SplitSeq(strings.ReplaceAll(constraint, ",", " "), "||") {
		allows, err := semver.ParseRange(strings.TrimSpace(alternative))
		if err != nil || allows == nil {
			return false, fmt.Errorf("%q is not a version range such as >=3.3.0", constraint)
		}
		satisfied = satisfied || allows(parsed)
	}
	return satisfied, nil
}
