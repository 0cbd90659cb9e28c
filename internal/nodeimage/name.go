// Package nodeimage reads and writes a library of node images, in the layout that vCenter subscribes to,
// and checks an image's manifest and signature.
package nodeimage

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Name is what the vendor puts in an item's name, which is ob-BUILD-OS-RELEASE.
type Name struct {
	Build int
	// OS is such as photon-5-amd64, and Release such as v1.36.2+vmware.2-vkr.3.
	OS, Release string
}

var (
	namePattern    = regexp.MustCompile(`^(?:ob-(\d{1,15})-)?(.+?)-(v1\.\d+\.\d+.*)$`)
	versionPattern = regexp.MustCompile(`^v?1\.\d+(\.\d+((\+|---)[\w.-]+)?)?$`)
	numberPattern  = regexp.MustCompile(`\d+`)
)

// ParseName returns the zero Name for an item that is not named in the vendor's way.
func ParseName(item string) Name {
	match := namePattern.FindStringSubmatch(item)
	if match == nil {
		return Name{}
	}
	build, _ := strconv.Atoi(match[1]) // Without one it is 0.
	return Name{Build: build, OS: match[2], Release: asRelease(match[3])}
}

// IsVersion reports whether text is a minor, a version or a release, and so no item's name.
func IsVersion(text string) bool { return versionPattern.MatchString(text) }

func asRelease(version string) string {
	return "v" + strings.TrimPrefix(strings.Replace(version, "---", "+", 1), "v")
}

// Covers reports whether release is version as far as that goes: 1.35 covers v1.35.6+vmware.2-vkr.3, and 1.3 does not.
func Covers(version, release string) bool {
	rest, ok := strings.CutPrefix(asRelease(release), asRelease(version))
	return ok && (rest == "" || strings.ContainsAny(rest[:1], ".+-"))
}

// Runs reports whether the image has an OS given as photon, ubuntu-2204 or ubuntu-22.04.
func (n Name) Runs(os string) bool {
	words := func(text string) string { return "-" + strings.ToLower(strings.ReplaceAll(text, ".", "")) + "-" }
	return strings.Contains(words(n.OS), words(os))
}

// compare orders by the numbers in the release, so that 1.35.10 follows 1.35.9, and then by the build.
func (n Name) compare(other Name) int {
	return cmp.Or(slices.Compare(n.numbers(), other.numbers()), cmp.Compare(n.Build, other.Build))
}

func (n Name) numbers() (numbers []int) {
	// That an image is FIPS says nothing of its age.
	for _, digits := range numberPattern.FindAllString(strings.Replace(n.Release, "-fips.1", "", 1), -1) {
		number, _ := strconv.Atoi(digits) // One that is too large counts as the largest.
		numbers = append(numbers, number)
	}
	return numbers
}
