package snapshot

// Applied is a Cluster API object of which only the metadata matters.
type Applied struct {
	Meta `json:"metadata"`
}

func applied(group, kind, resource string) *Kind[Applied] {
	spec := ClusterAPI(group, kind, resource)
	spec.MetadataOnly = true
	return Define[Applied](spec, nil)
}

// AppliedKinds are the other kinds that Cluster API's controllers write with server-side apply.
var AppliedKinds = []*Kind[Applied]{
	applied("cluster.x-k8s.io", "MachineSet", "machinesets"),
	applied("cluster.x-k8s.io", "MachinePool", "machinepools"),
	applied("cluster.x-k8s.io", "MachineHealthCheck", "machinehealthchecks"),
	applied("bootstrap.cluster.x-k8s.io", "KubeadmConfig", "kubeadmconfigs"),
	applied("bootstrap.cluster.x-k8s.io", "KubeadmConfigTemplate", "kubeadmconfigtemplates"),
	applied("vmware.infrastructure.cluster.x-k8s.io", "VSphereCluster", "vsphereclusters"),
	applied("vmware.infrastructure.cluster.x-k8s.io", "VSphereMachine", "vspheremachines"),
	applied("vmware.infrastructure.cluster.x-k8s.io", "VSphereMachineTemplate", "vspheremachinetemplates"),
}
