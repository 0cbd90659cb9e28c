package checks_test

import (
	"fmt"
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/testbed/kubetest"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/upgrade"
)

func labelledClass(name, lowest, highest string) func(site) {
	return adding(fmt.Sprintf(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: ClusterClass, metadata: {namespace: %s, name: %s,
 labels: {kubernetes.vmware.com/min-version-supported: %s, kubernetes.vmware.com/max-version-supported: %s}}}`, publicNamespace, name, lowest, highest))
}

func onClass(name string) func(site) { return topology("{classRef: {name: " + name + "}}") }

func skipRebase(s site) {
	s.patch(clusterKind, "team/web", `metadata: {annotations: {kubernetes.vmware.com/skip-auto-cc-rebase: ""}}`)
}

// The catalog knows no class for 1.37.
func at136(s site) {
	s.installVKS("3.8.0+v1.37")
	s.add(kubetest.Release("v1.37.0+vmware.1") + kubetest.Cluster{Namespace: "team", Name: "web", Version: "v1.36.1+vmware.1", Class: "v3.7.0"}.YAML())
	labelledClass("builtin-generic-v3.7.0", "v1.33", "v1.36")(s)
}

func TestClusterClass(t *testing.T) {
	newer := labelledClass("builtin-generic-v3.8.0", "v1.34", "v1.37")
	tkc := adding(object("run.tanzu.vmware.com/v1alpha3", "TanzuKubernetesCluster", "web", "spec: {}"))
	runScenarios(t, "cluster-class", []scenario{
		{name: "the right class", to: "1.37", change: together(at136, newer, onClass("builtin-generic-v3.8.0")), want: report.Pass},
		{name: "a class that VKS will replace", to: "1.37", change: together(at136, newer), want: report.Pass, says: []string{"will move"}},
		{name: "a class that stays", to: "1.37", change: together(at136, newer, skipRebase), want: report.Fail, says: []string{"v1.33 to v1.36", "skip-auto-cc-rebase-"}},
		{name: "a class that stays, and a guessed target", change: together(at136, newer, skipRebase), want: report.Warn},
		{name: "no class for it", to: "1.37", change: at136, want: report.Fail, says: []string{"upgrade VKS first"}},
		{name: "no class for it until VKS is upgraded", to: "1.37", service: "3.8.1+v1.37", change: at136, want: report.Unknown},
		{name: "a newer class without labels", to: "1.37", change: together(at136, adding(kubetest.Class("v1beta2", "v3.8.0"))), want: report.Unknown},
		{name: "an own class that fits", to: "1.35", change: together(labelledClass("ours", "v1.33", "v1.35"), onClass("ours")), want: report.Pass},
		{name: "an own class that does not", to: "1.35", change: together(labelledClass("ours", "v1.33", "v1.34"), onClass("ours")), want: report.Fail},
		{name: "no labels, and a minor that the catalog knows", to: "1.35", want: report.Skip},
		{name: "a TanzuKubernetesCluster", to: "1.35", change: tkc, want: report.Fail, says: []string{"past Kubernetes 1.32", "retire-tkc="}},
		{name: "a TanzuKubernetesCluster, and a guessed target", change: tkc, want: report.Warn},
	})
}

func TestAClassFaultHasOneCheck(t *testing.T) {
	for name, c := range map[string]struct {
		change    func(site)
		to, check string
	}{
		"known to the catalog": {together(labelledClass("builtin-generic-v3.5.0", "v1.31", "v1.34"), onClass("builtin-generic-v3.5.0")), "1.35", "release"},
		"known to the labels":  {at136, "1.37", "cluster-class"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			together(c.change, skipRebase)(s)
			var faulty []string
			for _, f := range s.judge(upgrade.Gate{Kubernetes: c.to, Checks: []string{"release", "cluster-class"}}) {
				if f.Status != report.Pass && f.Status != report.Skip {
					faulty = append(faulty, fmt.Sprint(f.Status, " ", f.Check))
				}
			}
			if fmt.Sprint(faulty) != "[fail "+c.check+"]" {
				t.Errorf("got %q, want a failure of %s alone", faulty, c.check)
			}
			for _, alone := range []string{"release", "cluster-class"} {
				want(t, s.judge(upgrade.Gate{Kubernetes: c.to, Checks: []string{alone}}), report.Fail)
			}
		})
	}
}
