package graph

import (
	"context"

	"github.com/vks-airlock/vks-airlock/internal/registry"
)

// OpenIn is a confined OpenReference for one of many roots in repo, whose tag list is then read only once.
// The tag may be empty, and so may raw, which is the root's manifest where the caller has read it.
func OpenIn(ctx context.Context, client *registry.Client, repo *registry.Repository, tag, digest string, raw []byte) (*Graph, error) {
	reference := repo.Name() + "@" + digest
	if tag != "" {
		reference = repo.Name() + ":" + tag
	}
	w := newWalker(&Graph{Name: reference, Reference: reference, Tag: tag, Repository: repo}, client)
	if w.confined = true; raw != nil {
		w.remember(raw)
	}
	w.addRoot(digest, "", &remote{repo: repo, rootTag: tag})
	return w.graph, w.walk(ctx)
}
