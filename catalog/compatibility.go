package catalog

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// compatibilityData is what the Supervisor sends to VKS's own check before an upgrade. That check is not public,
// so only the one form is read that the vendor's files use: "not these Kubernetes releases".
type compatibilityData []struct {
	Requires map[string][]struct {
		Predicate struct {
			Operation string
			Arguments json.RawMessage
		}
	}
}

// readCompatibility returns the refused Kubernetes releases, and describes the requirements that it did not understand.
func readCompatibility(text string) (refused, unread []string) {
	var data compatibilityData
	if json.Unmarshal([]byte(text), &data) != nil {
		return nil, nil // Other services send data of their own, and their check is listed as a requirement.
	}
	for _, entry := range data {
		for _, subject := range slices.Sorted(maps.Keys(entry.Requires)) {
			for _, rule := range entry.Requires[subject] {
				versions := satisfiedVersions(rule.Predicate.Arguments)
				if strings.HasSuffix(subject, "kubernetes-release") && rule.Predicate.Operation == "not" && len(versions) > 0 {
					refused = append(refused, versions...)
				} else {
					unread = append(unread, "the compatibility check's requirement on "+subject)
				}
			}
		}
	}
	return refused, unread
}

func satisfiedVersions(arguments json.RawMessage) []string {
	var tests []struct {
		Operation string
		Arguments struct{ Versions []string }
	}
	if json.Unmarshal(arguments, &tests) != nil || len(tests) != 1 || tests[0].Operation != "isVersionSatisfied" {
		return nil
	}
	return tests[0].Arguments.Versions
}
