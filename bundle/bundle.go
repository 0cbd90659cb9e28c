// Package bundle opens a registry reference or an archive as a read-only graph of artifacts.
package bundle

import (
	"context"
	"errors"

	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
)

// ErrInput is matched, with errors.Is, by every error of this module that is the caller's to mend:
// bad usage, a file that cannot be understood, or a limit that was passed.
var ErrInput = problem.ErrInput

// Source names what to open. Exactly one of Reference, Archive and Images is set.
type Source struct {
	// Reference is HOST/PATH with a tag, a digest, or both; the digest then decides.
	Reference string
	// Archive is the path of a tar from this program or from imgpkg, or of a part of a split one.
	Archive string
	// Images are the digest references of an ImagesLock.
	Images []string
}

// Options shape Open. The zero value reads one repository or one archive, and nothing else.
type Options struct {
	// FollowOrigins reads an image that is not in its bundle's repository from where images.yml says that it is.
	FollowOrigins bool
	// Since holds what a partial archive leaves out. It must stay open while the graph is used.
	Since *Graph
}

// Graph is a root with its nested bundles, images and blobs, and what is attached to each.
type Graph graph.Handle

// Digest returns the root's digest, or "" if it could not be read or there are several roots.
func (g *Graph) Digest() string {
	if root := graph.Of(g).Root(); root != nil {
		return root.Digest
	}
	return ""
}

// Close releases the archive that the graph was read from.
func (g *Graph) Close() { graph.Of(g).Close() }

// Open walks source. What is missing or unreachable is no error: it is kept in the graph, for verify to judge.
// The client may be nil for an archive. The caller closes the graph.
func Open(ctx context.Context, client *Client, source Source, options Options) (*Graph, error) {
	var g *graph.Graph
	var err error
	switch wire := (*registry.Client)(client); {
	case source.Archive != "" && source.Reference == "" && source.Images == nil:
		g, err = graph.OpenArchive(ctx, source.Archive, graph.Of(options.Since))
	case wire == nil:
		err = errors.New("a client is needed to read a registry")
	case source.Archive == "" && source.Reference != "" && source.Images == nil:
		g, err = graph.OpenReference(ctx, wire, source.Reference, !options.FollowOrigins)
	case source.Archive == "" && source.Reference == "" && len(source.Images) > 0:
		g, err = graph.OpenImages(ctx, wire, "the lock file", source.Images)
	default:
		err = problem.Input("a source is one reference, one archive or one list of images")
	}
	if err != nil {
		return nil, err
	}
	return (*Graph)(g.Handle()), nil
}
