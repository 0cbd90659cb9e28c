package harbortest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// standIn plays Harbor's core in front of a real registry. As in Harbor, the registry keeps the bytes,
// and projects, logins, tags, links and quotas are kept here.
type standIn struct {
	release  [3]int
	registry *httputil.ReverseProxy
	api      *http.ServeMux

	mu         sync.Mutex
	readOnly   bool
	projects   []*project
	accounts   map[string]*account
	tokens     map[string]map[string][]string // token, repository, actions
	retentions []retentionPolicy
	uploads    map[string]int64 // bytes received, by upload ID
	blobSizes  map[string]int64
}

func newStandIn(version string, registry *url.URL, transport http.RoundTripper) (*standIn, error) {
	s := &standIn{
		accounts:  map[string]*account{standInAdmin.Username: {Login: standInAdmin, admin: true}},
		tokens:    map[string]map[string][]string{},
		uploads:   map[string]int64{},
		blobSizes: map[string]int64{},
	}
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &s.release[0], &s.release[1], &s.release[2]); err != nil {
		return nil, fmt.Errorf("version %q: %w", version, err)
	}
	s.registry = newProxy(registry, transport)
	s.api = s.apiRoutes()
	s.addProject("library", map[string]string{"public": "true"})
	return s, nil
}

func (s *standIn) before(minor, patch int) bool {
	return slices.Compare(s.release[:], []int{2, minor, patch}) < 0
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	writes := r.Method != http.MethodGet && r.Method != http.MethodHead
	s.mu.Lock()
	readOnly := s.readOnly
	s.mu.Unlock()
	switch {
	case writes && readOnly && r.URL.Path != "/api/v2.0/configurations":
		refusal{http.StatusForbidden, "DENIED", "The system is in read only mode. Any modification is prohibited."}.send(w)
	case strings.HasPrefix(r.URL.Path, "/v2/"):
		s.serveRegistry(w, r)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.api.ServeHTTP(w, r)
	}
}

// refusal is one of Harbor's error answers.
type refusal struct {
	status        int
	code, message string
}

var (
	unauthorized = &refusal{http.StatusUnauthorized, "UNAUTHORIZED", "unauthorized"}
	forbidden    = &refusal{http.StatusForbidden, "FORBIDDEN", "forbidden"}
)

func notFound(kind, name string) *refusal {
	return &refusal{http.StatusNotFound, "NOT_FOUND", kind + " " + name + " not found"}
}

func badRequest(message string) *refusal {
	return &refusal{http.StatusBadRequest, "BAD_REQUEST", message}
}

// Harbor's hand-written handlers name a character set, and its generated ones do not.
const (
	plainJSON = "application/json"
	utf8JSON  = "application/json; charset=utf-8"
)

func (e refusal) send(w http.ResponseWriter) {
	send(w, e.status, utf8JSON, object{"errors": []object{{"code": e.code, "message": e.message}}})
}

// object is a JSON object on its way to the wire.
type object map[string]any

func send(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}
