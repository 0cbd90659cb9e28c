package inventory

import (
	"maps"
	"slices"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/holdings"
)

// holdings lists what was seen to be there, and nothing of who uses it.
func (s *stock) holdings() *holdings.File {
	file := &holdings.File{Registry: s.Registry, Time: time.Now().UTC().Truncate(time.Second), Repositories: []holdings.Repository{}}
	for _, repo := range s.repositories {
		saved := holdings.Repository{Name: repo.Name()}
		var manifests, blobs []map[string]bool
		for _, r := range repo.roots {
			if r.isRelease() && r.Digest != "" {
				saved.Releases = append(saved.Releases, holdings.Release{Digest: r.Digest, Tags: r.Tags, Whole: r.Whole == yes})
			}
			manifests, blobs = append(manifests, r.manifests), append(blobs, r.blobs)
		}
		if saved.Manifests, saved.Blobs = heldByAll(manifests), heldByAll(blobs); len(saved.Manifests) > 0 {
			file.Repositories = append(file.Repositories, saved)
		}
	}
	return file
}

// heldByAll leaves out a digest that any root has missed, since another may have read only its first byte.
func heldByAll(sets []map[string]bool) []string {
	held := map[string]bool{}
	for _, set := range sets {
		for digest, isHeld := range set {
			wasHeld, isSeen := held[digest]
			held[digest] = isHeld && (wasHeld || !isSeen)
		}
	}
	maps.DeleteFunc(held, func(_ string, isHeld bool) bool { return !isHeld })
	return slices.Sorted(maps.Keys(held))
}
