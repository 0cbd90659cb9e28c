package main

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/archive"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
	"github.com/vks-airlock/vks-airlock/mirror"
)

const (
	toTar     = "to-tar"
	toDir     = "to-dir"
	toRepo    = "to-repo"
	toProject = "to-project"
	toDepot   = "to-depot"
)

// target is the one destination flag that was given.
type target struct {
	flag, value string
	known       *catalog.Catalog
	// suffix keeps the names of partial archives in a directory apart from those of whole ones.
	suffix string
}

func (a *app) readTarget(cmd *cobra.Command) (t target, err error) {
	for _, flag := range []string{toTar, toDir, toRepo, toProject, toDepot} {
		if given := givenValue(cmd, flag); given != nil {
			if t.flag != "" {
				return t, problem.Input("--%s and --%s cannot be combined", t.flag, flag)
			}
			t = target{flag: flag, value: *given}
		}
	}
	if t.known, err = a.catalog(); err != nil {
		return t, err
	}
	switch {
	case t.flag == "":
		return t, problem.Input("name a destination: --to-tar, --to-dir, --to-repo, --to-project or --to-depot")
	case t.value == "":
		return t, problem.Input("--%s is empty", t.flag)
	case t.flag == toTar:
		if info, err := os.Stat(t.value); err == nil && !info.IsDir() && !info.Mode().IsRegular() || t.value == "-" {
			return t, problem.Input("--to-tar %s: an archive is written to a regular file, not to a pipe or a device", t.value)
		}
		if whole, _ := archive.Whole(t.value); whole != t.value {
			return t, problem.Input("--to-tar %s would be read as a part of %s: choose a name that does not end in three digits", t.value, whole)
		}
		return t, userfile.CheckOutput("--to-tar", t.value)
	case t.flag == toDir:
		if info, err := os.Stat(t.value); err == nil && !info.IsDir() {
			return t, problem.Input("--to-dir %s is a file", t.value)
		}
		return t, nil
	}
	t.value = strings.TrimSuffix(t.value, "/")
	if t.flag != toDepot {
		_, err = registry.ParseRepository(t.value)
	} else if _, err = registry.ParseRepository(t.value + "/depot"); err != nil || strings.Contains(t.value, "/") {
		err = problem.Input("--to-depot %s: give only the depot's host, since its paths are fixed", t.value)
	}
	if err == nil && catalog.IsDepot(t.value) {
		err = problem.Input("--%s %s: that name exists only inside a Supervisor, so give the depot's outside host", t.flag, t.value)
	}
	return t, err
}

func (t target) isFile() bool { return t.flag == toTar || t.flag == toDir }

func (t target) hosts() []string {
	if t.isFile() {
		return nil
	}
	host, _, _ := strings.Cut(t.value, "/")
	return []string{host}
}

func (t target) create() error {
	if t.flag != toDir {
		return nil
	}
	return os.MkdirAll(t.value, 0o755)
}

func (t target) destinationOf(s *source) (mirror.Destination, error) {
	switch t.flag {
	case toTar:
		return mirror.Destination{Archive: t.value}, nil
	case toDir:
		return mirror.Destination{Archive: filepath.Join(t.value, archiveNameFor(s)+t.suffix+".tar")}, nil
	case toRepo:
		return mirror.Destination{Repository: t.value}, nil
	}
	repositoryPath, err := s.repositoryPath()
	if err == nil && t.flag == toDepot {
		inDepot, ok := t.known.DepotPath(s.graph().Reference)
		if !ok {
			return mirror.Destination{}, problem.WithNext(problem.Input("no path in the depot is known for %s", s.graph().Reference),
				"push it with --to-repo, or add its path with --catalog")
		}
		repositoryPath, _, _ = strings.Cut(strings.ReplaceAll(inDepot, "@", ":"), ":")
	}
	return mirror.Destination{Repository: t.value + "/" + repositoryPath}, err
}

// archiveNameFor depends on the source alone, so that a second run finds the first one's file. It holds no colon.
func archiveNameFor(s *source) string {
	ref, err := registry.ParseReference(s.Reference)
	if err != nil {
		whole, _ := archive.Whole(s.name())
		return strings.TrimSuffix(filepath.Base(whole), filepath.Ext(whole))
	}
	// The last part of a path is often the same for several bundles, so a hash of the whole reference follows.
	parts := []string{path.Base(ref.Repository.RepositoryStr()), cmp.Or(ref.Tag, "pinned"), strings.TrimPrefix(oci.Digest([]byte(s.Reference)), "sha256:")[:6]}
	return strings.Join(parts, "-")
}

// checkApart refuses archives that would replace a source, or one another.
func (t target) checkApart(deliveries []*delivery, since *source) error {
	for i, d := range deliveries {
		if since != nil && since.Archive != "" && d.to.Archive != "" {
			if whole, _ := archive.Whole(since.Archive); sameFile(d.to.Archive, whole) {
				return problem.Input("--%s would replace %s, which the new archive needs: choose another name", t.flag, whole)
			}
		}
		for j, other := range deliveries {
			whole, _ := archive.Whole(other.Archive)
			switch {
			case d.to.Archive == "":
			case other.Archive != "" && sameFile(d.to.Archive, whole), other.service != nil && other.Archive == "" && sameFile(d.to.Archive, other.service.Name):
				return problem.Input("--%s would replace the source %s: choose another name", t.flag, d.to.Archive)
			case i != j && strings.EqualFold(d.to.Archive, other.to.Archive):
				return problem.Input("%s and %s would both be written to %s: rename one of them", d.name(), other.name(), d.to.Archive)
			}
		}
	}
	return nil
}
