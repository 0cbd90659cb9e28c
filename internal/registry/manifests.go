package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/vks-airlock/vks-airlock/internal/oci"
)

const (
	acceptManifests = string(types.OCIManifestSchema1 + "," + types.OCIImageIndex + "," + types.DockerManifestSchema2 + "," + types.DockerManifestList)

	maxListPage  = 64 << 20
	maxListPages = 2000
)

// Manifest fetches a manifest by tag or digest, and checks its digest.
func (r *Repository) Manifest(ctx context.Context, reference string) ([]byte, error) {
	header, raw, err := r.call(ctx, request{
		method: http.MethodGet, path: "manifests/" + reference, header: http.Header{"Accept": {acceptManifests}}, want: []int{http.StatusOK},
	}, oci.MaxManifest)
	if err != nil {
		return nil, err
	}
	if len(raw) > oci.MaxManifest {
		return nil, fmt.Errorf("reading %s in %s: %w", reference, r.Name(), oci.ErrLargeManifest)
	}
	if strings.HasPrefix(header.Get("Content-Type"), "text/html") {
		return nil, fmt.Errorf("%s answered with a web page instead of a manifest (is a proxy in the way?)", r.host.name)
	}
	want := reference
	if !oci.IsDigest(want) {
		want = header.Get("Docker-Content-Digest")
	}
	if oci.IsDigest(want) {
		if err := oci.CheckDigest(oci.Digest(raw), want); err != nil {
			return nil, err
		}
	}
	return raw, nil
}

// Lookup fetches a tag that may not exist, and returns nil for one that does not.
// A refusal or a fault counts as absence only if the tag list agrees: some registries deny absent tags.
func (r *Repository) Lookup(ctx context.Context, tag string) ([]byte, error) {
	raw, err := r.Manifest(ctx, tag)
	if IsAbsent(err) || IsEvasive(err) && r.Unlisted(ctx, tag) {
		return nil, nil
	}
	return raw, err
}

// Unlisted reports whether the tag list could be read and lacks tag.
func (r *Repository) Unlisted(ctx context.Context, tag string) bool {
	tags, err := r.Tags(ctx)
	return err == nil && !tags[tag]
}

// Tags returns the set of tags, as first read by this handle.
func (r *Repository) Tags(ctx context.Context) (map[string]bool, error) {
	return r.tags.get(ctx, func() (map[string]bool, error) {
		tags := map[string]bool{}
		err := r.pages(ctx, "tags/list", func(page []byte) error {
			var list struct {
				Name string
				Tags []string
			}
			if err := json.Unmarshal(page, &list); err != nil || list.Name == "" && list.Tags == nil {
				return fmt.Errorf("the tag list of %s cannot be understood", r.Name())
			}
			for _, tag := range list.Tags {
				tags[tag] = true
			}
			return nil
		})
		return tags, err
	})
}

// Referrers asks the referrers API for the digests of what is attached to subject.
// A registry without that API has none, and is not asked again.
func (r *Repository) Referrers(ctx context.Context, subject string) (digests []string, err error) {
	asked := false
	hasAPI, _ := r.referrers.get(ctx, func() (bool, error) {
		asked = true
		digests, err = r.listReferrers(ctx, subject)
		return !lacksReferrersAPI(err), nil
	})
	if !hasAPI {
		return nil, nil
	}
	if !asked {
		digests, err = r.listReferrers(ctx, subject)
	}
	if IsAbsent(err) {
		return nil, nil
	}
	return digests, err
}

func lacksReferrersAPI(err error) bool {
	answer, ok := errors.AsType[*StatusError](err)
	if !ok {
		return false
	}
	switch answer.Status {
	case http.StatusNotFound:
		// An error code about the subject or the repository comes from a registry that knows the route.
		return answer.Code != "MANIFEST_UNKNOWN"
	case http.StatusUnauthorized:
		// Harbor before 2.8 says this of every route that it does not know.
		return strings.Contains(answer.Message, "un-recognized request")
	}
	return slices.Contains([]int{http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusNotImplemented}, answer.Status)
}

func (r *Repository) listReferrers(ctx context.Context, subject string) (digests []string, err error) {
	err = r.pages(ctx, "referrers/"+subject, func(page []byte) error {
		index, err := oci.Parse(page)
		if err != nil {
			return fmt.Errorf("reading the referrers of %s: %w", subject, err)
		}
		for _, d := range index.Manifests {
			digests = append(digests, d.Digest)
		}
		return nil
	})
	return digests, err
}

var nextLink = regexp.MustCompile(`<([^>]+)>\s*;[^,]*rel="?next"?`)

func (r *Repository) pages(ctx context.Context, first string, read func(page []byte) error) error {
	path := first
	for range maxListPages {
		header, page, err := r.call(ctx, request{method: http.MethodGet, path: path, want: []int{http.StatusOK}}, maxListPage)
		if err != nil && path != first {
			// A later page's status says nothing about the list as a whole.
			return fmt.Errorf("reading a further page: %s", err.Error())
		}
		if err == nil {
			err = read(page)
		}
		next := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
		if err != nil || next == nil {
			return err
		}
		if path = next[1]; strings.HasPrefix(path, "?") {
			path = first + path
		}
	}
	return fmt.Errorf("%s of %s has more than %d pages", first, r.Name(), maxListPages)
}

// PutManifest stores a manifest under a tag, or under its digest.
func (r *Repository) PutManifest(ctx context.Context, reference, mediaType string, raw []byte) error {
	header, _, err := r.call(ctx, request{
		method: http.MethodPut, path: "manifests/" + reference, header: http.Header{"Content-Type": {mediaType}},
		body: func() io.ReadCloser { return io.NopCloser(bytes.NewReader(raw)) }, size: int64(len(raw)),
		want: []int{http.StatusCreated, http.StatusOK, http.StatusAccepted},
	}, 64<<10)
	if IsWithheld(err) {
		// An immutable tag refuses the repeat of a write whose answer was lost.
		if there, _ := r.Manifest(ctx, reference); bytes.Equal(there, raw) {
			return nil
		}
	}
	if stored := header.Get("Docker-Content-Digest"); err == nil && oci.IsDigest(stored) && stored != oci.Digest(raw) {
		return fmt.Errorf("the registry changed the manifest %s: it stored %s instead of %s", reference, stored, oci.Digest(raw))
	}
	return err
}
