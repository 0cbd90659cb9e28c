package lockfile

import (
	"slices"
	"strings"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/testbed/saved"
)

var (
	digest     = "@sha256:" + strings.Repeat("a", 64)
	bundleLock = "---\napiVersion: imgpkg.carvel.dev/v1alpha1\nkind: BundleLock\nbundle:\n  image: harbor.corp/vks" + digest + "\n  tag: 3.10\n---\n"
	imagesLock = "apiVersion: imgpkg.carvel.dev/v1alpha1\nkind: ImagesLock\nimages:\n- image: nginx" + digest + "\n"
)

func TestLocksReadTheSameHoweverTheyWereSaved(t *testing.T) {
	for form, save := range saved.Forms() {
		if lock, err := Parse("lock.yml", save(bundleLock)); err != nil || lock.Bundle != "harbor.corp/vks:3.10"+digest {
			t.Errorf("%s: %+v, %v", form, lock, err)
		}
		if lock, err := Parse("lock.yml", save(imagesLock)); err != nil || !slices.Equal(lock.References(), []string{"index.docker.io/library/nginx" + digest}) {
			t.Errorf("%s: %+v, %v", form, lock, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(bundleLock))
	f.Add([]byte(imagesLock))
	f.Fuzz(func(t *testing.T, data []byte) {
		lock, err := Parse("lock.yml", data)
		if err != nil {
			if !problem.IsInput(err) {
				t.Fatalf("not an input error: %v", err)
			}
			return
		}
		references := lock.References()
		if references == nil {
			references = []string{lock.Bundle}
		}
		for _, reference := range references {
			if ref, err := registry.ParseReference(reference); err != nil || ref.Digest == "" {
				t.Fatalf("accepted %q", reference)
			}
		}
	})
}
