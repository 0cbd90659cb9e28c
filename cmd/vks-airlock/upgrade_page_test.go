package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/testbed"
	"github.com/vks-airlock/vks-airlock/internal/testbed/harbortest"
	"github.com/vks-airlock/vks-airlock/internal/testbed/kubetest"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
)

// TestTheUpgradePage types each command of docs/upgrade.md into a shell, in the page's order.
// Between them it plays what the page leaves to people, to vCenter and to VKS's controllers.
func TestTheUpgradePage(t *testing.T) {
	w := newWalkthrough(t)
	installed := w.publishVKS("3.5.1")
	w.publishVKS("3.6.3")
	w.publishAddons()
	cluster := kubetest.Cluster{Namespace: "team-a", Name: "web", Version: "v1.34.1+vmware.1"}
	w.supervisor.Apply(t, kubetest.Service("3.5.1+v1.34", installed)+kubetest.Class("v1beta2", "v3.6.0")+
		kubetest.Release(cluster.Version)+kubetest.Release("v1.35.2+vmware.1")+cluster.YAML()+cluster.Secret(t, kubetest.Start(t).Kubeconfig))

	w.next("catalog path", "3.6.3")
	download := w.next("mirror vks-3.6.3.yaml", "--signer-fingerprint "+sample.Fingerprint(w.signer.Certificate))
	w.placeholders["FINGERPRINT"] = regexp.MustCompile(`--signer-fingerprint (\S+)`).FindStringSubmatch(download)[1]
	w.next("mirror addons.yaml")
	w.next("verify vks-3.6.3.tar", "PASS  signer-trust", "PASS  signature-expiry")
	w.next("verify addons.tar", "WARN  bundle-signature", "PASS  bundle-complete")

	w.next("harbor prepare")
	robot := w.harbor.Project("vks").NewRobot(harborReadAll...)
	w.placeholders["robot$vks+mirror"] = robot.Username
	w.write("robot.txt", robot.Password+"\n")
	w.next("harbor check", "PASS  harbor-quota")
	w.next("mirror vks-3.6.3.tar")
	w.next("mirror addons.tar")

	mirrored := regexp.MustCompile(`image: (\S+)`).FindStringSubmatch(w.read("vks-3.6.3-harbor.yaml"))[1]
	w.supervisor.Apply(t, kubetest.Registered("3.6.3+v1.35", mirrored))
	w.next("preflight --service", "PASS  service-image", "PASS  bundle-signature", w.harbor.Host+"/vks/")
	w.nextAwaiting("postflight --baseline before.json", "not at 3.6.3", func() { w.supervisor.Apply(t, kubetest.Service("3.6.3+v1.35", mirrored)) })
	if !strings.Contains(w.read("vks-3.6.3.html"), mirrored) {
		t.Errorf("the ticket's report does not name %s", mirrored)
	}
	w.supervisor.Apply(t, w.read("addons-harbor.yaml"))

	w.next("preflight --cluster", "v1.35.2", "PASS  addon-repository")
	cluster.Version = "v1.35.2+vmware.1"
	w.nextAwaiting("postflight --cluster", "PENDING", func() { w.supervisor.Apply(t, cluster.YAML()) })

	w.repairUnsignedCopy(robot.Login)
	if len(w.commands) > 0 {
		t.Errorf("the page has commands that were not run: %q", w.commands)
	}
}

// repairUnsignedCopy lets imgpkg make the mistake, and follows the page's last section.
func (w *walkthrough) repairUnsignedCopy(robot harbortest.Login) {
	const operator = "vmware-system-appplatform-operator"
	repository := w.harbor.Host + "/vks/vsphere-kubernetes-service"
	harborSite{Harbor: w.harbor, t: w.T}.imgpkg(robot, "copy", "-b", w.publishVKS("3.6.0"), "--to-repo", repository, "--registry-ca-cert-path", w.vendorCA)
	w.write("vks-3.6.0-harbor.yaml", sample.ServiceYAML("3.6.0+v1.35", repository+":3.6.0"))
	healthy := kubetest.Service("3.6.0+v1.35", repository+":3.6.0")
	w.supervisor.Apply(w, healthy+strings.Replace(kubetest.Deployment(operator+"-system", operator+"-mgr", 1), "kind: Deployment", "kind: StatefulSet", 1))
	for _, kind := range []string{"PackageInstall.packaging.carvel.dev", "App.kappctrl.k14s.io"} {
		w.supervisor.Patch(w, kind, "svc-tkg-domain-c8/runtime-extension", `status: {conditions: [{type: ReconcileFailed, status: "True"}], usefulErrorMessage: `+
			`'admission webhook "validate.cpvmpod.appplatform.vmware.com" denied the request: pod a/b in an untrusted namespace on the control plane VM is not allowed'}`)
	}

	w.next("verify vks-3.6.0-harbor.yaml", "FAIL  bundle-signature")
	w.next("--signatures-only")
	w.next("mirror signatures.tar")
	w.next("verify vks-3.6.0-harbor.yaml", "PASS  bundle-signature", "PASS  signatures-complete")
	w.nextAwaiting("fix pkgi", "not all have reconciled", func() { w.supervisor.Apply(w, healthy) })
	if spec := w.supervisor.Get(w, "StatefulSet.apps", operator+"-system/"+operator+"-mgr").Object["spec"]; !strings.Contains(fmt.Sprint(spec), "restartedAt") {
		w.Errorf("the operator was not restarted: %v", spec)
	}
}

