// Package api reads and writes the few parts of Harbor's API that the checks need.
package api

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	openapi "github.com/go-openapi/runtime/client"

	"github.com/vks-airlock/vks-airlock/internal/retry"
)

const pageSize = int64(100) // Harbor refuses more.

// Login is a user's or a robot's credentials. The zero value is anonymous.
type Login struct{ Username, Password string }

// Client talks to one Harbor as one login.
type Client struct {
	origin    url.URL
	login     Login
	transport http.RoundTripper
	http      *http.Client
	runtime   *openapi.Runtime
}

// New returns an anonymous client for the Harbor at origin. The transport is the registry client's API.
func New(origin url.URL, transport http.RoundTripper) *Client {
	return (&Client{origin: origin, transport: transport}).As(Login{})
}

// As returns a client for the same Harbor with another login.
func (c *Client) As(login Login) *Client {
	// No cookie jar: a session cookie would switch Harbor's CSRF checks on.
	client := &http.Client{Transport: loginTransport{c.transport, login}}
	runtime := openapi.NewWithClient(c.origin.Host, "/api/v2.0", []string{c.origin.Scheme}, client)
	runtime.Debug = false // A DEBUG variable in the environment would dump every exchange.
	return &Client{origin: c.origin, login: login, transport: c.transport, http: client, runtime: runtime}
}

// Username is the login's name, or "" for an anonymous client.
func (c *Client) Username() string { return c.login.Username }

// plain drops the wrapping that net/http puts around the transport's error.
func plain(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

type loginTransport struct {
	next  http.RoundTripper
	login Login
}

func (t loginTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.login != (Login{}) {
		request = request.Clone(request.Context())
		request.SetBasicAuth(t.login.Username, t.login.Password)
	}
	return t.next.RoundTrip(request)
}

func (c *Client) newGet(ctx context.Context, path string, query url.Values) (*http.Request, error) {
	target := c.origin
	target.Path, target.RawQuery = path, query.Encode()
	return http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
}

// allPages joins the pages of a list for as long as the Link header names a next one.
func allPages[T any](fetch func(page, size *int64) (items []*T, link string, err error)) ([]*T, error) {
	var all []*T
	page := int64(0)
	err := retry.Pages(func(string) (string, error) {
		page++
		items, link, err := fetch(&page, new(pageSize))
		if len(items) == 0 {
			link = ""
		}
		all = append(all, slices.DeleteFunc(items, func(item *T) bool { return item == nil })...)
		return link, plain(err)
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}
