package checks

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/snapshot"
)

// The boot disk's size comes from the node image, which the Supervisor's API does not tell. None is smaller than this.
const smallestBootDisk = 10 << 30

// allowance is what a namespace may still take of one storage policy.
type allowance struct {
	// quota is KIND/NAME.
	quota string
	// free is nil without a limit.
	free *resource.Quantity
}

// allowanceOf finds the quota that gives a namespace a storage class. With a nil gap, nil means that there is none.
func (in *Input) allowanceOf(namespace, className string) (*allowance, *snapshot.Gap) {
	class, classGap := snapshot.StorageClasses.Get(in.Supervisor, "", className)
	policyQuotas, policyGap := snapshot.PolicyQuotas.In(in.Supervisor, namespace)
	for _, quota := range policyQuotas {
		found := &allowance{quota: "StoragePolicyQuota/" + quota.Name}
		covers := class != nil && class.Parameters.StoragePolicyID == quota.Spec.StoragePolicyID
		if quota.Spec.Limit != nil {
			found.free = new(quota.Spec.Limit.DeepCopy())
		}
		for _, total := range quota.Status.Total {
			if covers = covers || classGap != nil && total.StorageClassName == className; found.free != nil {
				found.free.Sub(total.Usage.Used)
				found.free.Sub(total.Usage.Reserved)
			}
		}
		if covers {
			return found, nil
		}
	}
	resourceQuotas, resourceGap := snapshot.ResourceQuotas.In(in.Supervisor, namespace)
	prefix := className + ".storageclass.storage.k8s.io/"
	for _, quota := range resourceQuotas {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(quota.Spec.Hard)), func(key string) bool { return strings.HasPrefix(key, prefix) }) {
			continue
		}
		found := &allowance{quota: "ResourceQuota/" + quota.Name}
		if hard, limited := quota.Spec.Hard[prefix+"requests.storage"]; limited {
			found.free = new(hard.DeepCopy())
			found.free.Sub(quota.Status.Used[prefix+"requests.storage"])
		}
		return found, nil
	}
	return nil, snapshot.FirstBlind(classGap, policyGap, resourceGap)
}

func (in *Input) storage(c *Cluster, plans []snapshot.NodePlan) []report.Finding {
	var findings []report.Finding
	for _, plan := range plans {
		// Two classes of one policy, such as a late-binding twin, draw on one quota.
		needs := map[string]int64{}
		boot := snapshot.Volume{StorageClass: plan.StorageClass}
		boot.Capacity.Set(smallestBootDisk)
		for _, disk := range append([]snapshot.Volume{boot}, plan.Volumes...) {
			if disk.StorageClass == "" {
				continue
			}
			allowed, gap := in.allowanceOf(c.Namespace, disk.StorageClass)
			if in.lacks(roomQuestion, gap) {
				continue
			}
			if allowed == nil {
				findings = addOnce(findings, in.known("storage-policy-removed", report.Finding{
					Status: in.Stalls(), Object: c.Object("StorageClass", disk.StorageClass), Evidence: []string{plan.Pool + " uses it"},
					Message: "no quota gives the namespace the storage policy of " + disk.StorageClass + ", so VM Operator will refuse a new node",
				}))
			} else if needs[allowed.quota] += disk.Capacity.Value(); allowed.free != nil && allowed.free.CmpInt64(needs[allowed.quota]) < 0 {
				findings = addOnce(findings, in.known("storage-quota-full", report.Finding{
					Status: report.Warn, Object: c.Object(allowed.quota), Message: "the storage quota has no room for a new node's disks",
					Evidence: []string{gibibytes(max(0, allowed.free.Value())) + " are free", "a node of " + plan.Pool + " needs at least " + gibibytes(needs[allowed.quota])},
				}))
			}
		}
	}
	return findings
}

func gibibytes(bytes int64) string { return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30)) }
