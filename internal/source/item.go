// Package source resolves what a SOURCE names to a list of items, each with what is demanded of it, and opens them.
package source

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/lockfile"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
)

// Item is one root that the user named. A service YAML or a directory gives several.
type Item struct {
	bundle.Source
	// MustBeBundle refuses a plain image.
	MustBeBundle bool
	// SignatureOptional is set if all that names it is an add-on or package repository, which the Supervisor does not verify.
	SignatureOptional bool
	// AllowUnsigned is set where a kit allows this item to have no signature, also under a pin.
	AllowUnsigned bool
	// Services are the YAMLs that name it, the most demanding first, or the one that travels in its archive.
	Services []*catalog.Service
	Lock     *lockfile.Lock
	// files are those that it is read from.
	files []string
	// companions are the other archives of a directory that must hold one bundle.
	companions []*Item

	// Opened is nil until the item is open, and where Err says why it could not be.
	Opened *bundle.Graph
	Err    error

	// Passage is used for the items of a Set.
	Passage Passage
}

// Adopt makes an item of a graph that the caller has opened.
func Adopt(opened *bundle.Graph) *Item {
	it := &Item{Opened: opened}
	if g := it.Graph(); g.Archive != nil {
		it.Archive = g.Name
	} else {
		it.Reference = g.Name
	}
	return it
}

// Name is the item as the user named it.
func (it *Item) Name() string {
	if it.Lock != nil && it.Reference == "" {
		return it.Lock.Name
	}
	return it.Reference + it.Archive
}

// Graph returns the open item's content. A nil item has none.
func (it *Item) Graph() *graph.Graph { return graph.Of(it.Handle()) }

// Handle is Opened, also for a nil item.
func (it *Item) Handle() *bundle.Graph {
	if it == nil {
		return nil
	}
	return it.Opened
}

// Service returns the YAML that travels with the item, or nil.
func (it *Item) Service() *catalog.Service {
	if len(it.Services) == 0 {
		return nil
	}
	return it.Services[0]
}

// MayBeUnsigned reports whether the lack of a signature, and an expired one, only warn.
// Nobody signed the YAML inside an archive, so that one must not be able to turn a pin off.
func (it *Item) MayBeUnsigned(pinned bool) bool {
	return it.AllowUnsigned || it.SignatureOptional && (it.Archive == "" || !pinned)
}

// Absorb takes in a second mention of the same item. The stricter demand holds, and no YAML is lost.
func (it *Item) Absorb(other *Item) {
	services := slices.DeleteFunc(slices.Clone(other.Services), func(s *catalog.Service) bool {
		return slices.ContainsFunc(it.Services, func(known *catalog.Service) bool { return string(known.Data) == string(s.Data) })
	})
	it.Services = append(it.Services, services...)
	reference := it.Reference
	if it.Opened != nil {
		reference = it.Graph().Reference
	}
	if i := slices.IndexFunc(it.Services, func(s *catalog.Service) bool { return !excuses(s, reference) }); i > 0 {
		it.Services[0], it.Services[i] = it.Services[i], it.Services[0]
	}
	it.MustBeBundle = it.MustBeBundle || other.MustBeBundle
	it.AllowUnsigned = it.AllowUnsigned && (other.AllowUnsigned || other.SignatureOptional) || other.AllowUnsigned && it.SignatureOptional
	it.SignatureOptional = it.SignatureOptional && other.SignatureOptional
	if it.Lock = cmp.Or(it.Lock, other.Lock); it.Archive == "" {
		it.files = append(it.files, other.files...)
	}
}

func excuses(service *catalog.Service, image string) bool {
	return slices.ContainsFunc(service.Bundles, func(b catalog.Bundle) bool { return b.SignatureOptional && b.Image == image })
}

// Path returns the path of the repository that the open item comes from, without its host.
func (it *Item) Path() (string, error) {
	ref, err := registry.ParseReference(it.Graph().Reference)
	if err != nil {
		return "", problem.WithNext(problem.Input("%s is a list of images, which has no path of its own", it.Name()), "use --to-repo or --to-tar")
	}
	return strings.TrimPrefix(ref.Repository.Name(), ref.Repository.RegistryStr()+"/"), nil
}

// Files returns the files that the items are read from, leaving out nil items.
func Files(items ...*Item) []string {
	var files []string
	for _, it := range items {
		if it != nil {
			files = append(files, it.files...)
		}
	}
	return files
}
