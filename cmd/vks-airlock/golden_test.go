package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vks-airlock/vks-airlock/internal/testbed"
)

// Each of the demo's snapshots has the gate's output beside it. With UPDATE_DOCS=1 this test writes them.
func TestGoldenOutputs(t *testing.T) {
	const before, after = "preflight", "postflight --baseline ready.json"
	age := regexp.MustCompile(`(\dZ, )[^;\n]+`)
	for name, gate := range map[string]string{"legacy": before, "blocked": before, "fleet": before, "ready": before, "rolling": after, "after": after} {
		cmd := exec.Command("vks-airlock", strings.Fields("upgrade "+gate+" --context supervisor --from "+name+".json")...)
		cmd.Dir = filepath.Join(testbed.Root(t), "testdata", "demo")
		out, _ := cmd.CombinedOutput() // The verdict is in the text.
		got, path := age.ReplaceAllString(string(out), "${1}a while ago"), filepath.Join(cmd.Dir, name+".txt")
		if os.Getenv("UPDATE_DOCS") != "" {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		golden, _ := os.ReadFile(path)
		if diff := cmp.Diff(strings.ReplaceAll(string(golden), "\r\n", "\n"), got); diff != "" {
			t.Errorf("%s has drifted: run make docs, and read the change\n%s", path, diff)
		}
	}
}
