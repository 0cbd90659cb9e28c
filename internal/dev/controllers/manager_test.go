//go:build controllers

package controllers

import (
	"crypto/tls"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/vks-airlock/vks-airlock/internal/testbed"
	"github.com/vks-airlock/vks-airlock/internal/testbed/kubetest"
)

// manager is the process that runs Cluster API's controllers and webhooks: tools/clusterapi.
type manager struct {
	log   string
	ended chan struct{}
}

func startManager(t *testing.T, supervisor *kubetest.Server, hooks *envtest.WebhookInstallOptions) *manager {
	m := &manager{log: filepath.Join(t.ArtifactDir(), "controllers.log"), ended: make(chan struct{})}
	log, err := os.Create(m.log)
	must(t, err)
	defer log.Close()
	command := exec.Command(filepath.Join(testbed.Root(t), ".tools", "clusterapi"), "-kubeconfig", supervisor.Kubeconfig,
		"-webhook-port", strconv.Itoa(hooks.LocalServingPort), "-webhook-cert-dir", hooks.LocalServingCertDir)
	command.Stderr = log
	if err := command.Start(); err != nil {
		t.Fatalf("starting the controllers, which make test-controllers builds: %v", err)
	}
	go func() { _ = command.Wait(); close(m.ended) }()
	t.Cleanup(func() { _ = command.Process.Kill(); <-m.ended })

	m.await(t, "the webhooks to listen", func() error {
		connection, err := tls.Dial("tcp", webhookAddress(hooks), webhookTrust(hooks))
		if err != nil {
			return err
		}
		return connection.Close()
	})
	must(t, hooks.Install(supervisor.Config))
	return m
}

// lines returns the lines of the controllers' log that have the text.
func (m *manager) lines(t *testing.T, text string) []string {
	log, err := os.ReadFile(m.log)
	must(t, err)
	var found []string
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, text) {
			found = append(found, line)
		}
	}
	return found
}

func (m *manager) lastLines(t *testing.T, text string) string {
	lines := m.lines(t, text)
	return strings.Join(lines[max(0, len(lines)-15):], "")
}

// await polls until objection returns nil.
func (m *manager) await(t *testing.T, what string, objection func() error) {
	t.Helper()
	deadline := time.After(patience)
	for err := objection(); err != nil; err = objection() {
		select {
		case <-m.ended:
			t.Fatalf("the controllers ended:\n%s", m.lastLines(t, ""))
		case <-deadline:
			t.Fatalf("waited in vain for %s: %v", what, err)
		case <-time.After(pollInterval):
		}
	}
}

const (
	// patience bounds each wait. Only a test that fails uses it up.
	patience = 5 * time.Minute
	// Faster polling would take the processor from the controllers.
	pollInterval = time.Second
)
