package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/vks-airlock/vks-airlock/internal/testbed/kubetest"
	"github.com/vks-airlock/vks-airlock/internal/testbed/reportschema"
)

func TestFixAndUndo(t *testing.T) {
	// One server plays both parts. Each script has a fault of its own, so that they can run side by side.
	server := kubetest.Start(t, kubetest.SupervisorCRDs("v1beta2")...)
	cluster := kubetest.Cluster{Namespace: "shop", Name: "web"}
	server.Apply(t, cluster.YAML()+cluster.Secret(t, server.Kubeconfig)+kubetest.Gatekeeper())
	server.LoseManagedFields(t, "KubeadmControlPlane.controlplane.cluster.x-k8s.io", "shop/web-cp")

	testscript.Run(t, testscript.Params{
		Dir: "testdata/fix",
		Setup: func(env *testscript.Env) error {
			env.Setenv("KUBECONFIG", server.Kubeconfig)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// is-report holds the last stdout to the report's schema, as one JSON document.
			"is-report": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Check(reportschema.Validate([]byte(ts.ReadFile("stdout"))))
			},
		},
	})
}
