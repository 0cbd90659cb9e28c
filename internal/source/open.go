package source

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
)

// atOnce is how many items are worked on together. They share the client's limit for each registry.
const atOnce = 8

// Each calls do for every one of things, several at once, and for none that has not begun when ctx ends.
func Each[T any](ctx context.Context, things []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, thing := range things {
		group.Go(func() error {
			if ctx.Err() == nil {
				do(thing)
			}
			return nil
		})
	}
	_ = group.Wait()
}

// Open walks the item. A nil item, from a flag that was not given, stays closed.
func (it *Item) Open(ctx context.Context, client *bundle.Client, options bundle.Options) error {
	if it == nil {
		return nil
	}
	if len(it.companions) > 0 {
		return it.openWithCompanions(ctx, client, options)
	}
	if it.Opened, it.Err = bundle.Open(ctx, client, it.Source, options); it.Err == nil {
		it.Err = it.readCarriedService()
	}
	return it.Err
}

func (it *Item) openWithCompanions(ctx context.Context, client *bundle.Client, options bundle.Options) error {
	all, err := OpenAll(ctx, client, append([]*Item{Archive(it.Archive)}, it.companions...), options)
	if err == nil && len(all) > 1 {
		err = notOne(filepath.Dir(it.Archive), len(all))
	}
	if err != nil {
		Close(all...)
		return err
	}
	*it = *all[0]
	return it.Err
}

func (it *Item) readCarriedService() error {
	file := it.Graph().Archive
	if file == nil || file.Service == nil {
		return nil
	}
	service, err := catalog.ParseCarriedService(cmp.Or(filepath.Base(file.Notes.ServiceName), "service.yaml"), file.Service)
	if err != nil {
		return fmt.Errorf("in %s: %w", it.Archive, err)
	}
	it.Services, it.MustBeBundle, it.SignatureOptional = []*catalog.Service{service}, true, excuses(service, it.Graph().Reference)
	return nil
}

// OpenWhole is Open for an item that must have a root, such as that of --since.
func (it *Item) OpenWhole(ctx context.Context, flag string, client *bundle.Client, options bundle.Options) error {
	if err := it.Open(ctx, client, options); err != nil || it == nil {
		return err
	}
	for _, root := range it.Graph().Roots {
		if root.Err != nil {
			return problem.WithNext(fmt.Errorf("reading %s %s: %w", flag, it.Name(), root.Err), registry.Advice(root.Err))
		}
	}
	return nil
}

// Close releases the items that are open, leaving out nil ones.
func Close(items ...*Item) {
	for _, it := range items {
		if it.Handle() != nil {
			it.Opened.Close()
		}
	}
}

// OpenAll opens the items, of which one that fails keeps its error and does not stop the others. Partial archives are
// completed from those beside them, so the list that it returns lacks the ones that have become a part of another.
func OpenAll(ctx context.Context, client *bundle.Client, items []*Item, options bundle.Options) ([]*Item, error) {
	ctx = graph.Together(ctx)
	Each(ctx, items, func(it *Item) { _ = it.Open(ctx, client, options) }) // The item keeps its error.
	if ctx.Err() != nil {
		return items, ctx.Err()
	}
	items = foldSignatures(ctx, items)
	for supplyOneDelta(ctx, items) {
	}
	holdToTheStrictest(items)
	return items, ctx.Err()
}

// holdToTheStrictest finds the bundles that were named in several forms, such as by a YAML and as an archive.
func holdToTheStrictest(items []*Item) {
	for _, it := range items {
		for _, other := range items {
			if it.Err == nil && other.Err == nil && haveOneRoot(it.Graph(), other.Graph()) {
				it.MustBeBundle, it.SignatureOptional = it.MustBeBundle || other.MustBeBundle, it.SignatureOptional && other.SignatureOptional
			}
		}
	}
}
