package nodeimage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/retry"
)

// Image returns an item's files, which are fetched as they are read.
func (l *Library) Image(ctx context.Context, it Item) (Image, error) {
	image := Image{Name: it.Name}
	for _, entry := range it.Files {
		if len(entry.Hrefs) == 0 || entry.Size <= 0 || entry.Size > 1<<50 {
			return image, fmt.Errorf("the library gives %.200q no href, or no size", entry.Name)
		}
		address, err := l.locate(entry.Hrefs[0])
		if err != nil {
			return image, err
		}
		image.Files = append(image.Files, File{Name: entry.Name, Size: entry.Size, Open: func(offset int64) (io.ReadCloser, error) {
			return &resumingReader{ctx: ctx, library: l, address: address, offset: offset, size: entry.Size, backoff: l.client.Policy().Backoff(l.gate)}, nil
		}})
	}
	return image, nil
}

// resumingReader ends only at the size that the index gives, since the vendor's server can end a 200 early.
type resumingReader struct {
	ctx          context.Context
	library      *Library
	address      *url.URL
	offset, size int64
	backoff      retry.Backoff

	body  io.Closer
	paced io.Reader
}

func (r *resumingReader) Read(p []byte) (n int, err error) {
	for r.offset < r.size && len(p) > 0 {
		if r.body == nil {
			err = r.request()
		}
		if r.body != nil {
			n, err = r.paced.Read(p[:min(int64(len(p)), r.size-r.offset)])
			if r.offset += int64(n); err != nil {
				r.Close()
				err = fmt.Errorf("%w at byte %d of %d: %s", retry.ErrCut, r.offset, r.size, err.Error())
			}
		}
		switch {
		case n > 0:
			r.backoff.Reset()
			return n, nil
		case oci.IsDamaged(err):
			return 0, err
		case err != nil:
			if err = r.backoff.Wait(r.ctx, err); errors.Is(err, io.EOF) {
				return 0, errors.New(err.Error()) // A connection's end must not read as the file's.
			} else if err != nil {
				return 0, err
			}
		}
	}
	if r.offset < r.size {
		return 0, nil
	}
	return 0, io.EOF
}

func (r *resumingReader) request() error {
	resp, err := r.library.get(r.ctx, r.address, r.offset)
	if retry.Status(err) == http.StatusRequestedRangeNotSatisfiable {
		return oci.Damaged("the server's copy is shorter than the %d bytes that the index gives", r.size)
	} else if err != nil {
		return err
	}
	paced := r.library.client.Paced(r.ctx, resp.Body)
	start, err := r.startOf(resp)
	if err == nil {
		// A server that ignores Range sends it all again.
		if _, err = io.CopyN(io.Discard, paced, r.offset-start); err != nil {
			err = fmt.Errorf("%w before byte %d of %d, and the server cannot resume: %s", retry.ErrCut, r.offset, r.size, err.Error())
		}
	}
	if err != nil {
		resp.Body.Close()
		return err
	}
	r.body, r.paced = resp.Body, paced
	return nil
}

// startOf returns the offset of an answer's first byte.
func (r *resumingReader) startOf(resp *http.Response) (start int64, err error) {
	total := resp.ContentLength
	if resp.StatusCode == http.StatusPartialContent {
		var last int64
		total = r.size
		if n, _ := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d/%d", &start, &last, &total); n < 2 || start < 0 || start > r.offset {
			return 0, errors.New("the server answered with another range than was asked for")
		}
	}
	switch {
	case total != r.size && retry.CheckNoWebPage(resp) != nil:
		return 0, retry.WebPage(resp)
	case total > r.size:
		return 0, oci.Damaged("the server's copy has %d bytes, where the index gives %d", total, r.size)
	}
	return start, nil
}

func (r *resumingReader) Close() error {
	if r.body != nil {
		r.body.Close()
		r.body = nil
	}
	return nil
}
