package carvel

import (
	"bytes"
	"strings"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
)

func FuzzImages(f *testing.F) {
	f.Add(".imgpkg/images.yml", sample.ImagesLock("nginx@sha256:"+strings.Repeat("a", 64)))
	f.Add("./.imgpkg/images.yml", sample.ImagesLock("harbor.corp/vks:tag"))
	f.Fuzz(func(t *testing.T, name, text string) {
		if strings.ContainsRune(name, 0) || strings.HasSuffix(name, "/") {
			return
		}
		images, err := Images(bytes.NewReader(sample.Layer(name, text)))
		if err != nil && !oci.IsDamaged(err) {
			t.Fatalf("not reported as damage: %v", err)
		}
		for _, image := range images {
			if !oci.IsDigest(DigestOf(image)) {
				t.Fatalf("accepted %q", image)
			}
		}
	})
}

func TestLocationsMustListExactlyTheBundlesImages(t *testing.T) {
	image, bundle := Location{"h.x/a@sha256:1", false}, Location{"h.x/b@sha256:2", true}
	_, _, layer := LocationsImage([]Location{bundle, image})
	for says, want := range map[string][]Location{
		"":               {image, bundle},
		"does not list":  {image, bundle, {"h.x/c@sha256:3", false}},
		"isBundle: true": {image, {bundle.Image, false}},
		"lists 2 images": {image},
	} {
		if err := compareLocations(layer, want); (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("want %q, got %v", says, err)
		}
	}
}
