package harbortest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/testbed"
)

// exchange is one request to a real Harbor and its answer. The answer keeps only the fields that matter.
type exchange struct {
	Case    string
	Request struct {
		Method, Path string
	}
	Response struct {
		Status  int
		Headers map[string]string
		Body    any
	}
}

// recording holds the exchanges that no scene has played yet. It is empty without the shared material.
type recording map[string]exchange

func loadRecording(t *testing.T) recording {
	exchanges := recording{}
	path, ok := testbed.Shared(t, "harbor/harbor-2.15.2.jsonl")
	if !ok {
		return exchanges
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(content) {
		var e exchange
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatal(err)
		}
		exchanges[e.Case] = e
	}
	return exchanges
}

// accidental matches what differs between two runs of the same scene.
var accidental = regexp.MustCompile(`[0-9a-f]{64}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|_state=[^&]*|https://[^/]*|\d{4}-\d\d-\d\dT[\d:.]*Z`)

func essence(s string) string { return accidental.ReplaceAllString(s, "…") }

func (e exchange) differences(method, target string, got Answer) []string {
	var found []string
	differ := func(what string, got, want any) {
		found = append(found, fmt.Sprintf("%s is %v, but was recorded as %v", what, got, want))
	}
	if got, want := method+" "+sortedQuery(target), e.Request.Method+" "+sortedQuery(e.Request.Path); essence(got) != essence(want) {
		differ("the request", got, want)
	}
	if got.Status != e.Response.Status {
		differ("the status", got.Status, e.Response.Status)
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(e.Response.Headers)), []string{"Www-Authenticate", "Link"}) {
		want, recorded := e.Response.Headers[name]
		value := got.Header.Get(name)
		// The scenes use their own manifests, whose length differs.
		ownLength := name == "Content-Length" && strings.Contains(target, "/manifests/")
		if recorded != (got.Header.Values(name) != nil) || !ownLength && essence(value) != essence(want) {
			differ(name, value, want)
		}
	}
	switch want := e.Response.Body.(type) {
	case nil:
		if len(got.Body) > 0 {
			differ("the body", string(got.Body), "empty")
		}
	case string:
		if want != fmt.Sprintf("<%d bytes>", len(got.Body)) && (want != "<manifest>" || digestOf(got.Body) != got.Header.Get("Docker-Content-Digest")) {
			differ("the body", string(got.Body), want)
		}
	default:
		var body any
		if err := json.Unmarshal(claimsOrBody(got.Body), &body); err != nil || !covers(body, want, "") {
			differ("the body", body, want)
		}
	}
	return found
}

func sortedQuery(target string) string {
	path, query, _ := strings.Cut(target, "?")
	values, _ := url.ParseQuery(query)
	return path + "?" + values.Encode()
}

// claimsOrBody opens a token, since the recording shows its claims.
func claimsOrBody(body []byte) []byte {
	var answer struct{ Token string }
	if json.Unmarshal(body, &answer) != nil || answer.Token == "" {
		return body
	}
	claims, _ := base64.RawURLEncoding.DecodeString(strings.Split(answer.Token, ".")[1])
	return claims
}

// covers reports whether got has every recorded field, and lists of the same items in any order.
func covers(got, want any, key string) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, ok := got.(map[string]any)
		for name, value := range want {
			ok = ok && covers(fields[name], value, name)
		}
		return ok
	case []any:
		items, ok := got.([]any)
		left := slices.Clone(items)
		for _, value := range want {
			i := slices.IndexFunc(left, func(item any) bool { return covers(item, value, key) })
			if i < 0 {
				return false
			}
			left = slices.Delete(left, i, i+1)
		}
		return ok && len(left) == 0
	case string:
		if fields, ok := got.(map[string]any); ok && key == "tags" {
			got = fields["name"] // The recording keeps only a tag's name.
		}
		text, ok := got.(string)
		return ok && essence(text) == essence(want)
	case float64:
		// The size of a scene's own manifest differs.
		_, isNumber := got.(float64)
		return got == want || isNumber && key == "size"
	}
	return got == want
}

