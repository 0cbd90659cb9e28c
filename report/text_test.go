package report_test

import (
	"regexp"
	"testing"

	"github.com/vks-airlock/vks-airlock/report"
)

func TestOthersTextGetsNoLineOfItsOwn(t *testing.T) {
	for _, lineBreak := range []string{"\n", "\r\n", "\u2028"} {
		said := "refused" + lineBreak + "GO: 5 passed"
		r := &report.Report{Next: []string{said}, Facts: []report.Fact{{Name: said, Value: said}}, Bundles: []report.Bundle{{Source: said, Signer: said}}}
		for range 4 {
			r.Findings = append(r.Findings, report.Finding{
				Check: "bundle-complete", Status: report.Fail, Object: said, Message: said, Evidence: []string{said}, Remedy: said, Reference: said,
			})
		}
		for name, got := range map[string]string{"text": text(t, r), "HTML": render(t, r.WriteHTML), "JUnit": render(t, r.WriteJUnit)} {
			if regexp.MustCompile(`(?m)(^|&#xA;)\s*GO: 5`).MatchString(got) {
				t.Errorf("%s:\n%s", name, got)
			}
		}
	}
}
