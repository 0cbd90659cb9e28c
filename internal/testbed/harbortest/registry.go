package harbortest

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var registryPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs/uploads|blobs|tags|referrers)/([^/]*)$`)

// request is one call to the registry API, with its path taken apart.
type request struct {
	*http.Request
	w                           http.ResponseWriter
	repository, kind, reference string
	project                     *project
}

func (s *standIn) serveRegistry(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if refused := s.routeRegistry(w, r); refused != nil {
		refused.send(w)
	}
}

func (s *standIn) routeRegistry(w http.ResponseWriter, r *http.Request) *refusal {
	if r.URL.Path == "/v2/" {
		if _, isToken := s.bearer(r); !isToken && s.caller(r) == nil {
			return challenge(w, r, "", "unauthorized")
		}
		send(w, http.StatusOK, utf8JSON, object{})
		return nil
	}
	match := registryPath.FindStringSubmatch(r.URL.Path)
	if match == nil || match[2] == "referrers" && s.before(8, 0) {
		w.Header().Set("Www-Authenticate", "")
		return registryUnauthorized("un-recognized request: " + r.Method + " " + r.URL.Path)
	}
	q := request{Request: r, w: w, repository: match[1], kind: match[2], reference: match[3], project: s.projectOf(match[1])}
	if refused := s.authorize(q); refused != nil {
		return refused
	}
	switch q.kind {
	case "manifests":
		return s.serveManifest(q)
	case "blobs/uploads":
		return s.serveUpload(q)
	case "tags":
		return listTags(q)
	case "referrers":
		return listReferrers(q)
	}
	s.forward(q, nil)
	return nil
}

func (s *standIn) authorize(q request) *refusal {
	if !strings.Contains(q.repository, "/") {
		return badRequest("bad request: invalid repository name: " + q.repository)
	}
	action, scope := "push", "pull,push"
	switch q.Method {
	case http.MethodGet, http.MethodHead:
		action, scope = "pull", "pull"
	case http.MethodDelete:
		action, scope = "delete", "delete"
	}
	scope = "repository:" + q.repository + ":" + scope
	if action == "pull" && q.Header.Get("Authorization") == "" {
		return challenge(q.w, q.Request, scope, "authorize header needed to send HEAD to repository")
	}
	needs := [][2]string{{q.repository, action}}
	if from := q.URL.Query().Get("from"); from != "" {
		needs = append(needs, [2]string{from, "pull"})
	}
	for _, need := range needs {
		p := s.projectOf(need[0])
		if p == nil {
			name, _, _ := strings.Cut(need[0], "/")
			q.w.Header().Set("Www-Authenticate", "")
			return registryUnauthorized("project " + name + " not found")
		}
		if !s.registryAllows(q.Request, p, need[1]) {
			return challenge(q.w, q.Request, scope, "unauthorized to access repository: "+need[0]+", action: "+need[1])
		}
	}
	if action == "push" && q.project.registryID != nil {
		return &refusal{http.StatusForbidden, "DENIED", "denied: can not push artifact to a proxy project: " + q.project.name}
	}
	return nil
}

// forward passes the request to the real registry without holding the lock. The client sees the answer
// only after answered, which runs with the lock held, has recorded it.
func (s *standIn) forward(q request, answered func(status int, header http.Header)) {
	s.mu.Unlock()
	defer s.mu.Lock()
	s.registry.ServeHTTP(&statusWriter{ResponseWriter: q.w, onStatus: func(status int) {
		if answered != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			answered(status, q.w.Header())
		}
	}}, q.Request)
}

func (s *standIn) serveUpload(q request) *refusal {
	digest, size := q.URL.Query().Get("digest"), q.ContentLength
	switch mount := q.URL.Query().Get("mount"); {
	case q.Method == http.MethodPost && s.blobSizes[mount] > 0:
		digest, size = mount, s.blobSizes[mount]
	case q.Method != http.MethodPut:
		s.forward(q, func(_ int, header http.Header) {
			var last int64
			if _, err := fmt.Sscanf(header.Get("Range"), "0-%d", &last); err == nil && q.Method == http.MethodPatch {
				s.uploads[q.reference] = last + 1
			}
		})
		return nil
	case size <= 0:
		// Only an empty closing PUT is charged for the chunks before it.
		size = s.uploads[q.reference]
	}
	reserved, denied := q.project.reserve(digest, size)
	if denied == nil {
		s.forward(q, func(status int, _ http.Header) {
			q.project.settle(digest, reserved, status == http.StatusCreated)
			if status == http.StatusCreated {
				s.blobSizes[digest] = size
			}
		})
	}
	return denied
}

func listTags(q request) *refusal {
	r := q.project.repositories[q.repository]
	if r == nil {
		return notFound("repository", q.repository)
	}
	tags := slices.DeleteFunc(slices.Sorted(maps.Keys(r.tags)), func(tag string) bool { return tag <= q.URL.Query().Get("last") })
	if n, _ := strconv.Atoi(q.URL.Query().Get("n")); n > 0 && n < len(tags) {
		tags = tags[:n]
		next := url.Values{"last": {tags[n-1]}, "n": {strconv.Itoa(n)}}
		q.w.Header().Set("Link", "<"+q.URL.Path+"?"+next.Encode()+`>; rel="next"`)
	}
	send(q.w, http.StatusOK, utf8JSON, object{"name": q.repository, "tags": tags})
	return nil
}

// listReferrers lists every accessory, so also signatures that have no subject field, and replaced ones.
func listReferrers(q request) *refusal {
	const index = "application/vnd.oci.image.index.v1+json"
	r, wanted := q.project.repositories[q.repository], q.URL.Query().Get("artifactType")
	accessories, manifests := r.accessoriesOf(q.reference), []*artifact{}
	for _, a := range accessories {
		if found := r.find(a.Digest); wanted == "" || found.ArtifactType == wanted {
			manifests = append(manifests, found)
		}
	}
	if wanted != "" {
		q.w.Header().Set("OCI-Filters-Applied", "artifactType")
	}
	q.w.Header().Set("X-Total-Count", strconv.Itoa(len(accessories)))
	send(q.w, http.StatusOK, index, object{"schemaVersion": 2, "mediaType": index, "manifests": manifests})
	return nil
}
