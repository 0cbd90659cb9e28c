package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/archive"
	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/lockfile"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
)

// source is one root that the user named. A service YAML or a directory gives several.
type source struct {
	bundle.Source
	mustBeBundle bool
	// service is the YAML that names it, or that travels in its archive.
	service *catalog.Service
	lock    *lockfile.Lock

	opened *bundle.Graph
}

func (s *source) name() string {
	if s.lock != nil && s.Reference == "" {
		return s.lock.Name
	}
	return s.Reference + s.Archive
}

func (s *source) graph() *graph.Graph { return graph.Of(s.opened) }

// resolveSources reads the files that args name, and dials nothing.
func (a *app) resolveSources(args []string) ([]*source, error) {
	var all []*source
	for _, arg := range args {
		found, err := a.resolveSource(arg)
		if err != nil {
			return nil, err
		}
		for _, s := range found {
			if !slices.ContainsFunc(all, func(known *source) bool { return known.name() == s.name() }) {
				all = append(all, s)
			}
		}
	}
	return all, nil
}

// resolveOne is resolveSources for a flag that takes one root. It returns nil for a flag that was not given.
func (a *app) resolveOne(flag string, given *string) (*source, error) {
	if given == nil {
		return nil, nil
	}
	found, err := a.resolveSource(*given)
	if err != nil {
		return nil, err
	}
	if len(found) != 1 {
		return nil, problem.Input("%s %s holds %d bundles: name one archive or reference", flag, *given, len(found))
	}
	return found[0], nil
}

var (
	archiveName = regexp.MustCompile(`(?i)\.(tar|tar\.gz|tgz|zip|partial|tar\.\d{3})$`)
	fileName    = regexp.MustCompile(`(?i)^[^:@]*\.(ya?ml|json|lock)$|^[./~]|\\|^[^/]*$`)
)

func (a *app) resolveSource(arg string) ([]*source, error) {
	info, _ := os.Stat(arg) // What cannot be seen may be a reference.
	whole, split := archive.Whole(arg)
	switch {
	case arg == "":
		return nil, problem.Input("a source is empty: is a shell variable unset?")
	case info != nil && info.IsDir():
		return archivesIn(arg)
	case info != nil && archive.IsChecksumFile(arg):
		return []*source{archiveSource(strings.TrimSuffix(arg, filepath.Ext(arg)) + ".000")}, nil
	case split && (whole == arg || info != nil):
		return []*source{archiveSource(arg)}, nil
	case info != nil && (archiveName.MatchString(arg) || info.Mode().IsRegular() && looksLikeTar(arg)):
		return []*source{archiveSource(arg)}, nil
	case info != nil:
		return a.yamlSources(arg)
	case archiveName.MatchString(arg) || fileName.MatchString(arg):
		return nil, problem.WithNext(problem.Input("there is no file %s", arg),
			"name a service YAML, an archive, a directory of archives, or a registry reference such as harbor.corp/vks/vks:3.6.3")
	}
	s, err := a.referenceSource(arg)
	return []*source{s}, err
}

// archiveSource gives all the parts of a split archive one name, so that a shell's F.* is one source.
func archiveSource(path string) *source {
	if whole, split := archive.Whole(path); split && whole != path {
		path = whole + ".000"
	}
	return &source{Source: bundle.Source{Archive: path}}
}

func looksLikeTar(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	block := make([]byte, 512)
	_, err = io.ReadFull(file, block)
	return err == nil && (bytes.HasPrefix(block[257:], []byte("ustar")) || bytes.Count(block, []byte{0}) == len(block))
}

var archiveInDirectory = regexp.MustCompile(`(?i)^[^.].*\.tar(\.\d{3}|\.partial)?$`)

// archivesIn also returns unfinished downloads, which are then reported instead of passed over.
func archivesIn(dir string) ([]*source, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, problem.Input("%w", err)
	}
	var found []*source
	for _, entry := range entries {
		s := archiveSource(filepath.Join(dir, entry.Name()))
		if !entry.IsDir() && archiveInDirectory.MatchString(entry.Name()) && (len(found) == 0 || found[len(found)-1].Archive != s.Archive) {
			found = append(found, s)
		}
	}
	if len(found) == 0 {
		return nil, problem.Input("the directory %s holds no .tar archive", dir)
	}
	return found, nil
}

func (a *app) referenceSource(reference string) (*source, error) {
	known, err := a.catalog()
	if err == nil {
		_, err = registry.ParseReference(reference)
	}
	if err == nil {
		err = known.CheckReachable(reference)
	}
	return &source{Source: bundle.Source{Reference: reference}}, err
}

func (a *app) yamlSources(path string) ([]*source, error) {
	data, err := userfile.Read(path, userfile.TextLimit)
	if err != nil {
		return nil, err
	}
	if lockfile.IsLock(path, data) {
		s, err := lockSource(path, data)
		return []*source{s}, err
	}
	service, err := catalog.ParseService(path, data)
	if err != nil {
		return nil, err
	}
	var found []*source
	for _, named := range service.Bundles {
		s, err := a.referenceSource(named.Image)
		if err != nil {
			return nil, err
		}
		s.service, s.mustBeBundle = service, true
		found = append(found, s)
	}
	return found, nil
}

func lockSource(path string, data []byte) (*source, error) {
	lock, err := lockfile.Parse(path, data)
	if err != nil {
		return nil, err
	}
	return &source{Source: bundle.Source{Reference: lock.Bundle, Images: lock.References()}, mustBeBundle: lock.Bundle != "", lock: lock}, nil
}

// hostsOf returns the registries that the user named, leaving out nil sources.
func hostsOf(sources ...*source) []string {
	var hosts []string
	for _, s := range sources {
		if s == nil {
			continue
		}
		for _, reference := range append([]string{s.Reference}, s.Images...) {
			if ref, err := registry.ParseReference(reference); err == nil {
				hosts = append(hosts, ref.Repository.RegistryStr())
			}
		}
	}
	return hosts
}
