package source

import (
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/testbed"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
	"github.com/vks-airlock/vks-airlock/internal/testbed/saved"
)

func TestMayName(t *testing.T) {
	service := sample.ServiceYAML("3.6.3", "Harbor.corp:443/vks/a:1")
	for text, want := range map[string]bool{
		"# a note\n" + service:                                                  true,
		`{"bundle": {"image": "harbor.corp/vks/a:1"}}`:                          true,
		"items:\n- chart: oci://harbor.corp/vks/a:1":                            true,
		"image: my-harbor.corp/a:1":                                             false,
		"# was image: harbor.corp/a:1\nimage: b.corp/a:1":                       false,
		"- source: '" + testbed.WriteFile(t, "vks.yaml", []byte(service)) + "'": true,
	} {
		for form, save := range saved.Forms() {
			if got := MayName(testbed.WriteFile(t, "file.yaml", save(text)), "harbor.corp"); got != want {
				t.Errorf("%s: got %v for:\n%s", form, got, text)
			}
		}
	}
}
