package oci

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	blob := `{"digest":"sha256:` + strings.Repeat("a", 64) + `","size":1}`
	f.Add([]byte(`{"schemaVersion":2,"config":` + blob + `,"layers":[` + blob + `]}`))
	f.Add([]byte(`{"schemaVersion":2,"manifests":[` + blob + `]}`))
	f.Add([]byte(`{"schemaVersion":2,"manifests":[{"digest":"../../x"}]}`))
	f.Add([]byte(`{"schemaVersion":2,"config":` + blob + `,"manifests":[]}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		m, err := Parse(raw)
		if err != nil {
			return
		}
		if m.Config != nil && m.Manifests != nil || m.Config == nil && m.Layers != nil {
			t.Fatal("accepted as both an image and an index")
		}
		for _, d := range slices.Concat(m.Layers, m.Manifests) {
			if !IsDigest(d.Digest) || d.Size < 0 {
				t.Fatalf("accepted %+v", d)
			}
		}
	})
}

func TestAManifestOfEmptyDescriptorsIsRefusedAtTheFirst(t *testing.T) {
	raw := []byte(`{"schemaVersion":2,"manifests":[` + strings.Repeat("{},", 1_000_000) + `{}]}`)
	var m Manifest
	if err := json.Unmarshal(raw, &m); err == nil || len(m.Manifests) > 1 {
		t.Errorf("%d descriptors were kept, with %v", len(m.Manifests), err)
	}
}
