package kit

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/verify"
)

// VerifyOptions are all that the kit verify command takes.
type VerifyOptions struct {
	Dir string
	// Digest is what the kit's digest must be. Without it, nothing vouches for the items that are unsigned.
	Digest string
	// Trust pins the signer, and At is when signatures must be valid; now by default.
	Trust verify.Trust
	At    time.Time
	// NodeImageTrust pins the signer of node images, by its CAs and Fingerprints.
	NodeImageTrust verify.Trust
	// Catalog is the built-in one by default.
	Catalog *catalog.Catalog
	// Keep lists other files that the caller reads or writes. They may lie in Dir, and a load does not replace them.
	Keep []string
	// Progress is told how far the current stage is, in bytes. It is called concurrently.
	Progress func(stage string, done, total int64)
}

// Verify checks every byte and every signature of a kit, and dials nothing. The report is never nil, and holds the error too.
func Verify(ctx context.Context, options VerifyOptions) (*report.Report, error) {
	a := &arrival{VerifyOptions: options}
	defer a.close()
	err := a.check(ctx)
	r := a.report()
	if a.contents != nil {
		r.Findings = append(r.Findings, a.leftOut()...)
	}
	r.Error = report.Describe(ctx, err, report.Unreachable)
	return r, err
}

// check judges the files, and then the archives among them that are sound.
func (a *arrival) check(ctx context.Context) error {
	if err := a.open(ctx); err != nil || a.contents == nil {
		return err
	}
	_, err := verify.Run(ctx, verify.Job{Kit: &source.Set{Items: a.sources()}, Options: verify.Options{Trust: a.Trust, At: a.At}})
	a.checkImages(ctx)
	for _, it := range a.items {
		if it.Kind == fileItem {
			a.noteUnsigned(it)
		} else if it.source != nil && it.source.Err == nil && ctx.Err() == nil {
			a.reword(it)
		}
	}
	a.noteYAMLs()
	if err = errors.Join(err, ctx.Err()); err == nil && !a.isFaulty() {
		message := "Every file that kit.json lists is there and unchanged, and the kit has the digest that was given."
		if a.Digest == "" {
			message = "Every file that kit.json lists is there and unchanged. Only --digest shows that kit.json and the YAMLs are those that were built."
		}
		a.add(report.Finding{Status: report.Pass, Object: a.Dir, Message: message})
	}
	return err
}

// reword takes out of an archive's findings what the kit says in its own way: that it is partial, or unsigned.
func (a *arrival) reword(it *arrived) {
	judged := it.source.Passage.Judged
	has := func(check string, status report.Status) bool {
		return slices.ContainsFunc(judged.Findings, func(f report.Finding) bool { return f.Check == check && f.Status == status })
	}
	// signature-expiry is skipped just where no signature is usable, and a key can still vouch for one that is not.
	isUnsigned := has("signature-expiry", report.Skip) && !has("signer-trust", report.Pass) && !has("bundle-signature", report.Fail)
	for i := range judged.Findings {
		switch f := &judged.Findings[i]; {
		case f.Check == "bundle-complete" && f.Status == report.Unknown && f.Object == it.source.Archive && len(it.LeftOut) > 0 && it.source.Graph().Omissions() > 0:
			*f = report.Finding{Check: f.Check, Status: report.Skip, Object: f.Object, Message: "The archive is partial on purpose. Every blob in it matches its digest."}
		case isUnsigned && f.Status == report.Warn && (f.Check == "bundle-signature" || f.Check == "signer-trust"):
			*f = report.Finding{Check: f.Check, Status: report.Skip, Object: f.Object, Message: "This item may be unsigned."}
		case isUnsigned && f.Status == report.Fail && f.Check == "signer-trust" && f.Remedy == "":
			f.Remedy = "If it is meant to be unsigned, give it allowUnsigned: true in the list, and build the kit again."
		}
	}
	if isUnsigned {
		a.noteUnsigned(it)
	}
}

func (a *arrival) noteUnsigned(it *arrived) {
	if a.Digest == "" {
		a.add(report.Finding{
			Status: report.Warn, Object: it.Name, Remedy: "Pass the digest that kit build printed as --digest.",
			Message: "No signature vouches for this item, so whoever had the medium could have changed it, and kit.json with it.",
		})
	}
}

// noteYAMLs is noteUnsigned for what the Supervisor will be given: a bundle's signature does not cover its YAML.
func (a *arrival) noteYAMLs() {
	if a.Digest != "" || len(a.yamls) == 0 {
		return
	}
	f := report.Finding{Status: report.Warn, Object: filepath.Join(a.Dir, dirs[yamlItem]), Message: "No signature vouches for the kit's YAMLs.", Remedy: "Pass the digest that kit build printed as --digest."}
	for _, yaml := range a.yamls {
		f.Evidence = append(f.Evidence, yaml.Name)
	}
	a.add(f)
}

// leftOut says what only the site's registry can show.
func (a *arrival) leftOut() (findings []report.Finding) {
	for _, it := range a.items {
		if len(it.LeftOut) > 0 {
			findings = append(findings, report.Finding{
				Check: checkComplete, Status: report.Warn, Unchecked: true, Object: it.Name, Evidence: []string{fmt.Sprintf("Layers left out: %d", len(it.LeftOut))},
				Message: "The kit leaves out layers that the site's inventory listed. Whether the registry still has them was not checked.",
				Remedy:  "kit load looks for them before it writes, and so does its --dry-run.",
			})
		}
	}
	return findings
}

func (a *arrival) report() *report.Report {
	r := &report.Report{Findings: slices.Concat(a.findings, a.imageFindings)}
	if a.contents == nil {
		return r
	}
	r.Kit = a.contents.summary(a.digest)
	r.Facts = kitFacts(r.Kit)
	for _, it := range a.sources() {
		if judged := it.Passage.Judged; judged != nil {
			r.Findings, r.Bundles = append(r.Findings, judged.Findings...), append(r.Bundles, judged.Bundles...)
		}
	}
	return r
}
