kind: VKSAirlockKit
formatVersion: 1
items:
- source: vks-3.6.3.yaml
- source: registry.example/tools/debug:1.4
  allowUnsigned: true
- chart: oci://registry.example/charts/secrets:2.11.0+vks.1 # with its images
- nodeImage: 1.30
  os: photon
  library: https://library.example/lib.json
- file: cli.tar.gz
  sha256: ABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABAB
have: inventory.json
