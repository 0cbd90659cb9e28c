package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/verify"
)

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
