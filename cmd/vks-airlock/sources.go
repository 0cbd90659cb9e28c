package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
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
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/verify"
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

// open walks the source. A nil source, from a flag that was not given, stays closed.
func (s *source) open(ctx context.Context, client *bundle.Client, options bundle.Options) (err error) {
	if s == nil {
		return nil
	}
	if s.opened, err = bundle.Open(ctx, client, s.Source, options); err != nil {
		return err
	}
	if file := s.graph().Archive; file != nil && file.Service != nil {
		s.mustBeBundle = true
		s.service, err = catalog.ParseService(cmp.Or(filepath.Base(file.Notes.ServiceName), "service.yaml"), file.Service)
	}
	return err
}

// openWhole is open for a source that must have a root, such as that of --since.
func (s *source) openWhole(ctx context.Context, flag string, client *bundle.Client, options bundle.Options) error {
	if err := s.open(ctx, client, options); err != nil || s == nil {
		return err
	}
	for _, root := range s.graph().Roots {
		if root.Err != nil {
			return problem.WithNext(fmt.Errorf("reading %s %s: %w", flag, s.name(), root.Err), registry.Advice(root.Err))
		}
	}
	return nil
}

func (s *source) openedGraph() *bundle.Graph {
	if s == nil {
		return nil
	}
	return s.opened
}

func closeSources(sources ...*source) {
	for _, s := range sources {
		if s.openedGraph() != nil {
			s.opened.Close()
		}
	}
}

// demands returns options with what this kind of source asks of its root.
func (s *source) demands(options verify.Options) verify.Options {
	options.AllowImages = !s.mustBeBundle
	// Nobody signed the YAML inside an archive, so it must not be able to turn a pin off.
	if trust := options.Trust; s.Archive != "" && (len(trust.CAs)+len(trust.Fingerprints) > 0 || trust.Key != nil) {
		return options
	}
	if s.service != nil && slices.ContainsFunc(s.service.Bundles, func(b catalog.Bundle) bool {
		return b.SignatureOptional && b.Image == s.graph().Reference
	}) {
		options.UnsignedWarns, options.ExpiryWarns = true, true
	}
	return options
}

// absentBundles warns of the bundles that an archive's service YAML names, and that no source holds.
func absentBundles(sources []*source) []report.Finding {
	seen := map[string]bool{}
	for _, s := range sources {
		if s.opened != nil {
			seen[s.graph().Reference] = true
		}
	}
	var findings []report.Finding
	for _, s := range sources {
		if s.Archive == "" || s.service == nil {
			continue
		}
		for _, named := range s.service.Bundles {
			if !seen[named.Image] {
				seen[named.Image] = true
				findings = append(findings, report.Finding{
					Check: "bundle-complete", Status: report.Warn, Object: named.Image, Remedy: "Carry its archive across too, and name the directory that holds both.",
					Message: s.service.Name + " also names this bundle, which is not among the sources.",
				})
			}
		}
	}
	return findings
}

// repositoryPath returns the path of the repository that the source comes from, without its host.
func (s *source) repositoryPath() (string, error) {
	ref, err := registry.ParseReference(s.graph().Reference)
	if err != nil {
		return "", problem.WithNext(problem.Input("%s is a list of images, which has no path of its own", s.name()), "use --to-repo or --to-tar")
	}
	return strings.TrimPrefix(ref.Repository.Name(), ref.Repository.RegistryStr()+"/"), nil
}
