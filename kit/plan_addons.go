package kit

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/estate"
	"github.com/vks-airlock/vks-airlock/internal/registry"
)

// addonRepositoryYAML takes the name, the fetch step, the version and the annotation. Each but the name is quoted already.
const addonRepositoryYAML = `# Once installed, an AddonRepository cannot be changed. The Supervisor requires the annotation package-offerings, and
# what a bundle offers is not known outside it. So before you apply this, copy that annotation from the built-in
# repository of the same version: kubectl get addonrepositories -n vmware-system-vks-public -o yaml
apiVersion: addons.kubernetes.vmware.com/v1alpha1
kind: AddonRepository
metadata:
  name: %[1]s
  namespace: vmware-system-vks-public
  annotations:
    addons.kubernetes.vmware.com/package-offerings: %[4]s
spec:
  targetRepositoryName: %[1]s
  version: %[3]s
  fetch:
%[2]s
---
apiVersion: addons.kubernetes.vmware.com/v1alpha1
kind: AddonRepositoryInstall
metadata:
  name: %[1]s
  namespace: vmware-system-vks-public
spec:
  addonRepositoryRef:
    name: %[1]s
    namespace: vmware-system-vks-public
`

// addonRepository drafts a YAML that installs the bundle, and returns the file's name.
func (p *planner) addonRepository(file string, release catalog.Release, image string) string {
	ref, _ := registry.ParseReference(image) // Without a tag, the release's version stands in.
	version := cmp.Or(ref.Tag, release.Version)
	offerings := fmt.Sprintf(`{"repositoryVersion": %q, "packages": {}}`, version)
	text := fmt.Sprintf(addonRepositoryYAML, p.newObjectName("addons-"+version), "    imgpkgBundle:\n      imageURL: "+strconv.Quote(image), strconv.Quote(version), "'"+offerings+"'")
	p.written = append(p.written, generated{path: filepath.Join(p.dir, file), text: text, names: image, origin: release.Addons})
	return file
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// newObjectName returns a name that no AddonRepository of the Supervisor or of this plan has.
func (p *planner) newObjectName(about string) string {
	stem := notInName.ReplaceAllString("airlock-"+strings.ToLower(about), "-")
	stem = strings.TrimRight(stem[:min(len(stem), 56)], "-")
	name := stem
	for n := 2; slices.ContainsFunc(p.site.Repositories, func(r estate.AddonRepository) bool { return r.Name == name }); n++ {
		name = fmt.Sprint(stem, "-", n)
	}
	p.site.Repositories = append(p.site.Repositories, estate.AddonRepository{Name: name})
	return name
}
