// Command demo runs the real program through an upgrade, against registries inside this process.
// Its argument is the program's path. It fails if any command ends with another exit code than it should.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
)

type demo struct {
	program, dir string
	err          error
}

func main() {
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(program string) (err error) {
	d := &demo{}
	if d.program, err = filepath.Abs(program); err != nil {
		return err
	}
	if d.dir, err = os.MkdirTemp("", "vks-airlock-demo"); err != nil {
		return err
	}
	defer os.RemoveAll(d.dir)
	d.mirror()
	d.gates()
	return d.err
}

func startRegistry(identity *sample.Identity) *httptest.Server {
	server := httptest.NewUnstartedServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	server.TLS = identity.TLS()
	server.StartTLS()
	return server
}

func (d *demo) mirror() {
	identity := sample.NewCA("Demo TLS CA").Issue("loopback", sample.Loopback)
	vendor, site := startRegistry(identity), startRegistry(identity)
	defer vendor.Close()
	defer site.Close()
	const path = "/vsphere/iaas/vsphere-kubernetes-service/3.6.3/vsphere-kubernetes-service"
	source, project := vendor.Listener.Addr().String()+path, site.Listener.Addr().String()+"/vks"
	publisher, signer := sample.NewPublisher(vendor.Client().Transport), sample.NewSigner("Demo Vendor")
	root := publisher.Release(source, "3.6.3", signer)
	d.write("ca.pem", sample.PEM(identity.Root()))
	d.write("vks-3.6.3.yaml", []byte(sample.ServiceYAML("3.6.3+v1.35", source+":3.6.3")))
	const ca = " --registry-ca-cert-path ca.pem"
	pin := " --signer-fingerprint " + sample.Fingerprint(signer.Certificate)

	d.step("On the connected side, export the release that the service YAML names.", 0, "mirror vks-3.6.3.yaml --to-tar vks-3.6.3.tar"+ca)
	d.step("Inside the gap, prove the archive against the signer's fingerprint.", 0, "verify vks-3.6.3.tar"+pin)
	d.step("Push it, and get the YAML for vCenter.", 0, "mirror vks-3.6.3.tar --to-project "+project+" --service-output vks-3.6.3-site.yaml"+pin+ca)

	signature, err := name.NewTag(project + path + ":" + sample.TagOf(root, ".sig"))
	if err == nil && d.err == nil {
		err = remote.Delete(signature, publisher.Options...)
	}
	d.fail(err)
	d.step("Now the signature is taken away, as imgpkg leaves a copy without --cosign-signatures.", 1, "verify vks-3.6.3-site.yaml"+ca)
	d.step("Only the signatures need to cross again.", 0, "mirror vks-3.6.3.yaml --signatures-only --to-tar signatures.tar"+pin+ca)
	d.step("Add them to the copy.", 0, "mirror signatures.tar --to-project "+project+pin+ca)
	d.step("The copy is good again.", 0, "verify vks-3.6.3-site.yaml --against vks-3.6.3.tar --deep"+pin+ca)
}

func (d *demo) gates() {
	d.fail(os.CopyFS(d.dir, os.DirFS(filepath.Join("testdata", "demo"))))
	d.step("The gates, on saved snapshots. This site's upgrade would stick.", 1, "upgrade preflight --from blocked.json")
	d.step("The same site, mended.", 0, "upgrade preflight --from ready.json")
	d.step("During the upgrade.", 4, "upgrade postflight --from rolling.json --baseline ready.json")
	d.step("After it.", 0, "upgrade postflight --from after.json --baseline ready.json")
}

func (d *demo) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *demo) write(name string, data []byte) {
	d.fail(os.WriteFile(filepath.Join(d.dir, name), data, 0o600))
}

func (d *demo) step(story string, wantExit int, arguments string) {
	if d.err != nil {
		return
	}
	fmt.Printf("\n# %s\n$ vks-airlock %s\n", story, arguments)
	cmd := exec.Command(d.program, strings.Fields(arguments)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = d.dir, os.Stdout, os.Stderr, append(os.Environ(), "IMGPKG_ANON=true")
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantExit {
		d.fail(errors.Join(fmt.Errorf("the command should have exited with %d", wantExit), err))
	}
}
