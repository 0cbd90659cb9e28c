package source

import (
	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/report"
)

// Findings warns of what is amiss with the YAMLs that archives carry: a bundle that no item holds, or a file that is cut.
func Findings(items []*Item) []report.Finding {
	seen := map[string]bool{}
	for _, it := range items {
		if it.Opened != nil {
			seen[it.Graph().Reference] = true
		}
	}
	var findings []report.Finding
	warn := func(object, message, remedy string, evidence ...string) {
		findings = append(findings, report.Finding{Check: "bundle-complete", Status: report.Warn, Object: object, Message: message, Remedy: remedy, Evidence: evidence})
	}
	for _, it := range items {
		service := it.Service()
		if it.Archive == "" || service == nil {
			continue
		}
		if _, err := catalog.ParseService(service.Name, service.Data); err != nil {
			warn(it.Archive, "The service YAML in the archive is not whole, so the Supervisor could not install from it.",
				"Take the YAML as the vendor published it, and change only its image.", err.Error())
		}
		for _, named := range service.Bundles {
			if !seen[named.Image] {
				seen[named.Image] = true
				warn(named.Image, service.Name+" also names this bundle, which is not among the sources.", "Carry its archive across too, and name the directory that holds both.")
			}
		}
	}
	return findings
}

// Facts says which signatures-only archives were read as a part of another.
func Facts(items []*Item) []report.Fact {
	var facts []report.Fact
	for _, it := range items {
		if it.Opened != nil {
			for _, supplement := range it.Graph().Supplements {
				facts = append(facts, report.Fact{Name: "Read as a part of " + it.Archive, Value: supplement})
			}
		}
	}
	return facts
}
