package archive

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
)

func blobOf(data []byte) Blob {
	return Blob{oci.Digest(data), int64(len(data)), func(_ context.Context, span registry.Span) io.ReadCloser {
		return io.NopCloser(bytes.NewReader(data[span.Offset:][:span.Length]))
	}}
}

func TestBlobsOfEverySizeComeBackFromPartsOfEverySize(t *testing.T) {
	contents := Contents{Elements: []Element{{Image: &Image{}}}, Service: []byte("kind: Package")}
	for _, size := range []int{0, 1, 511, 512, 513, 4 << 20, 4<<20 + 1} {
		contents.Blobs = append(contents.Blobs, blobOf(bytes.Repeat([]byte{byte(size + 1)}, size)))
	}
	layout, err := Plan(contents)
	if err != nil {
		t.Fatal(err)
	}
	for _, partSize := range []int64{0, 1_000_003, layout.Size / 2, layout.Size, layout.Size + 1} {
		path := filepath.Join(t.TempDir(), "a.tar")
		if _, err := layout.Write(t.Context(), path, WriteOptions{PartSize: partSize, Workers: 3, Progress: func(int64, int64) {}}); err != nil {
			t.Fatal(err)
		}
		a, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, blob := range contents.Blobs {
			if err := CheckBlob(t.Context(), a.Blob(blob.Digest), blob.Digest); err != nil {
				t.Errorf("parts of %d, blob of %d: %v", partSize, blob.Size, err)
			}
		}
		if string(a.Service) != "kind: Package" || a.parts.size != layout.Size || len(a.DamagedParts()) > 0 {
			t.Errorf("parts of %d: service %q, size %d, damaged %q", partSize, a.Service, a.parts.size, a.DamagedParts())
		}
		a.Close()
	}
}

func TestHeaderOfAHugeBlobIsOneBlock(t *testing.T) {
	block := entryHeader(blobEntry(oci.Digest(nil)), 9<<30)
	if header, err := tar.NewReader(bytes.NewReader(block)).Next(); err != nil || header.Size != 9<<30 || len(block) != blockSize {
		t.Errorf("%d bytes, %+v, %v", len(block), header, err)
	}
}

func TestIndexPastTheLimitIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.tar")
	if err := os.WriteFile(path, entryHeader(indexEntry, MaxIndex+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, MaxIndex+4*blockSize); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(path); !problem.IsInput(err) || !bytes.Contains([]byte(err.Error()), []byte("limit of 1 GiB")) {
		t.Errorf("got %v", err)
	}
}
