package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/harbor"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/mirror"
)

// plannedPushes returns what mirror --to-project would write for the sources. It only reads.
func plannedPushes(ctx context.Context, client *bundle.Client, sources []*source, project string) ([]harbor.Push, error) {
	var pushes []harbor.Push
	for _, s := range sources {
		if err := s.open(ctx, client, bundle.Options{FollowOrigins: true}); err != nil {
			return nil, err
		}
		// A source that is read only in part would look smaller than it is.
		for _, artifact := range s.graph().Artifacts {
			if err := artifact.Fault(); err != nil {
				return nil, problem.WithNext(fmt.Errorf("reading --for %s: %w", s.name(), err), registry.Advice(err))
			}
		}
		path, err := s.repositoryPath()
		if err != nil {
			return nil, err
		}
		push, err := mirror.Needs(ctx, client, s.opened, strings.TrimSuffix(project, "/")+"/"+path)
		if err != nil {
			return nil, err
		}
		pushes = append(pushes, push)
	}
	return pushes, nil
}
