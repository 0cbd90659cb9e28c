releases:
- versions: [3.9.0, 3.9.1]
  lowestKubernetes: "1.35"
  highestKubernetes: "1.38"
  upgradeFrom: ">=3.6.0"
  supervisor: ">=1.33.0"
  bundle: registry.example/vks/{version}/vks:{version}
  addons: registry.example/vks/addons:3.9.0
  before: [Read the site's own upgrade notes.]
  sources: &notes [{name: release notes, basis: vendor, date: 2027-02-01}]
clusterClasses:
- {kubernetes: "1.38", class: v3.9.0, sources: *notes}
depotPaths:
- {public: vsphere/supervisor/example/, depot: supervisor-service-example/ga/, sources: *notes}
issues:
- id: proxy-timeout
  title: The site's proxy cuts long pulls
  check: pkgi
  cause: The proxy closes connections after 60 seconds.
  fix: Add the registry to NO_PROXY.
  symptoms: ["proxyconnect tcp ... i/o timeout"]
  sources: [{name: ticket 4711, basis: field, date: 2027-02-01}]
