package chart

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
	"github.com/vks-airlock/vks-airlock/internal/testbed/saved"
)

func found(t *testing.T, files ...string) string {
	t.Helper()
	images, err := Images(bytes.NewReader(sample.Layer(files...)))
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(images)
}

func TestImagesInValues(t *testing.T) {
	for values, want := range map[string]string{
		"image: {repository: containers/a, tag: v1@sha256:f}":                     "[{image containers/a:v1@sha256:f true}]",
		"a: &i {repository: containers/a, tag: v1, digest: 'sha256:f'}\nb: *i":    "[{a containers/a:v1@sha256:f true} {b containers/a:v1@sha256:f true}]",
		"jobs: [{initImage: 'containers/a:v1'}]":                                  "[{jobs[0].initImage containers/a:v1 true}]",
		"image: {repository: containers/a, tag: ''}":                              "[{image containers/a false}]",
		"image: {registry: quay.example, repository: containers/a, tag: v1}":      "[{image quay.example/containers/a:v1 false}]",
		"image: {repository: library/busybox, tag: 1.36}":                         "[{image library/busybox:1.36 false}]",
		"hook: {image: busybox, tag: v1}":                                         "[{hook busybox:v1 false}]",
		"image: {name: busybox, tag: v1}":                                         "[{image busybox:v1 false}]",
		"images: ['a/b:1']":                                                       "[{images[0] a/b:1 false}]",
		"images: {proxy: 'a/b:1', pullPolicy: Always}":                            "[{images.proxy a/b:1 false}]",
		"env: {SIDECAR: a/b@sha256:f}":                                            "[{env.SIDECAR a/b@sha256:f false}]",
		"global: {imageRegistry: a.example, imagePullSecrets: [a]}\nimage: ''":    "[]",
		"git: {repository: 'https://git.example/a', tag: v1}\nb: {repository: x}": "[]",
		"":                                  "[]",
		"a: 1\n---\nimage: containers/a:v1": "[{image containers/a:v1 true}]",
		"webhook: {image: {tag: v2}}":       "[{webhook.image.tag v2 false}]",
		"images: {controller: {name: containers/a, tag: v1}}": "[{images.controller containers/a:v1 true}]",
		"image: {repo: containers/a, tag: v1}":                "[{image containers/a:v1 true}]",
		"imageRepository: containers/a\nimageTag: v1":         "[{imageRepository containers/a false}]",
		"ref: containers/a:v1":                                "[{ref containers/a:v1 true}]",
		"image: {registry: quay.example, name: a/b}":          "[{image quay.example/a/b false}]",
		"images: {controller: 'busybox:1.36'}":                "[{images.controller busybox:1.36 false}]",
	} {
		if got := found(t, "c/values.yaml", values); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", values, got, want)
		}
	}
}

func TestAChartsValuesOutrankItsSubcharts(t *testing.T) {
	upstream := "image: {repository: quay.example/a, tag: v1}"
	got := found(t,
		"c/values.yaml", "db: {image: {repository: containers/db}}\npacked: {image: {tag: v2}}",
		"c/charts/db/values.yaml", upstream,
		"c/charts/packed-1.0.0.tgz", string(sample.Layer("packed/values.yaml", upstream)),
		"c/ci/values.yaml", upstream)
	if want := "[{db.image containers/db:v1 true} {packed.image quay.example/a:v2 false}]"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAnAliasedSubchartTakesTheValuesUnderItsAlias(t *testing.T) {
	got := found(t,
		"c/Chart.yaml", "dependencies: [{name: db, alias: primary}]",
		"c/values.yaml", "primary: {image: {tag: v2}}",
		"c/charts/db/values.yaml", "image: {repository: containers/db, tag: v1}")
	if !strings.Contains(got, "{primary.image containers/db:v2 true}") {
		t.Errorf("got %s", got)
	}
}

func TestAChartPastALimitIsRefused(t *testing.T) {
	nested := sample.Layer("c/values.yaml", "")
	for range maxDepth + 1 {
		nested = sample.Layer("c/charts/c.tgz", string(nested))
	}
	for _, packed := range [][]byte{nested, sample.Layer("c/values.yaml", strings.Repeat("- a\n", 500_001))} {
		if _, err := Images(bytes.NewReader(packed)); !problem.IsInput(err) || !strings.Contains(err.Error(), "limit") {
			t.Errorf("got %v", err)
		}
	}
}

const repository = "kind: AddonRepository\nspec:\n  fetch: {helmRepository: {url: 'oci://a.example/charts/'}}\n"

func TestARepositoryIsRewrittenAsItWasSaved(t *testing.T) {
	text := repository + "  addonFilters: [{name: a, versions: [1.0.0+b]}]\n---\nkind: AddonRepositoryInstall\n"
	for form, save := range saved.Forms() {
		y, err := ParseYAML("helm.yaml", save(text))
		if err != nil || fmt.Sprint(y.Repositories[0].Filters) != "[{a [1.0.0_b]}]" {
			t.Fatalf("%s: %+v, %v", form, y, err)
		}
		got, err := y.Rewrite(map[string]string{"a.example/charts": "site.example/p"})
		if err != nil || !bytes.Equal(got, save(strings.Replace(text, "a.example/charts/", "site.example/p", 1))) {
			t.Errorf("%s: %q, %v", form, got, err)
		}
	}
}

func TestARepositoryThatCannotBeCarried(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(repository, "oci:", "https:", 1):                  "line 3: only a Helm repository at oci://",
		repository + "  addonFilters: [{name: a, versions: ['>=1.0.0']}]": "line 4: \">=1.0.0\" is not one version",
		repository + "  addonFilters: [{name: ../a}]":                     "line 4: \"../a\" is not the name of a chart",
		repository + "---\nkind: Package":                                 "line 5: this names a bundle",
	} {
		if _, err := ParseYAML("helm.yaml", []byte(text)); !problem.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
