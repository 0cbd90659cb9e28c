apiVersion: vmware.infrastructure.cluster.x-k8s.io/v1beta1
kind: VSphereClusterTemplate
metadata: {namespace: NAMESPACE, name: generic}
spec: {template: {spec: {}}}
---
apiVersion: vmware.infrastructure.cluster.x-k8s.io/v1beta1
kind: VSphereMachineTemplate
metadata: {namespace: NAMESPACE, name: generic}
spec: {template: {spec: {className: best-effort-small}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {namespace: NAMESPACE, name: generic}
spec:
  template:
    spec:
      joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: cloud-provider, value: external}]}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata: {namespace: NAMESPACE, name: generic}
spec:
  template:
    spec:
      kubeadmConfigSpec:
        # The controller would look into a local etcd through a kubelet. An external one it never dials.
        clusterConfiguration:
          etcd: {external: {endpoints: ["https://etcd.invalid"], caFile: /etcd/ca.crt, certFile: /etcd/tls.crt, keyFile: /etcd/tls.key}}
        initConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: cloud-provider, value: external}]}}
        joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: cloud-provider, value: external}]}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {namespace: NAMESPACE, name: builtin-generic-v3.6.0}
spec:
  infrastructure:
    templateRef: {apiVersion: vmware.infrastructure.cluster.x-k8s.io/v1beta1, kind: VSphereClusterTemplate, name: generic}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: generic}
    machineInfrastructure:
      templateRef: &machine {apiVersion: vmware.infrastructure.cluster.x-k8s.io/v1beta1, kind: VSphereMachineTemplate, name: generic}
  workers:
    machineDeployments:
    - class: node-pool
      infrastructure: {templateRef: *machine}
      bootstrap:
        templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: generic}
      # As in VKS, every Machine of a pool has a health check. Its limit is beyond the length of a test.
      healthCheck:
        checks: {unhealthyNodeConditions: [{type: Ready, status: "False", timeoutSeconds: 3600}]}
  patches:
  # As in VKS, a kubelet argument changes with the version. That is what makes lost managedFields stop an upgrade.
  - name: release-label
    definitions:
    - selector: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, matchResources: {controlPlane: true}}
      jsonPatches:
      - op: add
        path: /spec/template/spec/kubeadmConfigSpec/initConfiguration/nodeRegistration/kubeletExtraArgs/-
        valueFrom: &label
          template: |
            name: node-labels
            value: run.tanzu.vmware.com/tkr={{ replace "+" "---" .builtin.controlPlane.version }}-vkr.1
      - op: add
        path: /spec/template/spec/kubeadmConfigSpec/joinConfiguration/nodeRegistration/kubeletExtraArgs/-
        valueFrom: *label
