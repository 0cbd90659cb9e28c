package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/vks-airlock/vks-airlock/internal/nodeimage"
	"github.com/vks-airlock/vks-airlock/internal/vsphere"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/snapshot"
)

// VCenterLibrary asks whether VKS has a content library, and whether vCenter lets the target's image in it be used.
// Under a security policy, an image that was imported without its .mf and .cert is there, but never becomes ready.
// One of another release or OS is no fault, and one that is missing is the release check's to fail on.
var VCenterLibrary = &Check{ID: "vcenter-library", Reads: releaseKindsRead, Site: judgeAssignment, Cluster: judgeCompliance}

func judgeAssignment(in *Input) []report.Finding {
	facts := in.Snapshot.VCenter
	const question = "which content libraries are assigned to VKS"
	f, libraries := report.Finding{Object: "ContentLibrary", Remedy: "Assign the library of node images in vCenter, under Supervisor > Configure > General > Kubernetes Service."}, facts.Libraries.Value
	switch {
	case libraries == nil:
		f = facts.Libraries.Unanswered(facts, f.Object, question)
	case len(libraries.Unread) > 0:
		f = vsphere.Answer[vsphere.Libraries]{Unread: strings.Join(libraries.Unread, "; ")}.Unanswered(facts, f.Object, question)
	case len(libraries.Assigned) == 0:
		f.Status, f.Message = report.Fail, "No content library is assigned to VKS, so it has no node images."
		if libraries.Shared > 0 {
			leaveOpen(&f, report.Warn)
			f.Message = "No content library is assigned to VKS by name. The Supervisor has one for all its services, from which VKS may take no releases."
		}
	default:
		var names []string
		for _, library := range libraries.Assigned {
			names = append(names, library.Name)
		}
		f.Status, f.Message, f.Remedy = report.Pass, "VKS takes its node images from "+strings.Join(names, ", ")+".", ""
	}
	return []report.Finding{f}
}

func judgeCompliance(in *Input, c *Cluster) (findings []report.Finding) {
	libraries := in.Snapshot.VCenter.Libraries.Value
	switch {
	case libraries == nil || len(libraries.Assigned) == 0:
		return nil
	case !c.Target.Known() || c.Target.Covers(c.Current):
		return one(report.Skip, "The cluster needs no other node image.")
	}
	for _, os := range c.OperatingSystems() {
		findings = append(findings, in.compliance(c, libraries.Assigned, os.Name))
	}
	return findings
}

// compliance judges the newest image that the cluster's target covers. Any compliant copy of it will do.
func (in *Input) compliance(c *Cluster, libraries []vsphere.Library, os string) report.Finding {
	target := in.exactTarget(c)
	var newest Version
	var copies []vsphere.Item
	for _, library := range libraries {
		for _, item := range library.Items {
			name := nodeimage.ParseName(item.Name)
			if release := ParseVersion(name.Release); name.Runs(os) && target.Covers(release) && release.Compare(newest) >= 0 {
				if release != newest {
					newest, copies = release, nil
				}
				copies = append(copies, item)
			}
		}
	}
	f := report.Finding{Object: c.Object("NodeImage", os), Evidence: []string{c.step()}}
	switch i := slices.IndexFunc(copies, func(item vsphere.Item) bool { return item.IsCompliant != nil && *item.IsCompliant }); {
	case i >= 0:
		f.Status, f.Message, f.Evidence = report.Pass, copies[i].Name+" is compliant.", nil
	case len(copies) == 0 && c.Guessed:
		f.Status, f.Message = report.Skip, fmt.Sprintf("The library has no %s image of the next minor.", os)
	case len(copies) == 0:
		leaveOpen(&f, report.Warn)
		f.Message = fmt.Sprintf("No item of the library is named for %s and %s, so that image's compliance was not checked.", target, os)
		f.Remedy = "If the image is missing, carry it across as a nodeImage of a kit."
	case copies[0].IsCompliant == nil:
		leaveOpen(&f, in.StallsAtTarget(c))
		f.Message, f.Remedy = "vCenter has not said whether "+copies[0].Name+" meets the library's security policy.", "Run the gate again when it has checked the item."
	default:
		f.Status, f.Message = in.StallsAtTarget(c), copies[0].Name+" does not meet the library's security policy, so no node can be made from it."
		f.Evidence = append(f.Evidence, "Its certificate is: "+cmp.Or(copies[0].Certificate, "not known"))
		f.Remedy = "Have vCenter trust the signer's CA for content libraries, delete the item, and import it with its .mf and .cert, as kit load does."
	}
	return f
}

// OS is what a pool runs.
type OS struct {
	// Name is such as photon or ubuntu-22.04, and Selector what picks the pool's OSImage.
	Name, Selector string
}

// OperatingSystems returns what the cluster's pools run, each once.
func (c *Cluster) OperatingSystems() (all []OS) {
	for _, pool := range append([]snapshot.Pool{c.Spec.Topology.ControlPlane}, c.Spec.Topology.Workers.MachineDeployments...) {
		os := OS{Name: "photon", Selector: cmp.Or(pool.Metadata.Annotations.ResolveOSImage, c.Annotations["run.tanzu.vmware.com/resolve-os-image"], "os-name=photon")}
		if selector, err := labels.Parse(os.Selector); err == nil {
			name, _ := selector.RequiresExactMatch("os-name")
			version, _ := selector.RequiresExactMatch("os-version")
			// Photon's 5.0 is 5 in an item's name.
			os.Name = strings.TrimSuffix(cmp.Or(name, os.Name)+"-"+strings.TrimSuffix(version, ".0"), "-")
		}
		if !slices.ContainsFunc(all, func(known OS) bool { return known.Name == os.Name }) {
			all = append(all, os)
		}
	}
	return all
}
