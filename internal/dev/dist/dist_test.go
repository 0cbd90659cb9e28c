package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// smallRelease is a checkout of a tiny program with one dependency, since the real one takes minutes to build.
func smallRelease(t *testing.T) release {
	t.Helper()
	source := fstest.MapFS{}
	for name, text := range map[string]string{
		"go.mod":                  "module example.test/app\ngo 1.22\nrequire example.test/lib v1.0.0\nreplace example.test/lib => ./lib\n",
		"cmd/vks-airlock/main.go": "package main\nimport _ \"example.test/lib/part\"\nvar version, commit string\nfunc main() { println(version, commit) }\n",
		"lib/go.mod":              "module example.test/lib\n",
		"lib/LICENSE.txt":         "the library's terms",
		"lib/part/NOTICE":         "the part's notice",
		"lib/part/license.go":     "package part\n",
		"LICENSE":                 "our terms",
		"docs/manual.md":          "the manual",
	} {
		source[name] = &fstest.MapFile{Data: []byte(text)}
	}
	r := release{source: t.TempDir(), out: t.TempDir(), goCommand: "go", version: "v1.2.3", commit: "abc", time: time.Unix(1_900_000_000, 0).UTC()}
	if err := os.CopyFS(r.source, source); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTwoCheckoutsGiveOneArchiveThatRuns(t *testing.T) {
	folder := fmt.Sprintf("vks-airlock_v1.2.3_%s_%s", runtime.GOOS, runtime.GOARCH)
	first, second := smallRelease(t), smallRelease(t)
	for _, r := range []release{first, second} {
		if err := r.writeAll([]string{runtime.GOOS + "/" + runtime.GOARCH}); err != nil {
			t.Fatal(err)
		}
	}
	archive := filepath.Join(first.out, folder+".tar.gz")
	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(must(os.ReadFile(archive))), folder)
	for _, r := range []release{first, second} {
		if got := string(must(os.ReadFile(filepath.Join(r.out, "SHA256SUMS")))); got != want {
			t.Errorf("SHA256SUMS is %q, want %q", got, want)
		}
	}

	must(exec.Command("tar", "-xzf", archive, "-C", first.out).Output())
	unpacked := filepath.Join(first.out, folder)
	if got := string(must(exec.Command(filepath.Join(unpacked, program)).CombinedOutput())); got != "v1.2.3 abc\n" {
		t.Errorf("the binary printed %q", got)
	}
	for name, wants := range map[string][]string{
		"LICENSE": {"our terms"}, "docs/manual.md": {"the manual"},
		"THIRD-PARTY-NOTICES.txt": {"example.test/lib v1.0.0", "the library's terms", "the part's notice", "The Go Authors"},
	} {
		for _, want := range wants {
			if !strings.Contains(string(must(os.ReadFile(filepath.Join(unpacked, name)))), want) {
				t.Errorf("%s lacks %q", name, want)
			}
		}
	}
}

func TestAModuleWithoutALicenceStopsTheRelease(t *testing.T) {
	r := smallRelease(t)
	for _, name := range []string{"lib/LICENSE.txt", "lib/part/NOTICE"} {
		if err := os.Remove(filepath.Join(r.source, name)); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := r.notices(platform{"windows", "amd64"}); err == nil || !strings.Contains(err.Error(), "example.test/lib") {
		t.Errorf("got %v", err)
	}
}

func TestZip(t *testing.T) {
	modified := time.Unix(1_900_000_000, 0).UTC()
	data := must(zipOf("top", []file{{name: "a.exe", data: []byte("code"), mode: 0o755}}, modified))
	archive := must(zip.NewReader(bytes.NewReader(data), int64(len(data))))
	if got := must(fs.ReadFile(archive, "top/a.exe")); string(got) != "code" || !archive.File[0].Modified.Equal(modified) {
		t.Errorf("got %q from %v", got, archive.File[0].Modified)
	}
}

func TestEveryRealDependencyHasALicence(t *testing.T) {
	r := release{source: "../../..", goCommand: "go"}
	for _, p := range []platform{{"linux", "amd64"}, {"windows", "amd64"}, {"darwin", "arm64"}} {
		if notices, err := r.notices(p); err != nil || !bytes.Contains(notices, []byte("github.com/spf13/cobra")) {
			t.Errorf("%v: %v", p, err)
		}
	}
}
