apiVersion: data.packaging.carvel.dev/v1alpha1
kind: PackageMetadata
metadata:
  name: tkg.vsphere.vmware.com
spec:
  displayName: Test service
---
apiVersion: data.packaging.carvel.dev/v1alpha1
kind: Package
metadata:
  name: tkg.vsphere.vmware.com.3.9.0+v1.38
  annotations:
    appplatform.vmware.com/source-version-upgrade-constraints: '>=3.7.0'
    appplatform.vmware.com/destination-version-upgrade-constraints: '<4.0.0'
    appplatform.vmware.com/required_capability.0: Example_Supported
    appplatform.vmware.com/requires-ha-supervisor: "true"
spec:
  refName: tkg.vsphere.vmware.com
  version: 3.9.0+v1.38
  kubernetesVersionSelection:
    constraints: '>=1.34.0'
  template:
    spec:
      fetch:
      - imgpkgBundle:
          image: registry.example/vks/3.9.0/vks:3.9.0
      deploy:
      - kapp: {}
