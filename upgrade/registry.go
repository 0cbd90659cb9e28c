package upgrade

import (
	"context"

	"github.com/vks-airlock/vks-airlock/upgrade/internal/snapshot"
)

// Registry says how the gates reach and trust the registry.
type Registry struct{ Map map[string]string }

func (r Registry) check() error                                            { return nil }
func (r Registry) trustID() string                                         { return "" }
func (g Gate) readBundles(ctx context.Context, s *snapshot.Snapshot) error { return nil }
