package testbed

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
)

// CollectGarbage runs the registry's own garbage collection, which removes the blobs that no manifest names.
func (r *Registry) CollectGarbage(t testing.TB) {
	t.Helper()
	config := WriteFile(t, "collect.yaml", fmt.Appendf(nil, "version: 0.1\nstorage: {filesystem: {rootdirectory: %q}, delete: {enabled: true}}\n", r.storage))
	if out, err := exec.Command(Program(t, "registry"), "garbage-collect", config).CombinedOutput(); err != nil {
		t.Fatalf("collecting garbage: %v\n%s", err, out)
	}
}

// Manifests reads from the registry's storage the digests that a repository has, with a tag or without.
func (r *Registry) Manifests(repositoryPath string) (digests []string) {
	links, _ := filepath.Glob(filepath.Join(r.storage, "docker/registry/v2/repositories", repositoryPath, "_manifests/revisions/sha256/*/link"))
	for _, link := range links {
		digests = append(digests, "sha256:"+filepath.Base(filepath.Dir(link)))
	}
	return digests
}

// BlobFiles returns every file that holds a blob or a manifest.
func (r *Registry) BlobFiles() []string {
	files, _ := filepath.Glob(filepath.Join(r.storage, "docker/registry/v2/blobs/sha256/*/*/data"))
	return files
}
