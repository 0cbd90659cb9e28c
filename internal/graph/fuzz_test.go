package graph

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/testbed"
)

// FuzzOpenArchive feeds in whole files, and with asIndex a manifest.json that no checksum protects, as in imgpkg's tars.
func FuzzOpenArchive(f *testing.F) {
	whole, err := os.ReadFile(filepath.Join(testbed.Root(f), "testdata", "archive-v1", "whole.tar"))
	if err != nil {
		f.Fatal(err)
	}
	entries := tar.NewReader(bytes.NewReader(whole))
	_, _ = entries.Next()
	index, _ := io.ReadAll(entries)
	f.Add(whole, false)
	f.Add(index, true)
	f.Fuzz(func(t *testing.T, data []byte, asIndex bool) {
		if asIndex {
			var wrapped bytes.Buffer
			writer := tar.NewWriter(&wrapped)
			_ = writer.WriteHeader(&tar.Header{Name: "manifest.json", Size: int64(len(data))})
			_, _ = writer.Write(data)
			_ = writer.Close()
			data = wrapped.Bytes()
		}
		g, err := OpenArchive(t.Context(), testbed.WriteFile(t, "a.tar", data), nil)
		if err != nil {
			if !problem.IsInput(err) {
				t.Fatalf("not an input error: %v", err)
			}
			return
		}
		defer g.Close()
		for _, a := range g.Artifacts {
			if a.Manifest != nil && oci.Digest(a.Raw) != a.Digest {
				t.Fatalf("%s was accepted with other content", a.Digest)
			}
			for _, blob := range a.Blobs() {
				if blob.Data != nil && oci.Digest(blob.Data) != blob.Digest {
					t.Fatalf("the blob %s was accepted with other content", blob.Digest)
				}
			}
		}
	})
}
