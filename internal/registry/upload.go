package registry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"

	"golang.org/x/time/rate"

	"github.com/vks-airlock/vks-airlock/internal/oci"
)

// Upload stores a blob in two requests, and calls pause between them. After a fault it starts over
// with a new call to open: Harbor cannot continue an upload whose last answer was lost.
func (r *Repository) Upload(ctx context.Context, blob oci.Descriptor, pause func(), open func() io.ReadCloser) error {
	return r.client.retry(ctx, r.slots, func() error {
		started, err := r.send(ctx, request{method: http.MethodPost, path: "blobs/uploads/", want: []int{http.StatusAccepted}})
		if err != nil {
			return err
		}
		discard(started)
		location, err := started.Location()
		if err != nil {
			return final{errors.New("the registry accepted an upload, but did not say where to send it")}
		}
		if location.RawQuery != "" {
			location.RawQuery += "&"
		}
		location.RawQuery += "digest=" + url.QueryEscape(blob.Digest)
		pause()
		finished, err := r.send(ctx, request{
			method: http.MethodPut, path: location.String(), header: http.Header{"Content-Type": {"application/octet-stream"}},
			body: func() io.ReadCloser { return newUploadBody(ctx, open(), r.client.upload) }, size: blob.Size,
			want: []int{http.StatusCreated, http.StatusNoContent},
		})
		if answer, ok := errors.AsType[*StatusError](err); ok && answer.Status == http.StatusNotFound {
			// The registry has forgotten the upload, so a new one may work.
			return errors.New(answer.Error())
		}
		if err == nil {
			discard(finished)
		}
		return err
	})
}

// uploadBody can be closed during a read, which net/http does when the server answers early.
type uploadBody struct {
	ctx    context.Context
	limit  *rate.Limiter
	mu     sync.Mutex
	source io.ReadCloser
	closed bool
}

func newUploadBody(ctx context.Context, source io.ReadCloser, limit *rate.Limiter) *uploadBody {
	return &uploadBody{ctx: ctx, source: source, limit: limit}
}

func (b *uploadBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return 0, io.ErrClosedPipe
	}
	n, err := readLimited(b.ctx, b.limit, b.source, p)
	if err != nil && !errors.Is(err, io.EOF) {
		// The source has had its own retries.
		err = final{err}
	}
	return n, err
}

func (b *uploadBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	return b.source.Close()
}

// Mount links a blob from another repository of the same registry, and reports whether that worked.
// Where it did not, as across Harbor projects that the login cannot read, the caller uploads.
func (r *Repository) Mount(ctx context.Context, digest string, source *Repository) bool {
	from := source.name
	if from.RegistryStr() != r.name.RegistryStr() || from.Name() == r.Name() {
		return false
	}
	resp, err := r.send(ctx, request{
		method: http.MethodPost, path: "blobs/uploads/?" + url.Values{"mount": {digest}, "from": {from.RepositoryStr()}}.Encode(),
		session: r.client.session(r.name, r.name.Scope("pull,push"), from.Scope("pull")), want: []int{http.StatusCreated},
	})
	if err == nil {
		discard(resp)
	}
	return err == nil
}
