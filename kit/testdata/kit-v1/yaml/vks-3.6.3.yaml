apiVersion: data.packaging.carvel.dev/v1alpha1
kind: Package
metadata:
  name: tkg.vsphere.vmware.com.3.6.3+v1.35
  annotations:
    appplatform.vmware.com/source-version-upgrade-constraints: '>=3.3.0'
spec:
  refName: tkg.vsphere.vmware.com
  version: 3.6.3+v1.35
  template:
    spec:
      fetch:
      - imgpkgBundle:
          image: 127.0.0.1:44109/vsphere/iaas/vsphere-kubernetes-service/3.6.3/vsphere-kubernetes-service:3.6.3
      deploy:
      - kapp: {}
