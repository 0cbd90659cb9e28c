package checks

import (
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/snapshot"
)

// BundleIDs are the checks of package verify, which the gates run on the service's bundle.
var BundleIDs = []string{"bundle-signature", "signer-trust", "signature-expiry", "bundle-complete", "signatures-complete"}

// BundleReads is what they need of the Supervisor: the installed bundle's name.
var BundleReads = installedPackage

// Bundles returns what verify found when the snapshot was taken. trust identifies the signer flags of this run,
// and is "" when there are none.
func Bundles(in *Input, trust string) ([]report.Finding, []report.Bundle) {
	if in.Service == nil {
		return nil, nil
	}
	target := in.Snapshot.Bundle(snapshot.TargetBundle, in.Service.Image)
	if target != nil && len(target.Findings) == 0 {
		target = nil
	}
	if target == nil || trust != "" && trust != target.Trust {
		reason := "the input does not hold what the registry had for this image, and --from dials nothing"
		if target != nil {
			reason = "the snapshot was taken with other signer flags, and --from dials nothing"
		}
		return Unverified(in.Service.Image, reason, in.Commands.Airlock("verify", in.Service.File)), nil
	}
	findings, summaries := append([]report.Finding{}, target.Findings...), []report.Bundle{target.Summary}
	for i, f := range findings {
		if f.Check == "signer-trust" && f.Status == report.Warn && in.trustedBySupervisor(target) {
			findings[i] = report.Finding{Check: f.Check, Status: report.Pass, Object: f.Object, Message: "The Supervisor's own verdict on this digest is TRUSTED."}
		}
		if f.Check == "signer-trust" && f.Status == report.Warn && target.Trust == "" && in.trustedInBaseline(target) {
			findings[i] = report.Finding{Check: f.Check, Status: report.Pass, Object: f.Object, Message: "the bundle and its signer are the ones that passed in the baseline"}
		}
	}
	if installed := in.Snapshot.Bundle(snapshot.InstalledBundle, InstalledImage(in.Supervisor)); installed != nil && in.Phase == Preflight {
		for _, f := range installed.Findings {
			if f.Check == "signer-trust" {
				continue // Its signer is what the target's is held to.
			}
			f.Message = "the installed bundle: " + f.Message
			if f.Check == "bundle-signature" && f.Status == report.Fail {
				f.Reference = in.Catalog.Reference("unsigned-installed-bundle")
			}
			findings = append(findings, f)
		}
		summaries = append(summaries, installed.Summary)
	}
	return findings, summaries
}

// VerifiedAgain returns the baseline's findings on the bundle that has now been verified again, under the same signer flags.
func VerifiedAgain(in *Input) []report.Finding {
	if in.Service == nil {
		return nil
	}
	before, now := in.Baseline.Bundle(snapshot.TargetBundle, in.Service.Image), in.Snapshot.Bundle(snapshot.TargetBundle, in.Service.Image)
	if before == nil || now == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(before.Findings), func(f report.Finding) bool {
		return before.Trust != now.Trust && (f.Check == "signer-trust" || f.Check == "signature-expiry")
	})
}

// trustedInBaseline stands in for the installed bundle, whose CA vouched for the target before it was replaced.
func (in *Input) trustedInBaseline(now *snapshot.Bundle) bool {
	if in.Baseline == nil {
		return false
	}
	before := in.Baseline.Bundle(snapshot.TargetBundle, now.Image)
	return before != nil && before.Summary.Digest == now.Summary.Digest &&
		now.Summary.Fingerprint != "" && before.Summary.Fingerprint == now.Summary.Fingerprint &&
		slices.ContainsFunc(before.Findings, func(f report.Finding) bool { return f.Check == "signer-trust" && f.Status == report.Pass })
}

// Unverified is the result of every bundle check for a bundle that was not looked at.
func Unverified(image, reason, remedy string) []report.Finding {
	var findings []report.Finding
	for _, id := range BundleIDs {
		findings = append(findings, report.Finding{
			Check: id, Status: report.Unknown, Object: image, Message: "the bundle was not verified", Evidence: []string{reason}, Remedy: remedy,
		})
	}
	return findings
}

// Host returns the registry of an image reference.
func Host(image string) string {
	host, _, _ := strings.Cut(image, "/")
	return strings.TrimSuffix(strings.ToLower(host), ":443")
}
