package inventory

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/upgrade"
)

// PruneOptions are all that the prune command takes. Without Execution.Apply, nothing is written anywhere.
type PruneOptions struct {
	// Sources name the releases: references, or files as mirror takes them, which mean their copy in Registry.
	Sources []string
	// Unused takes, in place of Sources, the bundles in Registry that are older than one in use of the same product.
	Unused bool
	// Registry is the site's HOST/PROJECT, or the HOST of its depot. References need none.
	Registry string
	// Access says how it is reached. Without LoginHosts, its login is for the host that is pruned.
	Access bundle.Access
	// Supervisor is required, and must name a kubeconfig or a context. Map is as in Options.
	Supervisor *upgrade.Site
	Map        map[string]string
	// Policy weighs the findings that decide whether anything is deleted. A waiver of prune-safe may hold no pattern.
	Policy report.Policy
	// Backup is a directory that first gets an archive of each release.
	Backup string
	// Journal holds the digests to delete. By default it is named after the project, in the working directory.
	Journal   string
	Execution upgrade.Execution
	// Catalog is the built-in one by default.
	Catalog *catalog.Catalog
	// Progress is told what is being read. It is called concurrently.
	Progress func(stage string)
}

// Prune plans the removal of releases and of all that only they lead to, and with Execution.Apply carries it out.
// What forbids it is a finding. After any failure, the same options finish the job.
// The report is never nil, and holds the error too. An error that matches bundle.ErrInput is the caller's to mend.
func Prune(ctx context.Context, options PruneOptions) (*report.Report, error) {
	p := &pruning{options: options, report: &report.Report{}, onError: report.Unreachable}
	err := p.run(ctx)
	p.report.Error = report.Describe(ctx, err, p.onError)
	return p.report, err
}

// pruning is one run of Prune. Its stock is of the whole project, since any release there may need what goes.
type pruning struct {
	*stock
	options PruneOptions
	report  *report.Report
	onError report.ErrorKind
	journal *journal
	// targets are the releases that are still meant to go, each before those that it holds.
	targets []*target
	// unexplained has, for each traced repository, what trace returned.
	unexplained map[*repository][]string
	// immutable has the rule for each tag that Harbor will not delete.
	immutable map[*repository]map[string]string
}

func (p *pruning) run(ctx context.Context) error {
	o := p.options
	if err := o.check(); err != nil {
		return err
	}
	project, named, err := o.resolve(ctx)
	if err != nil {
		return err
	}
	p.stock, err = Options{Registry: project, Access: o.Access, Supervisor: o.Supervisor, Map: o.Map, Catalog: o.Catalog, Progress: o.Progress}.prepare()
	if err != nil {
		return err
	}
	path := cmp.Or(o.Journal, defaultJournal(project))
	if o.Execution.Apply {
		release, err := upgrade.LockJournal(path)
		if err != nil {
			return err
		}
		defer release()
	}
	if p.journal, err = openJournal(path, project); err != nil {
		return err
	}
	if err := p.take(ctx); err != nil {
		return err
	}
	p.report.Facts = []report.Fact{{Name: "Registry", Value: project}, {Name: "Supervisor", Value: p.asked()}}
	if err := p.choose(ctx, named); err != nil {
		return err
	}
	p.settle()
	if p.isForbidden() {
		p.report.Facts = append(p.report.Facts, report.Fact{Name: "Plan", Value: "none: nothing is deleted while the findings above stand"})
		return nil
	}
	return p.carryOut(ctx)
}

func (o PruneOptions) check() error {
	switch {
	case o.Unused == (len(o.Sources) > 0):
		return problem.WithNext(problem.Input("name the releases to remove, or give --unused"), "vks-airlock inventory lists them")
	case o.Supervisor == nil || o.Supervisor.Kubeconfig+o.Supervisor.Context == "":
		return problem.WithNext(problem.Input("no Supervisor is named, so what is in use cannot be known; kubectl's current context is never taken for it"),
			"name it with --kubeconfig or --context, or under supervisor: in the site file")
	}
	for _, w := range o.Policy.Waivers {
		if w.Check == checkUsage && strings.ContainsAny(w.Object, "*?") {
			return problem.WithNext(problem.Input("the waiver of %s for %q is a pattern, and a deletion needs one for the very object", checkUsage, w.Object),
				"run prune without it, and give each finding's object a waiver of its own")
		}
	}
	return checkBackup(o.Backup)
}

func (p *pruning) add(findings ...report.Finding) {
	p.report.Findings = append(p.report.Findings, findings...)
}

func (p *pruning) accepts(findings ...report.Finding) bool {
	return p.options.Policy.ExitCode(findings) == 0
}

// isForbidden leaves out immutable tags, which stop only their own release.
func (p *pruning) isForbidden() bool {
	return !p.accepts(slices.DeleteFunc(slices.Clone(p.report.Findings), func(f report.Finding) bool {
		return f.Check == checkImmutable && f.Status == report.Fail
	})...)
}

func (p *pruning) say(line string) {
	if p.options.Execution.Progress != nil {
		p.options.Execution.Progress(line)
	}
}
