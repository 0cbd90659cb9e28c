checks:
- id: bundle-signature
  command: &verify vks-airlock verify SOURCE
  summary: The bundle has a valid cosign signature in its own repository, where the Supervisor looks for it.
- id: signer-trust
  command: vks-airlock verify SOURCE --signer-ca PEM
  summary: The signature was made by the signer that you pinned, or under the same CA as the installed bundle's.
- id: signature-expiry
  command: *verify
  summary: The signer's certificate is valid now, and not about to expire. The Supervisor accepts no timestamps.
- id: bundle-complete
  command: *verify
  summary: Every nested bundle, image and blob is in the bundle's repository or archive.
- id: signatures-complete
  command: vks-airlock verify SOURCE --against ORIGINAL
  summary: Every signature that the original has came along with the copy.
- id: harbor-login
  command: &harbor vks-airlock harbor check HOST/PROJECT
  summary: Harbor accepts the credentials.
- id: harbor-project
  command: *harbor
  summary: The project exists.
- id: harbor-permission
  command: *harbor
  summary: The account may push to the project and pull from it.
- id: harbor-writable
  command: *harbor
  summary: Harbor is not in read-only mode, and the project is not a proxy cache.
- id: harbor-quota
  command: &harborFor vks-airlock harbor check HOST/PROJECT --for SOURCE
  summary: The project's quota has room for the bytes that the mirror would add.
- id: harbor-immutable
  command: *harborFor
  summary: No immutable-tag rule blocks a write that the mirror needs.
- id: harbor-retention
  command: *harborFor
  summary: No retention rule would delete the bundle's images later.
- id: harbor-pull-policy
  command: *harbor
  summary: No cosign or vulnerability policy makes Harbor refuse to serve the bundle.
- id: harbor-accessory
  command: vks-airlock verify REFERENCE
  summary: Harbor has linked each signature to its subject.
- id: prune-safe
  command: vks-airlock prune SOURCE
  summary: Nothing uses or needs the release, and the Supervisor, every cluster and every kept bundle could be read in full.
- id: kit-complete
  command: vks-airlock kit verify DIRECTORY
  summary: The kit holds every file that its kit.json lists, unchanged, and has the digest that you gave.
- id: node-image
  command: vks-airlock kit verify DIRECTORY
  summary: Each node image matches its manifest, which the pinned signer signed. After a load, the content library holds it.
- id: vcenter-registry
  command: vks-airlock upgrade preflight --check vcenter-registry --service YAML
  summary: The Supervisor has the bundle's registry, with a CA that verifies that registry's certificate.
- id: vcenter-service
  command: vks-airlock upgrade preflight --check vcenter-service --service YAML
  summary: vCenter has the version, active and with this image, and neither its precheck nor the Supervisor's signature verdict objects.
- id: vcenter-library
  command: vks-airlock upgrade preflight --check vcenter-library
  summary: A content library is assigned to VKS, and the target's node image in it meets its security policy.
- id: pkgi
  command: vks-airlock upgrade preflight --check pkgi
  summary: The PackageInstalls of the VKS service, its children and each cluster have reconciled, and their Apps agree.
- id: gatekeeper
  command: vks-airlock upgrade preflight --check gatekeeper
  summary: No fail-closed Gatekeeper webhook intercepts what a new node needs; afterwards, Gatekeeper is restored.
- id: addon
  command: vks-airlock upgrade preflight --check addon
  summary: Each installed add-on has one clear release for the target Kubernetes version, and is Ready.
- id: managed-fields
  command: vks-airlock upgrade preflight --check managed-fields
  summary: The objects that the cluster's topology owns have kept their managedFields.
- id: kapp-controller
  command: vks-airlock upgrade preflight --check kapp-controller
  summary: A cluster that leaves a legacy release has no hand-installed kapp-controller.
- id: webhook
  command: vks-airlock upgrade preflight --check webhook
  summary: No other fail-closed webhook that needs the pod network intercepts what a new node needs.
- id: rollout
  command: vks-airlock upgrade postflight --check rollout
  summary: The service and every Machine have reached the target version.
- id: service-path
  command: vks-airlock upgrade preflight --check service-path --service YAML
  summary: The installed VKS, the Supervisor and the clusters meet what the target VKS asks of them.
- id: service-image
  command: vks-airlock upgrade preflight --check service-image --service YAML
  summary: The registered Package names the YAML's image, and not a public host.
- id: release
  command: vks-airlock upgrade preflight --check release
  summary: The target Kubernetes release is present, ready and allowed, with a ClusterClass and one OS image for each pool.
- id: pdb
  command: vks-airlock upgrade preflight --check pdb
  summary: No PodDisruptionBudget will block the draining of a node.
- id: cluster-health
  command: vks-airlock upgrade preflight --check cluster-health
  summary: The cluster is not paused, VKS's own conditions hold, each Machine has a node, and no certificate is near expiry.
- id: addon-repository
  command: vks-airlock upgrade preflight --check addon-repository
  summary: The installed add-on repository points at a private registry that holds its whole bundle.
- id: upgrade-readiness
  command: vks-airlock upgrade preflight --check upgrade-readiness
  summary: Cluster API's controllers have nothing to wait for, and no controller reports a bad condition on an object of the cluster.
- id: rehearsal
  command: vks-airlock upgrade preflight --check rehearsal --rehearse
  summary: The Supervisor and each cluster accept the upgrade's own writes, sent as dry runs.
- id: capacity
  command: vks-airlock upgrade preflight --check capacity
  summary: There is room for the extra node of a rollout, in the pod range, the VM classes, the storage policies, their quota and the zones.
- id: cluster-class
  command: vks-airlock upgrade preflight --check cluster-class
  summary: The cluster's ClusterClass, or the one that VKS will move it to, carries the target Kubernetes version.
- id: supervisor-services
  command: vks-airlock upgrade preflight --check supervisor-services
  summary: No other Supervisor Service is failing.
- id: registry-trust
  command: vks-airlock upgrade preflight --check registry-trust
  summary: New nodes can read each CA that the cluster tells them to trust.
- id: known-issue
  command: vks-airlock upgrade preflight --check known-issue
  summary: No object matches a rule of the catalog.
