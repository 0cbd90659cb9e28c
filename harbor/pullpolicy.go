package harbor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vks-airlock/vks-airlock/report"
)

// checkPullPolicy finds the settings under which Harbor takes a push and then answers pulls with 412.
// A signed bundle is no exception: its locations image, the children of its indexes and many of its images are unsigned.
func (s *session) checkPullPolicy() {
	where := s.page("Configuration > Deployment security")
	if s.settings.err != nil {
		s.projectUnreadable(checkPullPolicy, "the project's pull policies", where)
		return
	}
	status, unsigned := report.Fail, "A bundle's locations image is never signed, so imgpkg and the Supervisor could not pull the bundle."
	unscanned := "That holds for the bundle and each of its images, so the Supervisor cannot pull them unless all pass a scan."
	if len(s.pushes) > 0 && !slices.ContainsFunc(s.pushes, func(p Push) bool { return p.Bundle }) {
		// A plain image can meet the policy; only verify can tell, once it is there.
		status, unsigned = report.Warn, "Unless the image, and each image in its index, has one, it cannot be pulled."
		unscanned = "The image cannot be pulled until it passes a scan."
	}
	project, before := s.settings.value, len(s.findings)
	refuse := func(on bool, key, label, message string) {
		if on {
			s.add(report.Finding{
				Check: checkPullPolicy, Status: status, Message: message, Evidence: []string{key + ": true"},
				Remedy: fmt.Sprintf("Clear %q under %s, or use a project of its own for VKS.", label, where),
			})
		}
	}
	refuse(project.RequireCosign, "enable_content_trust_cosign", "Cosign", "The project serves only images with a cosign signature. "+unsigned)
	refuse(project.RequireNotation, "enable_content_trust", "Notation", "The project serves only images with a Notation (or Notary) signature. "+unsigned)
	refuse(project.PreventVulnerable, "prevent_vul", "Prevent vulnerable images from running",
		fmt.Sprintf("The project withholds images that its scanner has not scanned yet, or that have a vulnerability of severity %s or above. %s",
			cmp.Or(project.Severity, "low"), unscanned))
	if len(s.findings) == before {
		s.pass(checkPullPolicy, "No signature or vulnerability policy withholds images.")
	}
}
