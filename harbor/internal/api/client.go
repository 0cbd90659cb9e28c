// Package api reads and writes the few parts of Harbor's API that the checks need.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	openapi "github.com/go-openapi/runtime/client"
)

const (
	requestTimeout = time.Minute
	maxAnswer      = 16 << 20
	pageSize       = int64(100) // Harbor refuses more.
	maxPages       = 1000
)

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

// New returns an anonymous client for the Harbor at scheme://host. The transport must add no credentials of its own.
func New(scheme, host string, transport http.RoundTripper) *Client {
	return (&Client{origin: url.URL{Scheme: scheme, Host: host}, transport: retryingTransport{transport}}).As(Login{})
}

// As returns a client for the same Harbor with another login.
func (c *Client) As(login Login) *Client {
	// No cookie jar: a session cookie would switch Harbor's CSRF checks on.
	client := &http.Client{Transport: strictTransport{c.transport, login}, Timeout: requestTimeout}
	runtime := openapi.NewWithClient(c.origin.Host, "/api/v2.0", []string{c.origin.Scheme}, client)
	runtime.Debug = false // A DEBUG variable in the environment would dump every exchange.
	return &Client{origin: c.origin, login: login, transport: c.transport, http: client, runtime: runtime}
}

// Username is the login's name, or "" for an anonymous client.
func (c *Client) Username() string { return c.login.Username }

// StatusError is an answer other than success.
type StatusError struct {
	Request string
	Status  int
	Message string
}

func (e *StatusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %d %s", e.Request, e.Status, e.Message), " ")
}

// Status returns the HTTP status behind err, or 0 if Harbor did not answer.
func Status(err error) int {
	var refused *StatusError
	if errors.As(err, &refused) {
		return refused.Status
	}
	return 0
}

// plain drops the wrapping that net/http puts around a StatusError.
func plain(err error) error {
	var refused *StatusError
	if errors.As(err, &refused) {
		return refused
	}
	return err
}

// strictTransport logs in, and gives every refusal one error type, where the generated client has one for
// each operation and status. A redirect counts as a refusal, so the password never follows it to another host.
type strictTransport struct {
	next  http.RoundTripper
	login Login
}

func (t strictTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.login != (Login{}) {
		request = request.Clone(request.Context())
		request.SetBasicAuth(t.login.Username, t.login.Password)
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	refused := &StatusError{Request: request.Method + " " + request.URL.EscapedPath(), Status: response.StatusCode}
	var body struct{ Errors []struct{ Message string } }
	if json.NewDecoder(io.LimitReader(response.Body, 4096)).Decode(&body) == nil && len(body.Errors) > 0 {
		refused.Message = body.Errors[0].Message
	}
	// Some proxies echo the request in their errors.
	for _, secret := range []string{t.login.Password, strings.TrimPrefix(request.Header.Get("Authorization"), "Basic ")} {
		if secret != "" {
			refused.Message = strings.ReplaceAll(refused.Message, secret, "***")
		}
	}
	return nil, refused
}

func (c *Client) newGet(ctx context.Context, path string, query url.Values) (*http.Request, error) {
	target := c.origin
	target.Path, target.RawQuery = path, query.Encode()
	return http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
}

// allPages joins the pages of a list for as long as the Link header names a next one.
func allPages[T any](fetch func(page, size *int64) (items []*T, link string, err error)) ([]*T, error) {
	var all []*T
	for page := int64(1); page <= maxPages; page++ {
		items, link, err := fetch(&page, new(pageSize))
		if err != nil {
			return nil, plain(err)
		}
		for _, item := range items {
			if item != nil {
				all = append(all, item)
			}
		}
		if len(items) == 0 || !strings.Contains(link, `rel="next"`) {
			return all, nil
		}
	}
	return nil, fmt.Errorf("the list has more than %d pages", maxPages)
}
