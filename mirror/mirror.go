// Package mirror copies a bundle, with all that is attached to it, into an archive or a repository.
// It judges the source and the destination first, and writes nothing if either says no.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/harbor"
	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/verify"
)

const checkComplete = "bundle-complete"

// Destination names where a copy goes. Exactly one field is set.
type Destination struct {
	// Archive is the path of a tar.
	Archive string
	// Repository is HOST/PATH, with no tag.
	Repository string
}

// Options shape a copy. The zero value copies a signed bundle whole.
type Options struct {
	// Verify is what the source must satisfy. An expired certificate only warns.
	Verify verify.Options
	// Policy weighs the findings that decide whether the copy starts.
	Policy report.Policy
	// DryRun works out what would move, and writes nothing.
	DryRun bool
	// SignaturesOnly copies just what is attached. A repository must hold the subjects already.
	SignaturesOnly bool
	// Since holds layers that an archive leaves out, and that a repository may mount.
	Since *bundle.Graph
	// NonDistributable also copies the layers that are marked so.
	NonDistributable bool

	// PartSize splits an archive into parts of this many bytes.
	PartSize int64
	// Service is the service YAML to carry in an archive, and ServiceName its file's name.
	Service     []byte
	ServiceName string

	// Overwrite moves a version tag that names another digest, and lets a partial archive replace a whole one.
	Overwrite bool
	// RepoBasedTags names the tags that keep images alive as imgpkg's flag of that name does.
	RepoBasedTags bool
	// VerifyDestination reads a repository back whole, also where it was empty before.
	VerifyDestination bool
	// Earlier is what dry runs before this one would have written to the same Harbor project, whose quota they share.
	Earlier []harbor.Push

	// Progress is told how far the current stage is, in bytes. It is called concurrently.
	Progress func(stage string, done, total int64)
}

// Result is what a copy found and moved.
type Result struct {
	Findings []report.Finding
	Summary  report.Bundle
	// Needs is what a repository lacked before the copy. It is zero if none was read.
	Needs harbor.Push
}

// Copy copies source to a destination. The error is nil only if the copy is finished; the result is never nil.
// A copy that failed or was interrupted continues when it is run again.
func Copy(ctx context.Context, client *bundle.Client, source *bundle.Graph, to Destination, options Options) (*Result, error) {
	c := &copier{Options: options, client: client, opened: source, source: graph.Of(source)}
	c.SignaturesOnly = c.SignaturesOnly || c.source.SignaturesOnly()
	if c.Progress == nil {
		c.Progress = func(string, int64, int64) {}
	}
	err := c.judgeSource(ctx)
	switch {
	case err != nil:
	case (to.Archive == "") == (to.Repository == ""):
		err = problem.Input("a destination is one archive or one repository")
	case to.Archive != "":
		err = c.toArchive(ctx, to.Archive)
	default:
		err = c.toRepository(ctx, to.Repository)
	}
	if err != nil && problem.Next(err) == "" && !problem.IsInput(err) && !errors.Is(err, errRefused) {
		err = problem.WithNext(err, registry.Advice(err))
	}
	return &c.Result, err
}

type copier struct {
	Options
	Result
	client *bundle.Client
	opened *bundle.Graph
	source *graph.Graph

	sent, skipped atomic.Int64
}

var errRefused = errors.New("nothing was copied")

func (c *copier) judgeSource(ctx context.Context) error {
	options := c.Verify
	options.ExpiryWarns, options.BeforeCopy, options.Against, options.Deep = true, true, nil, false
	options.Progress = func(done, total int64) { c.Progress("checking", done, total) }
	judged, err := verify.Graph(ctx, c.opened, options)
	if err != nil {
		return err
	}
	c.Findings, c.Summary = judged.Findings, judged.Summary
	// A waiver can accept a risk, but cannot supply what is missing.
	incomplete := slices.ContainsFunc(c.Findings, func(f report.Finding) bool {
		return f.Check == checkComplete && (f.Status == report.Fail || f.Status == report.Unknown)
	})
	if incomplete || c.isBlocked() {
		return fmt.Errorf("%w: %s did not pass its checks", errRefused, c.source.Name)
	}
	return nil
}

func (c *copier) isBlocked() bool { return c.Policy.ExitCode(c.Findings) != 0 }

// replace puts findings in the place of the earlier passes and skips of their checks.
func (c *copier) replace(findings ...report.Finding) {
	c.Findings = slices.DeleteFunc(c.Findings, func(old report.Finding) bool {
		return (old.Status == report.Pass || old.Status == report.Skip) &&
			slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Check == old.Check })
	})
	c.Findings = append(c.Findings, findings...)
}

// counter returns a function that counts bytes as sent or as found in place, out of total.
func (c *copier) counter(stage string, total int64) func(sent, found int64) {
	var done atomic.Int64
	return func(sent, found int64) {
		c.sent.Add(sent)
		c.skipped.Add(found)
		c.Progress(stage, done.Add(sent+found), total)
	}
}

func (c *copier) summarize(destination string) {
	c.Summary.Transfer = &report.Transfer{Destination: destination, BytesSent: c.sent.Load(), BytesSkipped: c.skipped.Load(), DryRun: c.DryRun}
}
