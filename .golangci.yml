version: "2"
run:
  timeout: 20m
  allow-serial-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nilerr, nolintlint, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      rules:
        shipped:
          files: ["!$test", "!**/internal/testbed/**", "!**/internal/dev/**", "!**/*test/**"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/internal/testbed, desc: test support stays out of the binary}
            - {pkg: carvel.dev/imgpkg/pkg/imgpkg/bundle, desc: brings in cloud SDKs and cannot be cancelled}
            - {pkg: carvel.dev/imgpkg/pkg/imgpkg/registry, desc: brings in cloud SDKs and cannot be cancelled}
            - {pkg: carvel.dev/imgpkg/pkg/imgpkg/v1, desc: brings in cloud SDKs and cannot be cancelled}
        inventory:
          files: ["${base-path}/inventory/**", "!$test"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/kit, desc: &oneway "imports run one way; see docs/architecture.md"}
        below-inventory:
          files: ["!${base-path}/cmd/**", "!${base-path}/kit/**", "!${base-path}/inventory/**", "!$test", "!**/internal/testbed/**", "!**/internal/dev/**"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/kit, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/inventory, desc: *oneway}
        site:
          files: ["!${base-path}/cmd/**", "!${base-path}/internal/site/**", "!$test", "!**/internal/testbed/**", "!**/internal/dev/**"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/internal/site, desc: the site file gives defaults to flags; a package takes options}
        mirror:
          files: ["${base-path}/mirror/**", "!$test"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/upgrade, desc: *oneway}
        upgrade:
          files: ["${base-path}/upgrade/**", "!$test"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/mirror, desc: *oneway}
        vcenter:
          files: ["${base-path}/vcenter/**", "${base-path}/internal/vsphere/**", "!$test"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/mirror, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/upgrade, desc: *oneway}
            - {pkg: github.com/vmware/govmomi/vapi/namespace, desc: it holds the calls that install and upgrade}
            - {pkg: github.com/vmware/govmomi/vim25/methods, desc: vCenter is asked through REST alone}
        below-vcenter:
          files: ["${base-path}/{verify,harbor,bundle,catalog,report,internal}/**", "!$test", "!**/internal/testbed/**", "!**/internal/dev/**"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/vcenter, desc: *oneway}
        verify:
          files: ["${base-path}/verify/**", "!$test"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/mirror, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/upgrade, desc: *oneway}
        harbor:
          files: ["${base-path}/harbor/**", "!$test"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/mirror, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/upgrade, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/verify, desc: *oneway}
        source:
          files: ["${base-path}/internal/source/**", "!$test"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/mirror, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/upgrade, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/verify, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/harbor, desc: *oneway}
        cmd:
          files: ["${base-path}/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/internal/graph, desc: &thin "a command is flags, one call and a report"}
            - {pkg: github.com/vks-airlock/vks-airlock/internal/archive, desc: *thin}
        bundle:
          files: ["${base-path}/bundle/**", "!$test"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/mirror, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/upgrade, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/verify, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/harbor, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/catalog, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/report, desc: *oneway}
        catalog:
          files: ["${base-path}/catalog/**", "!$test"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/mirror, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/upgrade, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/verify, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/harbor, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/bundle, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/report, desc: *oneway}
        report:
          files: ["${base-path}/report/**", "!$test"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/mirror, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/upgrade, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/verify, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/harbor, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/bundle, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/catalog, desc: *oneway}
        internal:
          files: ["${base-path}/internal/**", "!$test", "!**/internal/testbed/**", "!**/internal/dev/**", "!**/internal/source/**", "!**/internal/vsphere/**"]
          deny:
            - {pkg: github.com/vks-airlock/vks-airlock/mirror, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/upgrade, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/verify, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/harbor, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/bundle, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/catalog, desc: *oneway}
            - {pkg: github.com/vks-airlock/vks-airlock/report, desc: *oneway}
