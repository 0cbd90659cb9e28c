package checks

import (
	"slices"

	"github.com/vks-airlock/vks-airlock/internal/safetext"
	"github.com/vks-airlock/vks-airlock/internal/vsphere"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/snapshot"
)

// vcenterChecks are not registered with the others, since a site that names no vCenter gets no word of them.
var vcenterChecks = []*Check{vcenterRegistry, vcenterService, VCenterLibrary}

// VCenterIDs are preflight's checks of vCenter.
func VCenterIDs() (ids []string) {
	for _, check := range vcenterChecks {
		ids = append(ids, check.ID)
	}
	return ids
}

// VCenter judges vCenter's answers in the snapshot. isNamed is set if this run's site has a vCenter.
func VCenter(in *Input, isNamed bool) (findings []report.Finding) {
	for _, check := range vcenterChecks {
		wasAsked := slices.Contains(in.Checks, check.ID)
		if in.Phase != Preflight || !in.runs(check.ID) || in.Snapshot.VCenter == nil && !isNamed && !wasAsked {
			continue
		}
		f := report.Finding{Check: check.ID, Object: "vCenter"}
		switch isAboutService := check != VCenterLibrary; {
		case isAboutService && in.Service == nil && wasAsked:
			f.Status, f.Message, f.Remedy = report.Unknown, "There is no version to look for.", "Name the release's YAML with --service."
		case isAboutService && in.Service == nil:
			f.Status, f.Message = report.Skip, "VKS itself is not being upgraded."
		case in.vcenterWasAsked(check):
			findings = slices.Concat(findings, check.Run(in), in.Snapshot.VCenter.JudgeAddress(check.ID))
			continue
		default:
			f.Status, f.Message = report.Unknown, "vCenter was not asked about this, so it was not checked."
			f.Remedy = "Run preflight against the Supervisor, with vcenter in the site file."
			// An older snapshot or a dump must not turn a pipeline's go into no answer.
			if !wasAsked {
				leaveOpen(&f, report.Warn)
			}
		}
		findings = append(findings, f)
	}
	return findings
}

func (in *Input) vcenterWasAsked(check *Check) bool {
	facts := in.Snapshot.VCenter
	switch {
	case facts == nil:
		return false
	case check == VCenterLibrary:
		return facts.Question.Libraries
	case check == vcenterRegistry:
		return facts.Question.Registries && facts.Question.Image == in.Service.Image
	}
	return facts.Question.Verdicts && facts.Question.Version == in.Service.Version
}

// A Supervisor pulls from a private registry only with the CA that vCenter has for it, and a renewed CA is easily forgotten there.
// The depot and the vendor's registry need no entry, and one with no CA is pulled from unverified.
var vcenterRegistry = &Check{ID: vsphere.CheckRegistry, Site: func(in *Input) []report.Finding {
	f := in.Snapshot.VCenter.JudgeRegistry(in.Snapshot.Time)
	if in.Snapshot.VCenter.LacksRegistry() {
		f.Remedy += " This does it: " + safetext.Command("vks-airlock", "vcenter", "register", in.Service.File, "--apply")
	}
	return []report.Finding{f}
}}

// trustedBySupervisor reports whether the Supervisor itself trusts this very bundle, now or in the baseline.
func (in *Input) trustedBySupervisor(bundle *snapshot.Bundle) bool {
	return slices.ContainsFunc([]*snapshot.Snapshot{in.Snapshot, in.Baseline}, func(s *snapshot.Snapshot) bool {
		return s != nil && s.VCenter != nil && s.VCenter.OtherAddress == "" && bundle.Summary.Digest != "" && s.VCenter.Verdict.Value.Trusts(bundle.Summary.Digest)
	})
}
