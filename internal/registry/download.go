package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/retry"
)

// ErrNoRanges is the answer to a read with Span.Exact set, from a server that ignores Range.
var ErrNoRanges = errors.New("the server ignores Range")

// Span is a part of a blob.
type Span struct {
	Offset, Length int64
	// Exact refuses a server that would send the bytes before Offset too. Otherwise they are dropped.
	Exact bool
}

// ReadBlob returns a span of a blob. The request is made on the first read, and a read that is cut
// continues from its offset. The caller checks the digest.
func (r *Repository) ReadBlob(ctx context.Context, blob oci.Descriptor, span Span) io.ReadCloser {
	return &blobReader{
		ctx: ctx, repo: r, blob: blob, paths: append([]string{"blobs/" + blob.Digest}, blob.URLs...), rest: span,
		backoff: r.client.policy.Backoff(r.gate),
	}
}

type blobReader struct {
	ctx     context.Context
	repo    *Repository
	blob    oci.Descriptor
	paths   []string // in the registry, then where a non-distributable layer says that it is
	rest    Span
	body    io.ReadCloser
	backoff retry.Backoff
	// bodyBytes is what the current answer has given, and emptyAnswers how many in a row gave nothing.
	bodyBytes    int64
	emptyAnswers int
}

func (b *blobReader) Read(p []byte) (int, error) {
	for b.rest.Length > 0 && len(p) > 0 {
		n, err := b.attempt(p[:min(int64(len(p)), b.rest.Length)])
		if n > 0 {
			return n, nil
		}
		if err == nil {
			continue
		}
		if IsAbsent(err) && len(b.paths) > 1 && oci.IsForeign(b.blob.MediaType) {
			b.paths = b.paths[1:]
			continue
		}
		if oci.IsDamaged(err) {
			return 0, err
		}
		if err = b.backoff.Wait(b.ctx, err); err != nil {
			if b.emptyAnswers > 1 && b.rest.Offset == 0 && b.ctx.Err() == nil {
				return 0, errLost
			}
			return 0, err
		}
	}
	if b.rest.Length == 0 {
		return 0, io.EOF
	}
	return 0, nil
}

var errLost = oci.Damaged("the registry lists it, but sends none of its bytes")

func (b *blobReader) attempt(p []byte) (int, error) {
	if b.body == nil {
		if err := b.open(); err != nil {
			b.emptyAnswers = 0
			return 0, err
		}
	}
	n, err := readLimited(b.ctx, b.repo.client.download, b.body, p)
	b.rest.Offset += int64(n)
	b.rest.Length -= int64(n)
	b.bodyBytes += int64(n)
	if n > 0 {
		// Progress earns new attempts, so that a bad link only slows a large blob down.
		b.backoff.Reset()
		b.emptyAnswers = 0
	}
	if err == nil && b.rest.Length > 0 {
		return n, nil
	}
	b.Close()
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if b.bodyBytes == 0 && errors.Is(err, io.ErrUnexpectedEOF) {
		b.emptyAnswers++
	}
	if err != nil {
		err = fmt.Errorf("%w at byte %d, from %s: %w", retry.ErrCut, b.rest.Offset, b.repo.host.name, err)
	}
	return n, err
}

func (b *blobReader) open() error {
	q := request{method: http.MethodGet, path: b.paths[0], want: []int{http.StatusOK, http.StatusPartialContent}}
	if b.rest.Length < b.blob.Size {
		q.header = http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", b.rest.Offset, b.rest.Offset+b.rest.Length-1)}}
	}
	resp, err := b.repo.send(b.ctx, q)
	if Status(err) == http.StatusRequestedRangeNotSatisfiable {
		return oci.Damaged("it is shorter than the %d bytes that its manifest gives", b.blob.Size)
	}
	if err != nil {
		return err
	}
	if err := b.seek(resp); err != nil {
		resp.Body.Close()
		return err
	}
	b.body, b.bodyBytes = resp.Body, 0
	return nil
}

// seek checks that resp is about a blob of the right size, and moves to the wanted offset.
func (b *blobReader) seek(resp *http.Response) error {
	start, total := int64(0), resp.ContentLength
	if resp.StatusCode == http.StatusPartialContent {
		span, size, _ := strings.Cut(strings.TrimPrefix(resp.Header.Get("Content-Range"), "bytes "), "/")
		first, _, _ := strings.Cut(span, "-")
		var err error
		if start, err = strconv.ParseInt(first, 10, 64); err != nil || start < 0 || start > b.rest.Offset {
			return fmt.Errorf("%s answered with another range than was asked for", b.repo.host.name)
		}
		if total, err = strconv.ParseInt(size, 10, 64); err != nil {
			total = -1
		}
	}
	// Without a size, only its type tells a filter's notice from the blob.
	if kind := resp.Header.Get("Content-Type"); total != b.blob.Size && strings.HasPrefix(kind, "text/html") || total < 0 && strings.HasPrefix(kind, "text/") {
		return retry.WebPage(resp)
	}
	if total >= 0 && total != b.blob.Size {
		return oci.Damaged("it has %d bytes, where its manifest gives %d", total, b.blob.Size)
	}
	if start < b.rest.Offset && b.rest.Exact {
		return retry.Final(ErrNoRanges)
	}
	for skip, buffer := b.rest.Offset-start, []byte(nil); skip > 0; {
		if buffer == nil {
			buffer = make([]byte, 64<<10)
		}
		n, err := readLimited(b.ctx, b.repo.client.download, resp.Body, buffer[:min(int64(len(buffer)), skip)])
		if skip -= int64(n); err != nil && skip > 0 {
			return fmt.Errorf("the download from %s was cut, and the server cannot resume: %s", b.repo.host.name, err.Error())
		}
	}
	return nil
}

func (b *blobReader) Close() error {
	if b.body != nil {
		b.body.Close()
		b.body = nil
	}
	return nil
}

// ProbeBlob reads a blob's first byte. HEAD proves nothing: Harbor answers it from a cache, also for a lost blob.
func (r *Repository) ProbeBlob(ctx context.Context, blob oci.Descriptor) error {
	if blob.Size == 0 {
		return r.ClaimBlob(ctx, blob.Digest)
	}
	blob.URLs = nil
	reader := r.ReadBlob(ctx, blob, Span{Length: 1})
	defer reader.Close()
	_, err := io.ReadFull(reader, make([]byte, 1))
	return err
}

// ClaimBlob asks for a blob with HEAD. Harbor's garbage collection spares a blob that it has marked only
// if someone does so, and answers 404 for one that it is deleting, which a GET would still get.
func (r *Repository) ClaimBlob(ctx context.Context, digest string) error {
	_, _, err := r.call(ctx, request{method: http.MethodHead, path: "blobs/" + digest, want: []int{http.StatusOK}}, 0)
	return err
}
