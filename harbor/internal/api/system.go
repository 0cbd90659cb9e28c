package api

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/goharbor/go-client/pkg/sdk/v2.0/client/systeminfo"

	"github.com/vks-airlock/vks-airlock/internal/registry"
)

// LogIn tests the credentials. Only a request without a scope does: with one, Harbor treats a bad login as anonymous.
func (c *Client) LogIn(ctx context.Context) error {
	_, err := c.token(ctx, url.Values{"service": {registry.HarborService}})
	return err
}

// Actions returns what the login may do in a repository, such as "pull" and "push". It writes nothing:
// Harbor states the answer in the token that it issues.
func (c *Client) Actions(ctx context.Context, repository string) ([]string, error) {
	token, err := c.token(ctx, url.Values{"service": {registry.HarborService}, "scope": {"repository:" + repository + ":pull,push"}})
	if err != nil {
		return nil, err
	}
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return nil, errors.New("the token from Harbor is not a JWT")
	}
	var claims struct {
		Access []struct {
			Name    string
			Actions []string
		}
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err == nil {
		err = json.Unmarshal(payload, &claims)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the token from Harbor: %w", err)
	}
	for _, access := range claims.Access {
		if access.Name == repository {
			return access.Actions, nil
		}
	}
	return nil, nil
}

func (c *Client) token(ctx context.Context, query url.Values) (string, error) {
	request, err := c.newGet(ctx, "/service/token", query)
	if err != nil {
		return "", err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return "", plain(err)
	}
	defer response.Body.Close()
	var answer struct{ Token string }
	if json.NewDecoder(response.Body).Decode(&answer) != nil || answer.Token == "" {
		return "", errors.New("GET /service/token: the answer holds no token")
	}
	return answer.Token, nil
}

// Version is Harbor's own, such as "v2.15.2-a1b2c3". It is empty where Harbor does not show it.
type Version string

// Before reports whether the version is known to be older than major.minor.
func (v Version) Before(major, minor int) bool {
	var gotMajor, gotMinor int
	if _, err := fmt.Sscanf(strings.TrimPrefix(string(v), "v"), "%d.%d", &gotMajor, &gotMinor); err != nil {
		return false
	}
	return gotMajor < major || gotMajor == major && gotMinor < minor
}

// Product names the Harbor, with its release but not its build: "Harbor v2.15.2".
func (v Version) Product() string {
	release, _, _ := strings.Cut(string(v), "-")
	return strings.TrimSpace("Harbor " + release)
}

// System holds the settings of the whole Harbor.
type System struct {
	Version Version
	// ReadOnly is nil where Harbor does not show it.
	ReadOnly *bool
}

// System reads the settings that any login may see.
func (c *Client) System(ctx context.Context) (System, error) {
	answer, err := systeminfo.New(c.runtime, nil, nil).GetSystemInfo(ctx, &systeminfo.GetSystemInfoParams{})
	if err != nil {
		return System{}, plain(err)
	}
	return System{Version: Version(text(answer.Payload.HarborVersion)), ReadOnly: answer.Payload.ReadOnly}, nil
}

func text(optional *string) string {
	if optional == nil {
		return ""
	}
	return *optional
}
