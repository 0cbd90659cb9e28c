package mirror

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/harbor"
	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/safetext"
	"github.com/vks-airlock/vks-airlock/mirror/internal/push"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/verify"
)

// Needs returns what copying source to a repository would write, for harbor.Check. It only reads.
func Needs(ctx context.Context, client *bundle.Client, source *bundle.Graph, repository string) (harbor.Push, error) {
	name, err := registry.ParseRepository(repository)
	if err != nil {
		return harbor.Push{}, err
	}
	g := graph.Of(source)
	plan, err := push.Survey(ctx, g, (*registry.Client)(client).Pull(name), push.Options{SignaturesOnly: g.SignaturesOnly()})
	if err != nil {
		return harbor.Push{}, problem.WithNext(fmt.Errorf("reading %s: %w", repository, err), registry.Advice(err))
	}
	return describe(g, plan), ctx.Err()
}

func describe(g *graph.Graph, plan *push.Plan) harbor.Push {
	return harbor.Push{
		Repository: plan.Repository(), Bundle: slices.ContainsFunc(g.Roots, func(a *graph.Artifact) bool { return a.IsBundle }),
		Tags: plan.Tags(), Referrers: plan.Referrers(), Shared: plan.IsShared(),
		MovedTags: plan.MovedTags(), Content: plan.Content(), Loose: plan.Loose(),
	}
}

func (c *copier) toRepository(ctx context.Context, repository string) error {
	name, err := registry.ParseRepository(repository)
	if err != nil {
		return err
	}
	wire := (*registry.Client)(c.client)
	if _, err := wire.Scheme(ctx, name.RegistryStr()); err != nil {
		return fmt.Errorf("reaching %s: %w", name.RegistryStr(), err)
	}
	c.noteForeignLayers(repository)
	survey := sync.OnceValues(func() (*push.Plan, error) {
		plan, err := push.Survey(ctx, c.source, wire.Push(name), push.Options{
			SignaturesOnly: c.SignaturesOnly, Since: graph.Of(c.Since), NonDistributable: c.NonDistributable,
			Overwrite: c.Overwrite, RepoBasedTags: c.RepoBasedTags,
		})
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", repository, err)
		}
		c.Needs = describe(c.source, plan)
		return plan, nil
	})
	if err := c.judgeHarbor(ctx, name.RegistryStr(), name.Name(), survey); err != nil {
		return err
	}
	plan, err := survey()
	if err != nil {
		return err
	}
	if obstacles := plan.Obstacles(); len(obstacles) > 0 {
		c.replace(obstacles...)
		return fmt.Errorf("%w: %s is not ready for it", errRefused, repository)
	}
	reference := registry.Reference{Repository: name, Tag: c.source.Tag}
	if root := c.source.Root(); root != nil && reference.Tag == "" {
		reference.Digest = root.Digest
	}
	defer c.summarize(reference.String())
	toSend, inPlace := plan.Bytes()
	c.skipped.Add(inPlace)
	if c.DryRun {
		c.sent.Add(toSend)
		return nil
	}
	if err := plan.Run(ctx, c.counter("pushing", toSend)); err != nil {
		return fmt.Errorf("pushing to %s: %w", repository, err)
	}
	return c.confirm(ctx, plan, reference)
}

func (c *copier) judgeHarbor(ctx context.Context, host, repository string, survey func() (*push.Plan, error)) error {
	isHarbor, err := harbor.Detect(ctx, c.client, host)
	if err != nil && ctx.Err() == nil {
		c.Findings = append(c.Findings, report.Finding{
			Check: "harbor-project", Status: report.Warn, Object: repository, Evidence: []string{err.Error()},
			Message: "Whether this registry is a Harbor could not be found out, so no Harbor setting was checked.",
			Remedy:  "If it is one: " + safetext.Command("vks-airlock", "harbor", "check", repository),
		})
	}
	if isHarbor {
		findings, err := harbor.Check(ctx, c.client, repository, func() ([]harbor.Push, error) {
			if _, err := survey(); err != nil {
				return []harbor.Push{{Repository: repository}}, err
			}
			pushes := []harbor.Push{c.Needs}
			for _, earlier := range c.Earlier {
				// Their tags have been judged; only their bytes still count.
				pushes = append(pushes, harbor.Push{Repository: earlier.Repository, Content: earlier.Content, Loose: earlier.Loose})
			}
			return pushes, nil
		}, harbor.Options{UnreadableWarns: true})
		if c.Findings = append(c.Findings, findings...); err != nil {
			return err
		}
	}
	if c.isBlocked() {
		return fmt.Errorf("%w: %s is not ready for it", errRefused, repository)
	}
	return ctx.Err()
}

// confirm reads the destination back. Into an empty repository the registry has just accepted every piece
// by its digest, and the push has read back the large and the vital blobs, so only the top manifests are read.
// A repair is followed by the whole of verify.
func (c *copier) confirm(ctx context.Context, plan *push.Plan, reference registry.Reference) error {
	if !c.VerifyDestination && plan.IsConfirmed(ctx) {
		c.replace(report.Finding{
			Check: checkComplete, Status: report.Pass, Object: reference.String(),
			Message: "The registry has accepted, or was seen to hold, every manifest and blob.",
		})
		return nil
	}
	source := bundle.Source{Reference: reference.String()}
	if c.source.Root() == nil {
		source = bundle.Source{}
		for _, root := range c.source.Roots {
			source.Images = append(source.Images, reference.Repository.Name()+"@"+root.Digest)
		}
	}
	judged, err := verify.Check(ctx, c.client, source, verify.Options{AllowImages: true, UnsignedWarns: true, ExpiryWarns: true, Against: c.opened})
	if err != nil {
		return err
	}
	// The signer was judged at the source, and signatures-complete proves that the same signatures are here.
	c.replace(slices.DeleteFunc(judged.Findings, func(f report.Finding) bool {
		return f.Check != checkComplete && f.Check != "signatures-complete"
	})...)
	if c.isBlocked() {
		return problem.WithNext(fmt.Errorf("%s does not verify after the copy", reference), "do not start the upgrade; each finding says what to do")
	}
	return nil
}
