# Lets the gates reach the workload clusters through their CLUSTER-kubeconfig Secrets.
#
# Those Secrets hold administrators' credentials, and RBAC cannot match a name by its suffix. So either
# list the Secrets under resourceNames, or leave this file out and use --workload-context with workload-rbac.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vks-airlock-kubeconfigs
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: vks-airlock-kubeconfigs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vks-airlock-kubeconfigs}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: vks-airlock}
