package inventory

import (
	"slices"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/graph"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/report"
)

const (
	checkSignature  = "bundle-signature"
	checkTrust      = "signer-trust"
	checkExpiry     = "signature-expiry"
	checkComplete   = "bundle-complete"
	checkSignatures = "signatures-complete"
	checkUsage      = "prune-safe"
)

const (
	yes     = "yes"
	no      = "no"
	unknown = "unknown"
)

// judge sums verify's findings up. A registry rightly holds old releases and other vendors' images, so an expired
// signature fails only for an installed Supervisor Service, and another signer than the pinned one only warns.
func (r *root) judge(a *graph.Artifact, findings []report.Finding, isService bool, at time.Time) {
	has := func(status report.Status, checks ...string) bool {
		return slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Status == status && slices.Contains(checks, f.Check) })
	}
	switch {
	case has(report.Fail, checkComplete, checkSignatures):
		r.Whole = no
	case !has(report.Unknown, checkComplete, checkSignatures):
		r.Whole = yes
	}
	switch {
	case has(report.Unknown, checkSignature) || a.Manifest == nil:
	case a.Tagged(oci.Signature) == nil && !slices.ContainsFunc(a.Unsettled, func(u graph.Unsettled) bool { return u.Tag == oci.Tag(a.Digest, oci.Signature) }):
		r.Signature = "none"
	case r.ValidUntil.IsZero() && !has(report.Fail, checkSignature):
		r.Signature = "unusable"
	case r.ValidUntil.IsZero():
		r.Signature = "invalid"
	case has(report.Fail, checkTrust):
		r.Signature = "other-signer"
	case at.After(r.ValidUntil):
		r.Signature = "expired"
	case has(report.Fail, checkExpiry):
		r.Signature = "invalid" // It is not valid yet.
	default:
		r.Signature = "valid"
	}
	for _, f := range findings {
		if f.Status == report.Fail && (f.Check == checkTrust || f.Check == checkExpiry && !isService) {
			f.Status = report.Warn
		}
		// That an image or a chart has no signature of the pinned signer is no news.
		if f.Status != report.Skip && (a.IsBundle || r.Signature != "none" || f.Check != checkTrust) {
			r.findings = append(r.findings, f)
		}
	}
}

// unread is the verdict on a root whose tag or graph could not be read.
func (r *root) unread() {
	f := report.Finding{
		Check: checkComplete, Status: report.Unknown, Object: r.Name(), Message: "The release could not be read.",
		Evidence: []string{r.err.Error()}, Remedy: registry.Advice(r.err),
	}
	if graph.IsFault(r.err) {
		r.Whole, f.Status, f.Message = no, report.Fail, "The tag is listed, and what it names is lost, damaged or withheld, so it cannot be pulled."
	}
	r.findings = []report.Finding{f}
}
