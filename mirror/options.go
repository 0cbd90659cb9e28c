package mirror

import (
	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/harbor"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/verify"
)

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
	// The sources of one Job need none.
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
