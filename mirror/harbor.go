package mirror

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/harbor"
	"github.com/vks-airlock/vks-airlock/internal/carvel"
	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/mirror/internal/push"
	"github.com/vks-airlock/vks-airlock/report"
)

func projectOf(repository name.Repository) string {
	project, _, _ := strings.Cut(repository.RepositoryStr(), "/")
	return project
}

// judgeHarbor asks one project about all that is to go into it, since they share its quota.
func (b *batch) judgeHarbor(ctx context.Context, deliveries []*delivery) {
	findings, err := harbor.Check(ctx, b.client, deliveries[0].to.repository.Name(), func() ([]harbor.Push, error) {
		source.Each(ctx, deliveries, func(d *delivery) { d.Err = b.survey(ctx, d) })
		var pushes []harbor.Push
		for _, d := range deliveries {
			if d.Err == nil && d.push != nil {
				pushes = append(pushes, d.Needs)
			}
		}
		if len(pushes) == 0 {
			return []harbor.Push{{Repository: deliveries[0].to.repository.Name()}}, cmp.Or(deliveries[0].Err, ctx.Err())
		}
		for _, earlier := range b.options.Earlier {
			// Their tags have been judged; only their bytes still count.
			pushes = append(pushes, harbor.Push{Repository: earlier.Repository, Content: earlier.Content, Loose: earlier.Loose})
		}
		return pushes, nil
	}, harbor.Options{UnreadableWarns: true})
	b.findings = append(b.findings, findings...)
	for _, d := range deliveries {
		// What Harbor has against one repository does not stop the others.
		concerning := slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool {
			return !d.isAbout(f) && slices.ContainsFunc(deliveries, func(other *delivery) bool { return other.isAbout(f) })
		})
		if err != nil {
			d.Err = err
		} else if d.options.Policy.ExitCode(concerning) != 0 {
			d.Err = d.notReady()
		}
	}
}

func (d *delivery) isAbout(f report.Finding) bool {
	return strings.HasPrefix(f.Object+":", d.to.repository.Name()+":")
}

func describe(g *graph.Graph, plan *push.Plan) harbor.Push {
	return harbor.Push{
		Repository: plan.Repository(), Bundle: slices.ContainsFunc(g.Roots, func(a *graph.Artifact) bool { return a.IsBundle }),
		Tags: plan.Tags(), Referrers: plan.Referrers(), Shared: plan.IsShared(),
		MovedTags: plan.MovedTags(), Content: plan.Content(), Loose: plan.LeftoverBlobs(),
	}
}

// Needs returns what copying source to a repository would write, for harbor.Check. It only reads.
func Needs(ctx context.Context, client *bundle.Client, source *bundle.Graph, repository string) (harbor.Push, error) {
	name, err := registry.ParseRepository(repository)
	if err != nil {
		return harbor.Push{}, err
	}
	g, repo := graph.Of(source), (*registry.Client)(client).Pull(name)
	plan, err := push.Survey(ctx, g, repo, push.Options{SignaturesOnly: g.SignaturesOnly()})
	if err != nil {
		return harbor.Push{}, problem.WithNext(fmt.Errorf("reading %s: %w", repository, err), registry.Advice(err))
	}
	needs := describe(g, plan)
	needs.Untagged = carvel.Untagged(ctx, repo, plan.LackingTags())
	return needs, ctx.Err()
}

// CheckHarbor judges the project job.To.Project for the job, or with no sources for a typical VKS release.
// It only reads, and uses only the job's Sources, Access and Catalog. The report is never nil, and holds the error too.
func CheckHarbor(ctx context.Context, job Job) (*report.Report, error) {
	findings, err := job.checkHarbor(ctx)
	return &report.Report{Findings: findings, Error: report.Describe(ctx, err, report.Unreachable)}, err
}

func (job Job) checkHarbor(ctx context.Context) ([]report.Finding, error) {
	to := target{kind: toProject, value: strings.TrimSuffix(job.To.Project, "/")}
	client, err := source.Connect(job.Access, to.hosts())
	if err != nil {
		return nil, err
	}
	items, err := source.NewResolver(job.Catalog).All(job.Sources)
	if err != nil {
		return nil, err
	}
	defer source.Close(items...)
	var plan harbor.Planner
	if len(items) > 0 {
		plan = func() ([]harbor.Push, error) { return plannedPushes(ctx, client, items, to) }
	}
	return harbor.Check(ctx, client, job.To.Project, plan, harbor.Options{})
}

func plannedPushes(ctx context.Context, client *bundle.Client, items []*source.Item, to target) ([]harbor.Push, error) {
	items, err := source.OpenAll(ctx, client, items, bundle.Options{FollowOrigins: true})
	if err != nil {
		return nil, err
	}
	var pushes []harbor.Push
	for _, it := range items {
		if it.Err != nil {
			return nil, it.Err
		}
		// A source that is read only in part would look smaller than it is.
		for _, artifact := range it.Graph().Artifacts {
			if err := artifact.Fault(); err != nil {
				return nil, problem.WithNext(fmt.Errorf("reading --for %s: %w", it.Name(), err), registry.Advice(err))
			}
		}
		place, err := to.placeOf(it, Options{})
		if err != nil {
			return nil, err
		}
		needs, err := Needs(ctx, client, it.Opened, place.repository.Name())
		if err != nil {
			return nil, err
		}
		pushes = append(pushes, needs)
	}
	return pushes, nil
}
