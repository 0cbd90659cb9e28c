package mirror

import (
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/archive"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
)

// Destination names where a copy goes. Exactly one field is set.
type Destination struct {
	// Archive is the path of a tar, for one bundle.
	Archive string
	// Repository is HOST/PATH, with no tag, for one bundle.
	Repository string
	// Directory gets an archive for each bundle.
	Directory string
	// Project is HOST/PROJECT, which each bundle's own path follows.
	Project string
	// Depot is the host of a Software Depot, whose paths are fixed.
	Depot string
}

// The kinds of destination, by the flags that messages call them.
const (
	toTar     = "--to-tar"
	toRepo    = "--to-repo"
	toDir     = "--to-dir"
	toProject = "--to-project"
	toDepot   = "--to-depot"
)

// target is a Destination that has been checked.
type target struct {
	kind, value string
	known       *catalog.Catalog
}

func (to Destination) parse(known *catalog.Catalog) (target, error) {
	given := slices.DeleteFunc([]target{
		{toTar, to.Archive, known}, {toDir, to.Directory, known}, {toRepo, to.Repository, known}, {toProject, to.Project, known}, {toDepot, to.Depot, known},
	}, func(t target) bool { return t.value == "" })
	switch {
	case len(given) == 0:
		return target{}, problem.Input("name a destination: --to-tar, --to-dir, --to-repo, --to-project or --to-depot")
	case len(given) > 1:
		return target{}, problem.Input("%s and %s cannot be combined", given[0].kind, given[1].kind)
	case given[0].isFile():
		return given[0], given[0].checkFile()
	}
	given[0].value = strings.TrimSuffix(given[0].value, "/")
	return given[0], given[0].checkRegistry()
}

func (t target) checkFile() error {
	info, err := os.Stat(t.value)
	if t.kind == toDir {
		if err == nil && !info.IsDir() {
			return problem.Input("--to-dir %s is a file", t.value)
		}
		return nil
	}
	if err == nil && !info.IsDir() && !info.Mode().IsRegular() || t.value == "-" {
		return problem.Input("--to-tar %s: an archive is written to a regular file, not to a pipe or a device", t.value)
	}
	if whole, _ := archive.Whole(t.value); whole != t.value {
		return problem.Input("--to-tar %s would be read as a part of %s: choose a name that does not end in three digits", t.value, whole)
	}
	return userfile.CheckOutput(toTar, t.value)
}

func (t target) checkRegistry() (err error) {
	if t.kind != toDepot {
		_, err = registry.ParseRepository(t.value)
	} else if _, err = registry.ParseRepository(t.value + "/depot"); err != nil || strings.Contains(t.value, "/") {
		err = problem.Input("--to-depot %s: give only the depot's host, since its paths are fixed", t.value)
	}
	if err == nil && catalog.IsDepot(t.value) {
		err = problem.Input("%s %s: that name exists only inside a Supervisor, so give the depot's outside host", t.kind, t.value)
	}
	return err
}

func (t target) isFile() bool { return t.kind == toTar || t.kind == toDir }

func (t target) hosts() []string {
	if t.isFile() {
		return nil
	}
	host, _, _ := strings.Cut(t.value, "/")
	return []string{host}
}

// place is where one item goes. One field is set.
type place struct {
	archive    string
	repository name.Repository
}

func (t target) placeOf(it *source.Item, options Options) (p place, err error) {
	var below string
	switch t.kind {
	case toTar:
		return place{archive: t.value}, nil
	case toDir:
		return place{archive: filepath.Join(t.value, cmp.Or(it.Passage.FileName, archiveName(it, options)))}, nil
	case toProject:
		below, err = it.Path()
	case toDepot:
		below, err = t.depotPath(it)
	}
	if err == nil {
		p.repository, err = registry.ParseRepository(path.Join(t.value, below))
	}
	return p, err
}

var errNoDepotPath = errors.New("no path in the depot is known")

func (t target) depotPath(it *source.Item) (string, error) {
	if _, err := it.Path(); err != nil {
		return "", err
	}
	inDepot, ok := t.known.DepotPath(it.Graph().Reference)
	if !ok {
		return "", problem.WithNext(problem.Input("%w for %s", errNoDepotPath, it.Graph().Reference), "push it with --to-repo, or add its path with --catalog")
	}
	repository, _, _ := strings.Cut(strings.ReplaceAll(inDepot, "@", ":"), ":")
	return repository, nil
}

// archiveName depends on the source alone, so that a second run finds the first one's file. It holds no colon.
// A partial archive has another name than a whole one.
func archiveName(it *source.Item, options Options) string {
	ending := ".tar"
	if options.SignaturesOnly {
		ending = "-signatures.tar"
	} else if options.Since != nil {
		ending = "-delta.tar"
	}
	ref, err := registry.ParseReference(it.Reference)
	if err != nil {
		whole, _ := archive.Whole(it.Name())
		return strings.TrimSuffix(filepath.Base(whole), filepath.Ext(whole)) + ending
	}
	// The last part of a path is often the same for several bundles, so a hash of the whole reference follows.
	parts := []string{path.Base(ref.Repository.RepositoryStr()), cmp.Or(ref.Tag, "pinned"), strings.TrimPrefix(oci.Digest([]byte(it.Reference)), "sha256:")[:6]}
	return strings.Join(parts, "-") + ending
}