// walkthrough is a site, and the commands of the page that have yet to be run on it.
type walkthrough struct {
	*testing.T
	vendor        *testbed.Registry
	signer        *sample.Identity
	harbor        *harbortest.Harbor
	supervisor    *kubetest.Server
	dir, vendorCA string
	commands      []string
	// placeholders are the only words of the page that are changed.
	placeholders map[string]string
}

func newWalkthrough(t *testing.T) *walkthrough {
	w := &walkthrough{
		T: t, vendor: testbed.StartRegistry(t), signer: sample.NewSigner("Vendor"), harbor: harbortest.Start(t, harbortest.Options{}),
		supervisor: kubetest.Start(t, kubetest.SupervisorCRDs("v1beta2")...), dir: t.TempDir(), vendorCA: testbed.CAFile(t),
	}
	w.placeholders = map[string]string{"harbor.corp": w.harbor.Host, "2027-01-16": time.Now().AddDate(0, 0, 14).Format(time.DateOnly)}
	w.write("harbor-ca.pem", fileText(t, w.harbor.CAFile))
	w.write("admin.txt", w.harbor.Admin.Password+"\n")
	for _, block := range regexp.MustCompile("(?s)```sh\r?\n(.*?)```").FindAllStringSubmatch(fileText(t, "../../docs/upgrade.md"), -1) {
		w.commands = append(w.commands, regexp.MustCompile(`(?:.*\\\n)*.+`).FindAllString(block[1], -1)...)
	}
	return w
}

func (w *walkthrough) read(name string) string { return fileText(w.T, filepath.Join(w.dir, name)) }

func (w *walkthrough) write(name, text string) {
	w.Helper()
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600); err != nil {
		w.Fatal(err)
	}
}

// publishVKS puts a signed release into the vendor's registry and its YAML into the folder, and returns its reference.
func (w *walkthrough) publishVKS(version string) string {
	repository := fmt.Sprintf("%s/vsphere/iaas/vsphere-kubernetes-service/%s/vsphere-kubernetes-service", w.vendor.Host, version)
	w.vendor.Release(repository, version, w.signer)
	w.write("vks-"+version+".yaml", sample.ServiceYAML(version+"+v1.35", repository+":"+version))
	return repository + ":" + version
}

func (w *walkthrough) publishAddons() {
	repository := w.vendor.Host + "/vsphere/supervisor/vks-standard-packages/3.6.0-20260416/vks-standard-packages"
	w.vendor.Bundle(repository+":3.6.0-20260416", "add-ons", w.vendor.Image(repository, sample.Layer("cert-manager", "1.18")))
	w.write("addons.yaml", fmt.Sprintf(`apiVersion: addons.kubernetes.vmware.com/v1alpha1
kind: AddonRepository
metadata: {namespace: vmware-system-vks-public, name: addons}
spec:
  fetch:
    imgpkgBundle:
      imageURL: %s:3.6.0-20260416
---
apiVersion: addons.kubernetes.vmware.com/v1alpha1
kind: AddonRepositoryInstall
metadata: {namespace: vmware-system-vks-public, name: addons}
spec: {addonRepositoryRef: {name: addons}}
`, repository))
}

// next runs the page's next command, which must hold the words of step, and returns its output, which must hold each of says.
func (w *walkthrough) next(step string, says ...string) string {
	w.Helper()
	output := w.run(step, func(string) {})
	if missing := lacking(output, says); missing != "" {
		w.Fatalf("%q is missing from:\n%s", missing, output)
	}
	return output
}

// nextAwaiting runs a command that waits. The site moves on only once the command has said that it is waiting.
func (w *walkthrough) nextAwaiting(step, waiting string, moveOn func()) {
	w.Helper()
	waited := false
	output := w.run(step, func(line string) {
		if !waited && strings.Contains(line, waiting) {
			waited = true
			moveOn()
		}
	})
	if !waited {
		w.Fatalf("the command did not wait with %q:\n%s", waiting, output)
	}
}

func (w *walkthrough) run(step string, onLine func(string)) string {
	w.Helper()
	if len(w.commands) == 0 || !strings.Contains(w.commands[0], step) {
		w.Fatalf("the page's next command is not %q: it goes on with %q", step, w.commands)
	}
	command, wantExit := w.commands[0], 0
	if w.commands = w.commands[1:]; strings.HasSuffix(command, "# exits with 1") {
		wantExit = 1
	}
	for placeholder, value := range w.placeholders {
		command = strings.ReplaceAll(command, placeholder, value)
	}
	ctx, cancel := context.WithTimeout(w.Context(), 3*time.Minute)
	defer cancel()
	// With exec, the deadline ends the program and not just its shell.
	cmd := exec.CommandContext(ctx, "sh", "-c", "exec "+command)
	cmd.Dir = w.dir
	// The proxy is a closed port, so only loopback can be reached.
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, "KUBECONFIG=" + w.supervisor.Kubeconfig, "SSL_CERT_FILE=" + w.vendorCA,
		"HTTPS_PROXY=http://127.0.0.1:1", "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + os.Getenv("GOCOVERDIR"),
	}
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		cmd.Stderr = cmd.Stdout
		err = cmd.Start()
	}
	if err != nil {
		w.Fatal(err)
	}
	var output strings.Builder
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		fmt.Fprintln(&output, lines.Text())
		onLine(lines.Text())
	}
	err = cmd.Wait()
	w.Logf("$ %s\n%s", command, &output)
	if cmd.ProcessState.ExitCode() != wantExit {
		w.Fatalf("want exit %d, got %v", wantExit, err)
	}
	return output.String()
}
