package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/safetext"
	"github.com/vks-airlock/vks-airlock/mirror"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/verify"
)

// asItIs takes a release for what it is: a backup is no place to demand a signature that it never had.
var asItIs = verify.Options{AllowImages: true, UnsignedWarns: true, ExpiryWarns: true}

func checkBackup(dir string) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return problem.Input("--backup %s is a file: give a directory", dir)
	}
	return nil
}

// backUp writes and verifies every archive before anything is deleted. An archive has one tag, so each tag gets its own.
func (p *pruning) backUp(ctx context.Context) error {
	if err := os.MkdirAll(p.options.Backup, 0o755); err != nil {
		return problem.Input("--backup: %w", err)
	}
	for _, t := range p.targets {
		if t.begun != nil {
			if len(t.archives) == 0 {
				p.add(report.Finding{Check: checkUsage, Status: report.Warn, Object: t.Name(), Message: "An earlier run deleted the root without a backup, so there can be none now."})
			}
			continue
		}
		tags := t.Tags
		if len(tags) == 0 {
			tags = []string{""}
		}
		for _, tag := range tags {
			// Two repositories can end alike and a version can be rebuilt, and no backup may replace another's.
			unique := strings.TrimPrefix(oci.Digest([]byte(t.repo.path+"@"+t.Digest)), "sha256:")[:12]
			file := filepath.Join(p.options.Backup, fmt.Sprintf("%s-%s-%s.tar", path.Base(t.repo.path), cmp.Or(tag, "pinned"), unique))
			p.say("Writing " + t.Name() + " to " + file)
			if err := p.archive(ctx, t, tag, file); err != nil {
				return problem.WithNext(fmt.Errorf("backing up %s, so nothing was deleted: %w", t.Name(), err),
					cmp.Or(problem.Next(err), "mend that and run the same command again, or leave out --backup"))
			}
			t.archives = append(t.archives, file)
		}
	}
	return nil
}

func (p *pruning) archive(ctx context.Context, t *target, tag, file string) error {
	g, err := graph.OpenIn(ctx, (*registry.Client)(p.client), t.repo.Afresh(), tag, t.Digest, nil)
	if err != nil {
		return err
	}
	// mirror --to-project puts the project before an archive's path, so the archive's must not have it.
	if below, ok := strings.CutPrefix(t.Repository, p.home(t)+"/"); ok {
		g.Reference = p.host + "/" + below + strings.TrimPrefix(g.Reference, t.Repository)
		for _, a := range g.Artifacts {
			a.Repository = p.host + "/" + below
		}
	}
	source := (*bundle.Graph)(g.Handle())
	lenient := report.Policy{Waivers: p.options.Policy.Waivers, Now: p.options.Policy.Now}
	copied, err := mirror.Copy(ctx, p.client, source, mirror.Destination{Archive: file}, mirror.Options{Verify: asItIs, Policy: lenient})
	if err != nil {
		p.add(faults(copied.Findings)...)
		return err
	}
	compared := asItIs
	compared.Against, compared.BarredReferrersWarn = source, true
	result, err := verify.Check(ctx, nil, bundle.Source{Archive: file}, compared)
	if err == nil && lenient.ExitCode(result.Findings) != 0 {
		p.add(faults(result.Findings)...)
		return problem.WithNext(errors.New(file+" does not verify"), "remove that file, and run the same command again")
	}
	return err
}

func faults(findings []report.Finding) []report.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool { return f.Status != report.Fail && f.Status != report.Unknown })
}

// home is what mirror's --to-project must be for a target to come back where it was.
func (p *pruning) home(t *target) string {
	if place := strings.TrimSuffix(p.options.Registry, "/"); place != "" && strings.HasPrefix(t.Repository, place+"/") {
		return place
	}
	return p.Registry
}

// restoreCommands bring the backups back.
func (p *pruning) restoreCommands() (commands []string) {
	for _, t := range p.targets {
		for _, file := range t.archives {
			words := []string{"vks-airlock", "mirror", file, "--to-repo", t.Repository}
			if home := p.home(t); strings.Contains(home, "/") && home != t.Repository {
				words = []string{"vks-airlock", "mirror", filepath.Dir(file), "--to-project", home}
			}
			if t.Kind == "bundle" && t.Signature == "none" {
				words = append(words, "--allow-unsigned")
			}
			commands = append(commands, "to bring it back: "+safetext.Command(append(words, t.repo.TLSFlags()...)...))
		}
	}
	return union(commands, nil)
}
