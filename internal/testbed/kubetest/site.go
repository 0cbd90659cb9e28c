package kubetest

import (
	"cmp"
	_ "embed"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"text/template"
)

//go:embed site.yaml.tmpl
var templates string

var (
	parseOnce sync.Once
	parsed    *template.Template
)

func render(name string, data any) string {
	var out strings.Builder
	parseOnce.Do(func() {
		functions := template.FuncMap{"package": Package, "slug": strings.NewReplacer("+", "-").Replace}
		parsed = template.Must(template.New("").Funcs(functions).Parse(templates))
	})
	if err := parsed.ExecuteTemplate(&out, name, data); err != nil {
		panic(err)
	}
	return out.String()
}

// Package is a healthy PackageInstall with its App. The owner, if any, is the cluster that it deploys to.
func Package(namespace, name, refName, version, owner string) string {
	return render("package", map[string]string{"Namespace": namespace, "Name": name, "RefName": refName, "Version": version, "Owner": owner})
}

// Service is a healthy installation of VKS, with two child packages in svc-tkg-domain-c8.
func Service(version, image string) string {
	return Registered(version, image) +
		Package("vmware-system-supervisor-services", "svc-tkg.vsphere.vmware.com", "tkg.vsphere.vmware.com", version, "") +
		Package("svc-tkg-domain-c8", "runtime-extension", "runtime-extension.vmware.com", "1.0.0", "") +
		Package("svc-tkg-domain-c8", "tkg-controller", "tkg-controller.vmware.com", "1.0.0", "")
}

// Registered is the Package of one version of VKS. It is also a service YAML.
func Registered(version, image string) string {
	return render("registered", map[string]string{"Version": version, "Image": image})
}

// ReleaseName is the name of the release that Release defines.
func ReleaseName(version string) string { return strings.Replace(version, "+", "---", 1) + "-vkr.1" }

// Release is a usable Kubernetes release, such as "v1.35.0+vmware.1", with a Photon and an Ubuntu image.
func Release(version string) string {
	return render("release", map[string]string{"Name": ReleaseName(version), "Version": version})
}

// Class is a healthy built-in ClusterClass, such as "v3.6.0".
func Class(clusterAPI, version string) string {
	return render("class", map[string]string{"API": clusterAPI, "Version": version})
}

// Cluster describes a healthy, settled cluster: NAME, the control plane NAME-cp with the Machines NAME-cp-0 and on,
// the pool NAME-workers with the Machines NAME-workers-0 and on, a ClusterBootstrap, and the package NAME-kapp-controller.
// Its objects are also valid under the upstream CRDs.
type Cluster struct {
	Namespace, Name string
	// The defaults are v1beta2, v1.34.1+vmware.1, v3.6.0, and one control plane Machine and two workers.
	API, Version, Class    string
	ControlPlanes, Workers int
}

// Key is NAMESPACE/NAME.
func (c Cluster) Key() string { return c.Namespace + "/" + c.Name }

// YAML returns the cluster's objects on the Supervisor.
func (c Cluster) YAML() string {
	c.API, c.Version, c.Class = cmp.Or(c.API, "v1beta2"), cmp.Or(c.Version, "v1.34.1+vmware.1"), cmp.Or(c.Class, "v3.6.0")
	c.ControlPlanes, c.Workers = cmp.Or(c.ControlPlanes, 1), cmp.Or(c.Workers, 2)
	type machine struct {
		Name         string
		ControlPlane bool
	}
	var machines []machine
	for i := range c.ControlPlanes {
		machines = append(machines, machine{fmt.Sprintf("%s-cp-%d", c.Name, i), true})
	}
	for i := range c.Workers {
		machines = append(machines, machine{fmt.Sprintf("%s-workers-%d", c.Name, i), false})
	}
	return render("cluster", struct {
		Cluster
		Release  string
		Beta2    bool
		Machines []machine
	}{c, ReleaseName(c.Version), c.API == "v1beta2", machines})
}

// Secret is the cluster's kubeconfig Secret, holding the kubeconfig at that path.
func (c Cluster) Secret(t testing.TB, kubeconfig string) string {
	t.Helper()
	data, err := os.ReadFile(kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	return render("secret", map[string]string{"Namespace": c.Namespace, "Name": c.Name, "Value": base64.StdEncoding.EncodeToString(data)})
}
