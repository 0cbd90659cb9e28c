package bench

import (
	"path/filepath"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/testbed"
	"github.com/vks-airlock/vks-airlock/internal/testbed/imagetest"
	"github.com/vks-airlock/vks-airlock/internal/testbed/vcentertest"
)

// BenchmarkNodeImage reports the memory that a 6 GB disk takes, and a download's time as a multiple of the link's.
func BenchmarkNodeImage(b *testing.B) {
	s := newBench(b)
	build := func(b *testing.B, size int64, link link) (string, usage) {
		image, kit := imagetest.New("ob-1-photon-5-amd64-v1.35.0---vmware.1-vkr.1", size), filepath.Join(b.TempDir(), "kit")
		list := "kind: VKSAirlockKit\nformatVersion: 1\nitems:\n- nodeImage: " + image.Name + "\n  library: https://" + link.to(b, testbed.StartServer(b, imagetest.Handler(image))) + "/v2/latest/lib.json\n"
		return kit, measure(b, s.ours, "kit", "build", testbed.WriteFile(b, "kit.yaml", []byte(list)), "--to-dir", kit, "--registry-ca-cert-path", s.ca)
	}
	b.Run("link", func(b *testing.B) {
		const size = 1000 * mb
		_, used := build(b, size, wan)
		used.report(b, "build")
		b.ReportMetric(used.elapsed.Seconds()/(size/wan.total), "of-wire")
		b.ReportMetric(1.15, "target")
	})
	b.Run("memory", func(b *testing.B) {
		kit, used := build(b, 6000*mb, lan)
		used.report(b, "build")
		site := testbed.WriteFile(b, "site.yaml", vcentertest.Start(b).SiteFile(""))
		measure(b, s.ours, "kit", "load", kit, "--site", site, "--to-project", s.source.Host+"/site", "--output-dir", b.TempDir(), "--registry-ca-cert-path", s.ca).report(b, "load")
		b.ReportMetric(100, "target-MiB")
	})
}
