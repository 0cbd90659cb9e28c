package harbortest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

func (s *standIn) serveManifest(q request) *refusal {
	if q.Method == http.MethodPut {
		return s.putManifest(q)
	}
	r := q.project.repositories[q.repository]
	found := r.find(q.reference)
	switch {
	case found == nil && strings.Contains(q.reference, ":"):
		return notFound("artifact", q.repository+"@"+q.reference)
	case found == nil:
		return notFound("artifact", q.repository+":"+q.reference)
	case q.Method == http.MethodDelete:
		refused := q.project.remove(q.repository, found.Digest)
		if refused == nil {
			q.w.WriteHeader(http.StatusAccepted)
		}
		return refused
	}
	if withheld := s.pullPolicy(q, r, found.Digest); withheld != nil {
		return withheld
	}
	s.forward(q.byDigest(found.Digest), nil)
	return nil
}

func (q request) byDigest(digest string) request {
	q.Request = q.Clone(q.Context())
	q.URL.Path, q.URL.RawPath = "/v2/"+q.repository+"/manifests/"+digest, ""
	return q
}

// pullPolicy plays a Harbor whose scanner has scanned nothing yet.
func (s *standIn) pullPolicy(q request, r *repository, digest string) *refusal {
	_, isToken := s.bearer(q.Request)
	signing := isToken && s.registryAllows(q.Request, q.project, "push") && strings.Contains(q.UserAgent(), "cosign")
	signed := slices.ContainsFunc(r.accessoriesOf(digest), func(a accessory) bool { return a.Type == cosignSignature })
	var message string
	switch {
	case signing || r.accessoryType(digest) == cosignSignature:
		return nil
	case q.project.isOn("enable_content_trust_cosign") && !signed:
		message = "The image is not signed by cosign."
	case q.project.isOn("prevent_vul"):
		message = "current image without vulnerability scanning cannot be pulled due to configured policy"
	default:
		return nil
	}
	return &refusal{http.StatusPreconditionFailed, "PROJECTPOLICYVIOLATION", message}
}

type descriptor struct {
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
	Size      int    `json:"size"`
}

type manifest struct {
	SchemaVersion int               `json:"schemaVersion"`
	MediaType     string            `json:"mediaType"`
	ArtifactType  string            `json:"artifactType,omitempty"`
	Config        descriptor        `json:"config,omitzero"`
	Layers        []descriptor      `json:"layers,omitempty"`
	Manifests     []descriptor      `json:"manifests,omitempty"`
	Subject       *descriptor       `json:"subject,omitempty"`
	Annotations   map[string]string `json:"annotations,omitempty"`
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

func (s *standIn) putManifest(q request) *refusal {
	body, err := io.ReadAll(q.Body)
	var m manifest
	if err != nil || json.Unmarshal(body, &m) != nil {
		return &refusal{http.StatusBadRequest, "MANIFEST_INVALID", "unmarshal manifest failed"}
	}
	digest, tag := digestOf(body), q.reference
	if strings.Contains(tag, ":") {
		digest, tag = tag, ""
	}
	r := q.project.repositories[q.repository]
	if tag != "" && r.find(tag) != nil && q.project.locks(q.repository, tag) {
		return &refusal{http.StatusPreconditionFailed, "PRECONDITION", fmt.Sprintf(
			"Failed to process request due to '%s:%s' configured as immutable.", strings.TrimPrefix(q.repository, q.project.name+"/"), tag)}
	}
	link := s.link(m, tag, digest)
	if link.Subject != "" && r.find(link.Subject) == nil {
		switch {
		case s.before(8, 0):
			return notFound("artifact", q.repository+"@"+link.Subject)
		case s.before(9, 2):
			link = accessory{}
		}
	}
	blobs := append([]descriptor{m.Config}, m.Layers...)
	for _, blob := range blobs {
		// Only a blob that outlived its artifact is not charged yet.
		if _, denied := q.project.reserve(blob.Digest, min(int64(blob.Size), s.blobSizes[blob.Digest])); denied != nil {
			return denied
		}
		q.project.charged[blob.Digest] = s.blobSizes[blob.Digest] > 0
	}
	reserved, denied := q.project.reserve(digest, int64(len(body)))
	if denied != nil {
		return denied
	}
	q = q.byDigest(digest)
	q.Body, q.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	s.forward(q, func(status int, header http.Header) {
		q.project.settle(digest, reserved, status == http.StatusCreated)
		if status != http.StatusCreated {
			return
		}
		stored := &artifact{
			MediaType: q.Header.Get("Content-Type"), Digest: digest, Size: len(body),
			Annotations: m.Annotations, ArtifactType: cmp.Or(m.ArtifactType, m.Config.MediaType),
			content: append(blobs, descriptor{Digest: digest, Size: len(body)}),
		}
		for _, child := range m.Manifests {
			stored.children = append(stored.children, child.Digest)
		}
		q.project.record(q.repository, stored, tag, link)
		if m.Subject != nil && !s.before(8, 0) {
			header.Set("OCI-Subject", m.Subject.Digest)
		}
	})
	return nil
}

func (p *project) record(name string, stored *artifact, tag string, link accessory) {
	if p.repositories[name] == nil {
		p.repositories[name] = &repository{tags: map[string]string{}}
	}
	r := p.repositories[name]
	if r.find(stored.Digest) == nil {
		r.artifacts = append(r.artifacts, stored)
	}
	if tag != "" {
		r.tags[tag] = stored.Digest
	}
	if link.Subject != "" && !slices.Contains(r.accessories, link) {
		r.accessories = append(r.accessories, link)
	}
}

var signatureTag = regexp.MustCompile(`^sha256-([0-9a-f]{64})\.sig$`)

const simpleSigning = "application/vnd.dev.cosign.simplesigning.v1+json"

// link says what a pushed manifest is an accessory of, if anything.
func (s *standIn) link(m manifest, tag, digest string) accessory {
	signs := slices.ContainsFunc(m.Layers, func(layer descriptor) bool { return layer.MediaType == simpleSigning })
	if match := signatureTag.FindStringSubmatch(tag); match != nil && signs {
		return accessory{Type: cosignSignature, Digest: digest, Subject: "sha256:" + match[1]}
	}
	switch {
	case m.Subject == nil || s.before(8, 0):
		return accessory{}
	case m.ArtifactType == "application/vnd.dev.sigstore.bundle.v0.3+json" && !s.before(15, 0):
		return accessory{Type: cosignSignature, Digest: digest, Subject: m.Subject.Digest}
	}
	return accessory{Type: "subject.accessory", Digest: digest, Subject: m.Subject.Digest}
}
