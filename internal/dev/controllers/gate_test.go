//go:build controllers

package controllers

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vks-airlock/vks-airlock/report"
)

// The exit codes of a gate.
const (
	exitGo      = 0
	exitNoGo    = 1
	exitUnknown = 3
	exitPending = 4
)

// The checks that ask the controllers and the API servers.
const (
	readiness = "upgrade-readiness"
	rehearsal = "rehearsal"
)

// verdict is the outcome of one run of the binary.
type verdict struct {
	t        *testing.T
	exit     int
	findings []report.Finding
	// transcript is the command and all that it printed.
	transcript string
}

// upgrade runs a command of vks-airlock upgrade on this cluster.
func (c *cluster) upgrade(kubeconfig string, args ...string) verdict {
	c.t.Helper()
	dir := c.t.TempDir()
	args = slices.Concat([]string{"upgrade"}, args, []string{"--kubeconfig", kubeconfig, "--cluster", c.key(), "--connect-timeout", "1m", "--report", "report.json"})
	command := exec.CommandContext(c.t.Context(), c.site.airlock, args...)
	command.Dir, command.Env = dir, []string{"HOME=" + dir}
	out, err := command.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must(c.t, err)
	}
	v := verdict{t: c.t, exit: command.ProcessState.ExitCode(), transcript: fmt.Sprintf("vks-airlock %s\n%s", strings.Join(args, " "), out)}
	fmt.Fprintf(c.transcripts, "$ %s\n", v.transcript)
	var result struct{ Findings []report.Finding }
	saved, err := os.ReadFile(filepath.Join(dir, "report.json"))
	if err := errors.Join(err, json.Unmarshal(saved, &result)); err != nil {
		c.t.Fatalf("reading the report: %v\n%s", err, v.transcript)
	}
	v.findings = result.Findings
	return v
}

func (c *cluster) preflight(flags ...string) verdict {
	c.t.Helper()
	return c.gate(c.site.Kubeconfig, "preflight", c.target(), flags...)
}

func (c *cluster) preflightInV1beta1(flags ...string) verdict {
	c.t.Helper()
	return c.gate(c.site.v1beta1, "preflight", c.target(), flags...)
}

func (c *cluster) postflight(flags ...string) verdict {
	c.t.Helper()
	return c.gate(c.site.Kubeconfig, "postflight", c.target(), flags...)
}

func (c *cluster) gate(kubeconfig, gate, version string, flags ...string) verdict {
	c.t.Helper()
	return c.upgrade(kubeconfig, append([]string{gate, "--to-kubernetes", version}, flags...)...)
}

func (c *cluster) fix(check string, flags ...string) verdict {
	c.t.Helper()
	return c.upgrade(c.site.Kubeconfig, append([]string{"fix", check}, flags...)...)
}

// exits demands one of the exit codes.
func (v verdict) exits(codes ...int) verdict {
	v.t.Helper()
	if !slices.Contains(codes, v.exit) {
		v.t.Errorf("exit %d, want one of %v: %s", v.exit, codes, v.transcript)
	}
	return v
}

// finds demands a finding of the check, with the status, that has the text.
func (v verdict) finds(check string, status report.Status, text string) {
	v.t.Helper()
	if !slices.ContainsFunc(v.findings, func(f report.Finding) bool { return f.Check == check && f.Status == status && mentions(f, text) }) {
		v.t.Errorf("no %s of %s has %q: %s", status, check, text, v.transcript)
	}
}

// names demands a finding other than a pass that has the text.
func (v verdict) names(text string) {
	v.t.Helper()
	if !slices.ContainsFunc(v.findings, func(f report.Finding) bool { return f.Status != report.Pass && mentions(f, text) }) {
		v.t.Errorf("no finding has %q: %s", text, v.transcript)
	}
}

func mentions(f report.Finding, text string) bool {
	return strings.Contains(strings.Join(append([]string{f.Object, f.Message}, f.Evidence...), "\n"), text)
}