// scene plays recorded cases against a fresh stand-in.
type scene struct {
	*Harbor
	t        *testing.T
	recorded recording
}

// who is a way to authenticate.
type who http.Header

func basic(login Login) who {
	return who{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte(login.Username+":"+login.Password))}}
}

func (w who) with(name, value string) who {
	header := http.Header(w).Clone()
	header.Set(name, value)
	return who(header)
}

func (s scene) bearer(login Login, repository string) who {
	var answer struct{ Token string }
	_ = json.Unmarshal(s.Do(login, http.MethodGet, tokenFor(repository+":pull,push"), nil, nil).Body, &answer)
	return who{"Authorization": {"Bearer " + answer.Token}}
}

const noScope = "/service/token?service=harbor-registry"

func tokenFor(scope string) string { return noScope + "&scope=repository:" + scope }

// play sends "METHOD PATH" and wants the status. If the case has a name, the whole answer must match its recording.
func (s scene) play(name string, status int, as who, request string, body ...byte) Answer {
	s.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	answer := s.Do(Login{}, method, target, http.Header(as), body)
	if answer.Status != status {
		s.t.Fatalf("%s %s: got %d %s, want %d", name, request, answer.Status, answer.Body, status)
	}
	if e, ok := s.recorded[name]; ok {
		delete(s.recorded, name)
		for _, difference := range e.differences(method, target, answer) {
			s.t.Errorf("%s: %s", name, difference)
		}
	}
	return answer
}

func location(answer Answer) string {
	parsed, _ := url.Parse(answer.Header.Get("Location"))
	return parsed.RequestURI()
}

// send opens an upload and sends all of the content, and returns the request that would close it.
func (s scene) send(as who, repository string, content []byte) string {
	s.t.Helper()
	opened := s.play("", 202, as, "POST /v2/"+repository+"/blobs/uploads/")
	return "PUT " + location(s.play("", 202, as, "PATCH "+location(opened), content...)) + "&digest=" + digestOf(content)
}

func (s scene) upload(as who, repository, mediaType string, content []byte) descriptor {
	s.t.Helper()
	s.play("", 201, as, s.send(as, repository, content))
	return descriptor{mediaType, digestOf(content), len(content)}
}

const (
	ociManifest    = "application/vnd.oci.image.manifest.v1+json"
	dockerManifest = "application/vnd.docker.distribution.manifest.v2+json"
	ociConfig      = "application/vnd.oci.image.config.v1+json"
	ociLayer       = "application/vnd.oci.image.layer.v1.tar+gzip"
)

// image uploads the blobs of an image with one layer.
func (s scene) image(as who, repository, layerType, layer string) manifest {
	s.t.Helper()
	return manifest{
		SchemaVersion: 2, MediaType: ociManifest,
		Config: s.upload(as, repository, ociConfig, []byte("{}")),
		Layers: []descriptor{s.upload(as, repository, layerType, []byte(layer))},
	}
}

func (m manifest) bytes() []byte {
	content, _ := json.Marshal(m)
	return content
}

func (m manifest) digest() string { return digestOf(m.bytes()) }

func (m manifest) descriptor() descriptor { return descriptor{m.MediaType, m.digest(), len(m.bytes())} }

func (m manifest) tag(suffix string) string { return strings.Replace(m.digest(), ":", "-", 1) + suffix }

func (s scene) put(name string, status int, as who, repository, reference string, m manifest) {
	s.t.Helper()
	s.play(name, status, as.with("Content-Type", m.MediaType), "PUT /v2/"+repository+"/manifests/"+reference, m.bytes()...)
}

// publish pushes a signed image as version 3.6.0.
func (s scene) publish(as who, repository string) manifest {
	s.t.Helper()
	root := s.image(as, repository, ociLayer, "root")
	root.MediaType = dockerManifest
	s.put("", 201, as, repository, "3.6.0", root)
	s.put("", 201, as, repository, root.tag(".sig"), s.image(as, repository, simpleSigning, "signature"))
	return root
}
