// Package inventory tells what a site's registry holds, and what uses it. Run only reads; Prune removes releases.
package inventory

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/bytesize"
	"github.com/vks-airlock/vks-airlock/internal/estate"
	"github.com/vks-airlock/vks-airlock/internal/holdings"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/upgrade"
	"github.com/vks-airlock/vks-airlock/verify"
)

// Options are all that the inventory command takes.
type Options struct {
	// Registry is HOST/PROJECT, which a path may follow, or the HOST of a plain registry such as the depot.
	Registry string
	// Access says how it is reached. Without LoginHosts, its login is for Registry's host.
	Access bundle.Access
	// Trust pins the signer, and At is when signatures must be valid; now by default.
	Trust verify.Trust
	At    time.Time
	// Supervisor, unless nil, is asked with all its clusters what is in use. Map gives the outside name
	// of a host, or of a host with a path, that only they know.
	Supervisor *upgrade.Site
	Map        map[string]string
	// Save is where the digests are written, for a kit's list to name as have. It replaces only an earlier
	// inventory, and none of the files in Keep.
	Save string
	Keep []string
	// Catalog is the built-in one by default.
	Catalog *catalog.Catalog
	// Progress is told what is being done. It is called concurrently.
	Progress func(stage string)
}

// Run lists and judges every release. What cannot be read is a finding, and does not stop the rest.
// The report is never nil, and holds the error too. An error that matches bundle.ErrInput is the caller's to mend.
func Run(ctx context.Context, options Options) (*report.Report, error) {
	r := &report.Report{}
	err := options.run(ctx, r)
	r.Error = report.Describe(ctx, err, report.Unreachable)
	return r, err
}

func (o Options) run(ctx context.Context, r *report.Report) error {
	s, err := o.prepare()
	if err != nil {
		return err
	}
	if err := s.take(ctx); err != nil {
		return err
	}
	s.describe(r, s.weigh())
	if o.Save == "" {
		return nil
	}
	if err := s.holdings().Write(o.Save); err != nil {
		return err
	}
	r.Facts = append(r.Facts, report.Fact{Name: "Saved", Value: o.Save})
	return nil
}

// stock is one inventory as it is taken.
type stock struct {
	Options
	client *bundle.Client
	host   string
	// repositories are in the order of their names.
	repositories []*repository
	isHarbor     bool
	// usage is nil if no Supervisor was named. hits and doubts are what it comes to in this registry.
	usage  *estate.Usage
	hits   []hit
	doubts []doubt
}

func (s *stock) take(ctx context.Context) (err error) {
	if s.usage, err = s.askSupervisor(ctx); err != nil {
		return err
	}
	if err := s.list(ctx); err != nil {
		return err
	}
	s.hits, s.doubts = s.locate(s.usage)
	if err := s.read(ctx); err != nil {
		return err
	}
	s.attribute()
	return nil
}

func (s *stock) askSupervisor(ctx context.Context) (*estate.Usage, error) {
	if s.Supervisor == nil {
		return nil, nil
	}
	s.Progress("reading the Supervisor and its clusters")
	return s.Supervisor.Usage(ctx, upgrade.Registry{Map: s.Map})
}

// prepare refuses bad options, and dials nothing.
func (o Options) prepare() (*stock, error) {
	o.Registry, o.Catalog = strings.TrimSuffix(o.Registry, "/"), source.NewResolver(o.Catalog).Catalog
	if o.At.IsZero() {
		o.At = time.Now()
	}
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	inside, err := registry.ParseRepository(o.Registry + "/repository")
	if err != nil {
		return nil, problem.WithNext(problem.Input("the registry is not given as HOST/PROJECT or HOST"),
			"write it like harbor.corp/vks or depot.corp, with no scheme, login or tag")
	}
	if catalog.IsDepot(o.Registry) {
		return nil, problem.Input("%s exists only inside a Supervisor, so give the depot's outside host", o.Registry)
	}
	if o.Save != "" {
		if slices.ContainsFunc(slices.Concat(o.Keep, o.Access.CACertFiles), func(path string) bool { return userfile.Same(path, o.Save) }) {
			return nil, problem.Input("--save %s would overwrite a file that this command also uses: choose another name", o.Save)
		}
		if err := holdings.CheckOutput("--save", o.Save); err != nil {
			return nil, err
		}
	}
	s := &stock{Options: o, host: inside.RegistryStr()}
	s.client, err = source.Connect(o.Access, []string{s.host})
	return s, err
}

func (s *stock) describe(r *report.Report, total int64) {
	untagged := 0
	for _, repo := range s.repositories {
		r.Findings = append(r.Findings, repo.findings()...)
		for _, root := range repo.roots {
			if root.isRelease() {
				r.Releases, r.Findings = append(r.Releases, root.Release), append(r.Findings, root.findings...)
			} else {
				untagged++
			}
		}
	}
	r.Findings = slices.Concat(r.Findings, usageFindings(s.usage), doubtFindings(s.doubts, report.Warn))
	r.Facts = []report.Fact{
		{Name: "Registry", Value: s.Registry},
		{Name: "Holds", Value: fmt.Sprintf("releases: %d, repositories: %d, in all: %s", len(r.Releases), len(s.repositories), bytesize.Format(total))},
	}
	if untagged > 0 {
		r.Facts = append(r.Facts, report.Fact{Name: "Images of no release", Value: fmt.Sprintf("%d, which have no tag of their own", untagged)})
	}
	r.Facts = append(r.Facts, report.Fact{Name: "Supervisor", Value: s.asked()})
}

func (s *stock) asked() string {
	if s.usage == nil {
		return "none was named, by the site file, --kubeconfig or --context, so what is in use is not known"
	}
	return fmt.Sprintf("%s (clusters: %d); the registry may serve others too", s.usage.Supervisor, s.usage.Clusters)
}
