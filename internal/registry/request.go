package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"
)

type request struct {
	method string
	// path is relative to the repository, or a whole URL that the registry handed out.
	path    string
	header  http.Header
	body    func() io.ReadCloser
	size    int64
	session *session // the repository's own by default
	want    []int
}

// send makes one attempt. An answer that is not wanted is a StatusError.
func (r *Repository) send(ctx context.Context, q request) (*http.Response, error) {
	greeting, err := r.client.greet(ctx, r.host)
	if err != nil {
		return nil, final{err}
	}
	if err := r.slots.outage.silence(); err != nil {
		return nil, err
	}
	base := &url.URL{Scheme: greeting.scheme, Host: r.host.name, Path: "/v2/" + r.name.RepositoryStr() + "/"}
	target, err := base.Parse(q.path)
	if err != nil {
		return nil, final{errors.New("the registry handed out an address that is not a URL")}
	}
	s := cmp.Or(q.session, r.session)
	for renewed := false; ; renewed = true {
		if err := r.slots.take(ctx); err != nil {
			return nil, err
		}
		authorization, serial, err := r.client.authorize(ctx, s, greeting.challenge)
		if err != nil {
			r.slots.give()
			return nil, err
		}
		req := q.build(ctx, target)
		if authorization != "" && sameOrigin(target, base) {
			req.Header.Set("Authorization", authorization)
		}
		resp, err := r.client.roundTrip(req, r.slots.give)
		if err != nil {
			return nil, err
		}
		if slices.Contains(q.want, resp.StatusCode) {
			r.slots.outage.end()
			s.proven.Store(true)
			return resp, nil
		}
		answer := r.client.statusError(resp)
		answer.anonymous = s.anonymous.Load()
		discard(resp)
		if answer.Status == http.StatusNotFound {
			s.proven.Store(true)
		}
		// Only the registry itself may ask for a login, not a host that it redirects to.
		if answer.Status != http.StatusUnauthorized || renewed || !sameOrigin(resp.Request.URL, base) ||
			!s.reject(serial, parseChallenge(resp.Header)) {
			return nil, answer
		}
	}
}

func (q request) build(ctx context.Context, target *url.URL) *http.Request {
	req := &http.Request{Method: q.method, URL: target, Header: http.Header{}}
	maps.Copy(req.Header, q.header)
	if q.size > 0 {
		req.ContentLength, req.Body = q.size, q.body()
		req.GetBody = func() (io.ReadCloser, error) { return q.body(), nil }
	}
	return req.WithContext(ctx)
}

// call sends q until it succeeds or cannot, and returns the answer's headers and at most limit+1 bytes of its body.
func (r *Repository) call(ctx context.Context, q request, limit int64) (header http.Header, body []byte, err error) {
	err = r.client.retry(ctx, r.slots, func() error {
		resp, err := r.send(ctx, q)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		header = resp.Header
		body, err = io.ReadAll(io.LimitReader(resp.Body, limit+1))
		return err
	})
	return header, body, err
}

// roundTrip calls done once, when the request fails or its body is closed.
func (c *Client) roundTrip(req *http.Request, done func()) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	resp, err := c.http.Do(req.WithContext(ctx))
	if err != nil {
		cancel(nil)
		done()
		// url.Error prints the query, which may hold a signed URL's secret.
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err
		}
		return nil, fmt.Errorf("%s %s: %w", req.Method, printable(req.URL), err)
	}
	body := &watchedBody{body: resp.Body, patience: c.config.Timeout}
	body.stall = time.AfterFunc(c.config.Timeout, func() {
		cancel(fmt.Errorf("%s stalled: no data for %s", req.URL.Host, c.config.Timeout))
	})
	body.stall.Stop()
	body.release = sync.OnceFunc(func() { cancel(nil); done() })
	resp.Body = body
	return resp, nil
}

// watchedBody ends a read that gets nothing for too long.
type watchedBody struct {
	body     io.ReadCloser
	patience time.Duration
	stall    *time.Timer
	release  func()
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.stall.Reset(b.patience)
	defer b.stall.Stop()
	return b.body.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.release()
	return b.body.Close()
}

// discard reads a short body to its end, so that the connection is kept.
func discard(resp *http.Response) {
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10)
	resp.Body.Close()
}
