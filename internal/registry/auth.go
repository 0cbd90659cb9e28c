package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

const formType = "application/x-www-form-urlencoded"

type host struct {
	name          string
	reads, writes *slots
	greeting      once[greeting]
}

// greeting is what GET /v2/ tells about a registry.
type greeting struct {
	scheme    string
	challenge challenge
}

type challenge struct{ kind, realm, service string }

var challengeParameter = regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^,\s]*))`)

func parseChallenge(header http.Header) challenge {
	var found challenge
	for _, value := range header.Values("Www-Authenticate") {
		kind, parameters, _ := strings.Cut(value, " ")
		switch strings.ToLower(kind) {
		case "basic":
			found.kind = "basic"
		case "bearer":
			found.kind = "bearer"
			for _, m := range challengeParameter.FindAllStringSubmatch(parameters, -1) {
				switch strings.ToLower(m[1]) {
				case "realm":
					found.realm = m[2] + m[3]
				case "service":
					found.service = m[2] + m[3]
				}
			}
			return found
		}
	}
	return found
}

func (c *Client) greet(ctx context.Context, h *host) (greeting, error) {
	return h.greeting.get(ctx, func() (g greeting, err error) {
		err = c.retry(ctx, nil, func() error {
			g, err = c.ping(ctx, "https", h.name)
			if err != nil && c.config.AllowHTTP && Status(err) == 0 && !isCertificateError(err) {
				g, err = c.ping(ctx, "http", h.name)
			}
			if errors.Is(err, syscall.ECONNREFUSED) {
				// On first contact this is a wrong address, not a restart.
				return final{err}
			}
			return err
		})
		return g, err
	})
}

func (c *Client) ping(ctx context.Context, scheme, hostname string) (greeting, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+hostname+"/v2/", nil)
	if err != nil {
		return greeting{}, final{err}
	}
	resp, err := c.roundTrip(req, func() {})
	if err != nil {
		return greeting{}, err
	}
	defer discard(resp)
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusUnauthorized {
		err := c.statusError(resp)
		if !isPassing(err) {
			// The status is left behind, so that it does not read as an answer about some image.
			return greeting{}, final{fmt.Errorf("%s does not answer as a registry (is a proxy in the way?): %s", hostname, err.Error())}
		}
		return greeting{}, err
	}
	return greeting{scheme, parseChallenge(resp.Header)}, nil
}

type sessionKey struct{ repository, scopes string }

// session holds the Authorization header for one repository, so that a token is fetched once and renewed in time.
type session struct {
	repo   name.Repository
	scopes []string

	credentials once[authn.AuthConfig]
	// proven is set once the registry has accepted a request.
	proven    atomic.Bool
	anonymous atomic.Bool

	mu        sync.Mutex
	challenge challenge
	header    string
	serial    int
	renewAt   time.Time
	refusal   error
}

func (c *Client) session(repo name.Repository, scopes ...string) *session {
	key := sessionKey{repo.Name(), strings.Join(scopes, " ")}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessions[key] == nil {
		c.sessions[key] = &session{repo: repo, scopes: scopes}
	}
	return c.sessions[key]
}

// authorize returns the header to send, and its serial number for reject.
func (c *Client) authorize(ctx context.Context, s *session, greeted challenge) (string, int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.challenge = cmp.Or(s.challenge, greeted)
	if s.challenge.kind == "" || s.refusal != nil || time.Now().Before(s.renewAt) {
		return s.header, s.serial, s.refusal
	}
	auth, err := s.credentials.get(ctx, func() (authn.AuthConfig, error) { return c.Credentials(ctx, s.repo) })
	if err != nil {
		return "", 0, final{err}
	}
	s.anonymous.Store(auth == authn.AuthConfig{})
	lifetime := 24 * time.Hour
	switch {
	case auth.RegistryToken != "":
		s.header = "Bearer " + auth.RegistryToken
	case s.challenge.kind == "bearer":
		var token string
		if token, lifetime, err = c.fetchToken(ctx, s, auth); err != nil {
			if !isPassing(err) && ctx.Err() == nil {
				// Asking again with a wrong password would lock the account.
				s.refusal = err
			}
			return "", 0, err
		}
		s.header = "Bearer " + token
	case auth.Username != "":
		s.header = "Basic " + basicAuth(auth)
	}
	s.serial++
	s.renewAt = time.Now().Add(lifetime * 3 / 4)
	return s.header, s.serial, nil
}

// reject notes a 401 for the header with this serial number, and reports whether another header could do better.
func (s *session) reject(serial int, offered challenge) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if serial != s.serial {
		return true
	}
	// Harbor gives an anonymous token for a wrong password, and each one is a failed login that counts towards a lockout.
	if serial > 0 && !s.proven.Load() && (serial > 1 || offered.kind != "bearer") {
		return false
	}
	// It answers a bad token with a Basic challenge, which must not displace its token service.
	if s.challenge.kind == "" || offered.kind == "bearer" {
		s.challenge = offered
	} else if s.challenge.kind == "basic" && serial > 0 {
		return false
	}
	s.renewAt = time.Time{}
	return s.challenge.kind != ""
}

func (c *Client) fetchToken(ctx context.Context, s *session, auth authn.AuthConfig) (string, time.Duration, error) {
	req, err := tokenRequest(ctx, s, auth)
	if err != nil {
		return "", 0, final{fmt.Errorf("%s names a token service that cannot be used: %w", s.repo.RegistryStr(), err)}
	}
	resp, err := c.roundTrip(req, func() {})
	if err != nil {
		return "", 0, err
	}
	defer discard(resp)
	if resp.StatusCode != http.StatusOK {
		answer := c.statusError(resp)
		answer.anonymous = s.anonymous.Load()
		return "", 0, &loginError{s.repo.RegistryStr(), answer}
	}
	var answer struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
		ExpiresIn   int    `json:"expires_in"`
	}
	err = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&answer)
	token := cmp.Or(answer.Token, answer.AccessToken)
	if err != nil || token == "" {
		return "", 0, fmt.Errorf("the token service at %s gave no token", req.URL.Host)
	}
	c.secrets.add(token)
	return token, time.Duration(cmp.Or(answer.ExpiresIn, 60)) * time.Second, nil
}

func tokenRequest(ctx context.Context, s *session, auth authn.AuthConfig) (*http.Request, error) {
	realm, err := url.Parse(s.challenge.realm)
	if err != nil || realm.Host == "" {
		return nil, fmt.Errorf("%q is not a URL", s.challenge.realm)
	}
	if auth.IdentityToken != "" {
		form := url.Values{
			"grant_type": {"refresh_token"}, "refresh_token": {auth.IdentityToken}, "client_id": {userAgent},
			"service": {s.challenge.service}, "scope": {strings.Join(s.scopes, " ")},
		}
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, realm.String(), strings.NewReader(form.Encode()))
		if err == nil {
			req.Header.Set("Content-Type", formType)
		}
		return req, err
	}
	query := realm.Query()
	query.Set("service", s.challenge.service)
	query["scope"] = s.scopes
	realm.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, realm.String(), nil)
	if err == nil && auth.Username != "" {
		req.SetBasicAuth(auth.Username, auth.Password)
	}
	return req, err
}
