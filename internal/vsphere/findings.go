package vsphere

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/safetext"
	"github.com/vks-airlock/vks-airlock/report"
)

// The checks that preflight and vcenter register share.
const (
	CheckRegistry = "vcenter-registry"
	CheckService  = "vcenter-service"
)

// Unanswered is the finding for an answer without a value. The question completes "vCenter could not tell ...".
// Only vCenter's version makes it a skip.
func (a Answer[T]) Unanswered(f *Facts, object, question string) report.Finding {
	if a.Since != "" {
		return report.Finding{Status: report.Skip, Object: object, Message: fmt.Sprintf("vCenter %s cannot tell %s: that came with %s.", f.Release, question, a.Since)}
	}
	return report.Finding{
		Status: report.Unknown, Object: object, Message: "vCenter did not tell " + question + ".", Evidence: []string{cmp.Or(f.Unreached, a.Unread, "It was not asked.")},
		Remedy: cmp.Or(f.Advice, "Check vcenter in the site file, and its account's privileges: docs/vcenter.md lists them."),
	}
}

// LacksRegistry reports whether the Supervisor is known to have no entry for the image's registry.
func (f *Facts) LacksRegistry() bool {
	return f.Registries.Value != nil && len(f.entries()) == 0
}

func (f *Facts) entries() []Registry {
	return slices.DeleteFunc(slices.Clone(*f.Registries.Value), func(r Registry) bool { return !r.Serves(f.Question.Host()) })
}

// JudgeRegistry says whether the Supervisor knows the image's registry, and would accept its certificate now.
func (f *Facts) JudgeRegistry(now time.Time) report.Finding {
	const where = "in vCenter, under Supervisor > Configure > Container Registries."
	host := f.Question.Host()
	found := report.Finding{Status: report.Fail, Object: host}
	switch {
	case !f.Question.needsEntry():
		found.Status, found.Message = report.Skip, "The Supervisor needs no entry for this registry."
		return found
	case f.Registries.Value == nil:
		return f.Registries.Unanswered(f, host, "which registries the Supervisor has")
	case f.LacksRegistry():
		found.Message, found.Remedy = "The bundle's registry is not among the Supervisor's, so the Supervisor has no CA and no login for it.", "Add it with its CA "+where
		for _, r := range *f.Registries.Value {
			found.Evidence = append(found.Evidence, "It has "+r.Host)
		}
		return found
	}
	for _, entry := range f.entries() {
		if strings.TrimSpace(entry.CA) == "" {
			found.Status, found.Message = report.Warn, "The Supervisor has no CA for the bundle's registry, so it does not verify that registry's certificate."
			found.Remedy = "Give the entry " + entry.Name + " its CA " + where
			continue
		}
		if f.Served.Value == nil {
			return report.Finding{
				Status: report.Unknown, Object: host, Message: "The registry's certificate could not be read, so the Supervisor's CA for it was not tried.",
				Evidence: []string{f.Served.Unread}, Remedy: "Check the way to the registry from here; --registry-map gives it another name.",
			}
		}
		_, err := f.Served.Value.Verify(entry.CA, host, now)
		if own, _ := f.Served.Value.own(); err == nil && own.VerifyHostname(hostname(host)) != nil {
			return report.Finding{
				Status: report.Warn, Unchecked: true, Object: host, Evidence: []string{"It was dialled as " + f.Served.Value.Host, "Its names: " + strings.Join(own.DNSNames, ", ")},
				Message: "The Supervisor's CA verifies the registry's certificate, but that lacks the name by which the Supervisor knows the registry.",
				Remedy:  "Check that the Supervisor is shown another certificate, or add the name to this one.",
			}
		} else if err == nil {
			return report.Finding{Status: report.Pass, Object: host, Message: "The Supervisor has the bundle's registry, with a CA that verifies its certificate."}
		}
		found.Status, found.Evidence = report.Fail, append(found.Evidence, entry.Name+": "+err.Error())
		found.Message = "The CA that the Supervisor has for the bundle's registry does not verify that registry's certificate, so it cannot pull the bundle."
		found.Remedy = "Give the entry " + entry.Name + " the registry's present CA " + where
	}
	return found
}

// Object names the version in a finding.
func (q Question) Object() string { return q.Service + "/" + q.Version }

// JudgeImage says whether vCenter has the version, and with these images. file is the YAML.
func (f *Facts) JudgeImage(file string, images []string) report.Finding {
	q, registered := f.Question, f.Registration.Value
	found := report.Finding{Status: report.Fail, Object: q.Object()}
	register := safetext.Command("vks-airlock", "vcenter", "register", file, "--apply")
	switch {
	case registered == nil:
		return f.Registration.Unanswered(f, q.Object(), "whether the version is registered")
	case registered.State == "":
		found.Message, found.Remedy = "The version is not registered in vCenter, so it cannot be installed.", register
		found.Evidence = []string{"Registered: " + cmp.Or(strings.Join(registered.Others, ", "), "none")}
	case len(registered.Images) == 0:
		found.Status, found.Message = report.Unknown, "The version is registered, but vCenter gave no YAML of it from which to read its image."
		found.Remedy = "Compare the image by hand, in vCenter under Supervisor Management > Services."
	case !slices.Equal(registered.Images, images):
		found.Message = "The version is registered with another image, and the Supervisor would pull that one. Registering it again changes nothing."
		found.Evidence = []string{"Registered: " + strings.Join(registered.Images, ", "), "In the YAML: " + strings.Join(images, ", ")}
		found.Remedy = "In vCenter, under Supervisor Management > Services > Manage Versions, deactivate " + q.Version + " and then delete it. " +
			"vCenter refuses that for a version that is installed or built in. Then: " + register
	default:
		found.Status, found.Message = report.Pass, "The version is registered with this image."
	}
	return found
}

// JudgeState returns a failure if the version is deactivated.
func (f *Facts) JudgeState() []report.Finding {
	if registered := f.Registration.Value; registered == nil || registered.State != "DEACTIVATED" {
		return nil
	}
	return []report.Finding{{
		Status: report.Fail, Object: f.Question.Object() + "/state", Message: "The version is deactivated, so it cannot be installed.",
		Remedy: "Activate it in vCenter, under Supervisor Management > Services > Manage Versions.",
	}}
}

// Summary is the fact that names this vCenter in a report.
func (f *Facts) Summary() report.Fact {
	value := f.Server
	if f.Release != "" {
		value += ", version " + string(f.Release)
	}
	if f.Supervisor.Value != nil {
		value += ", Supervisor " + f.Supervisor.Value.Name
	}
	return report.Fact{Name: "vCenter", Value: value}
}
