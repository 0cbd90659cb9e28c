kind: VKSAirlockSite
formatVersion: 1
registry:
  project: harbor.corp/vks
  ca: pki/harbor.pem
  username: robot$vks+mirror
  passwordFile: robot.txt
  map:
    depot.kube-system.svc: depot.corp
signer:
  fingerprint: 4813494d137e1631bba301d5acab6e7bb7aa74ce1185d456565ef51d737677b2
  subject: Vendor
nodeImageSigner:
  ca: [pki/ovf.pem, /etc/ssl/ovf.pem]
supervisor:
  kubeconfig: ../admin.kubeconfig
  context: supervisor
vcenter:
  server: vc.corp
  ca: pki/vcenter.pem
  username: operator@vsphere.local
  passwordEnv: VCENTER_PASSWORD
  library: node-images
  supervisor: sv-1
catalog: [issues.yaml]
waivers: waivers.yaml
