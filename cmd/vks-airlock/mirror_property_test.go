package main

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
)

// randomRelease publishes a random graph, and lists the digests and tags that a copy of it must hold.
type randomRelease struct {
	*gap
	draw       *rapid.T
	prefix     string
	pieces     []string
	layers     [][]byte
	referenced []string
}

func (r *randomRelease) upTo(n int) int { return rapid.IntRange(0, n).Draw(r.draw, "n") }

func (r *randomRelease) note(reference string) string {
	r.pieces = append(r.pieces, sample.DigestOf(reference))
	switch r.upTo(5) {
	case 1, 2:
		r.vendor.Signed(reference, r.signer)
		r.pieces = append(r.pieces, sample.TagOf(reference, ".sig"))
	case 3:
		r.vendor.Document(reference, ".sbom", []byte(reference))
		r.pieces = append(r.pieces, sample.TagOf(reference, ".sbom"))
	case 4:
		r.pieces = append(r.pieces, sample.DigestOf(r.vendor.Referrer(reference, "text/plain", []byte(reference))))
	}
	return reference
}

func (r *randomRelease) image(repository string) string {
	layers := [][]byte{sample.Bytes(fmt.Sprint(r.prefix, len(r.layers)), 64+r.upTo(2000))}
	if len(r.layers) > 0 && r.upTo(1) == 1 {
		layers = append(layers, r.layers[r.upTo(len(r.layers)-1)])
	}
	r.layers, r.pieces = append(r.layers, layers[0]), append(r.pieces, sample.Digest(layers[0]))
	return r.note(r.vendor.Image(repository, layers...))
}

func (r *randomRelease) entries(depth int) []string {
	var references []string
	for range 1 + r.upTo(2) {
		repository := fmt.Sprint(r.vendor.Host, "/", r.prefix, "/repo", r.upTo(1))
		var reference string
		switch kind := r.upTo(3); {
		case kind == 1:
			reference = r.note(r.vendor.Index(repository, r.image(repository), r.image(repository)))
		case kind == 2 && depth < 3:
			reference = r.note(r.vendor.Bundle(repository, fmt.Sprint(len(r.pieces), depth), r.entries(depth+1)...))
		case kind == 3 && len(r.referenced) > 0:
			reference = r.referenced[r.upTo(len(r.referenced)-1)]
		default:
			reference = r.image(repository)
		}
		references, r.referenced = append(references, reference), append(r.referenced, reference)
	}
	return references
}

func init() {
	// Seeded and quick, unless the command line says otherwise.
	_ = flag.Set("rapid.seed", "20261225")
	_ = flag.Set("rapid.checks", "15")
}

func TestRandomBundlesRoundTripAndDamageIsNamed(t *testing.T) {
	g, round := newGap(t), 0
	rapid.Check(t, func(draw *rapid.T) {
		round++
		r := &randomRelease{gap: g, draw: draw, prefix: fmt.Sprint("round", round)}
		source, path := g.vendor.Host+"/"+r.prefix+"/root:1", r.prefix+"/copy"
		g.vendor.Signed(g.vendor.Bundle(source, "root", r.entries(0)...), g.signer)
		tar, copied := g.path(r.prefix+".tar"), g.site.Host+"/"+path
		compare := []string{"verify", copied + ":1", "--deep", "--against", source}
		g.try(draw, "mirror", source, "--to-tar", tar).exits(0)
		g.try(draw, "mirror", tar, "--to-repo", copied).exits(0)
		g.try(draw, compare...).exits(0)

		lost := r.pieces[r.upTo(len(r.pieces)-1)]
		g.site.Forget(t, path, lost)
		if o := g.try(draw, compare...).exits(1); !strings.Contains(o.output, lost) {
			draw.Fatalf("%s is not named:\n%s", lost, o.output)
		}
		g.try(draw, "mirror", tar, "--to-repo", copied).exits(0)
		g.try(draw, compare...).exits(0)

		layer := r.layers[r.upTo(len(r.layers)-1)]
		g.flip(tar, layer)
		g.try(draw, "verify", tar).exits(1).finds("bundle-complete", "fail", sample.Digest(layer))
	})
}
