package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestCatalogScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/catalog", RequireExplicitExec: true})
}

func TestTheDocumentedCatalogFilesLoad(t *testing.T) {
	page, err := os.ReadFile("../../docs/catalog.md")
	if err != nil {
		t.Fatal(err)
	}
	_, inPage, _ := strings.Cut(string(page), "```yaml\n")
	inPage, _, _ = strings.Cut(inPage, "```")
	_, inHelp, _ := strings.Cut((&app{}).catalogCommand().Long, "leaves out:\n")
	for _, text := range []string{inPage, inHelp} {
		path := filepath.Join(t.TempDir(), "site.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := invoke(t.Context(), "catalog", "path", "--from", "3.6.3", "--to", "3.9.0", "--catalog", path); got.code != 0 {
			t.Errorf("%+v", got)
		}
	}
}
