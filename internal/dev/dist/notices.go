package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var noticeFile = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|notice|patents)([-_.][^.]*)?(\.md|\.txt)?$`)

type listedPackage struct {
	Dir    string
	Module *struct {
		Path, Version, Dir string
		Main               bool
	}
}

// notices gathers the licences of exactly what is linked for the platform. A module without one stops the release.
func (r release) notices(p platform) ([]byte, error) {
	listing, err := r.goOutput(p, "list", "-deps", "-json=Dir,Module", "./cmd/"+program)
	if err != nil {
		return nil, err
	}
	goEnv, err := r.goOutput(p, "env", "GOROOT", "GOVERSION")
	if err != nil {
		return nil, err
	}
	goRoot, goVersion, _ := strings.Cut(strings.TrimSpace(string(goEnv)), "\n")
	texts := map[string][]string{}
	if err := addNotices(texts, "The Go standard library, "+goVersion, goRoot, goRoot); err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var pkg listedPackage
		if err := decoder.Decode(&pkg); err != nil {
			return nil, err
		}
		if m := pkg.Module; m != nil && !m.Main {
			if err := addNotices(texts, m.Path+" "+m.Version, pkg.Dir, m.Dir); err != nil {
				return nil, err
			}
		}
	}
	out := bytes.NewBufferString(program + " contains the following software, each under its own licence.\n")
	rule := strings.Repeat("=", 78)
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		fmt.Fprintf(out, "\n%s\n%s\n%s\n\n%s\n", rule, name, rule, strings.Join(texts[name], "\n\n"))
	}
	return out.Bytes(), nil
}

// addNotices looks from a package's folder up to its module's, since a part of a module may have a licence of its own.
func addNotices(texts map[string][]string, name, dir, top string) error {
	for ; ; dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.IsDir() || !noticeFile.MatchString(entry.Name()) || filepath.Ext(entry.Name()) == ".go" {
				continue
			}
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return err
			}
			if text := strings.TrimSpace(string(data)); !slices.Contains(texts[name], text) {
				texts[name] = append(texts[name], text)
			}
		}
		if len(dir) <= len(top) {
			break
		}
	}
	if len(texts[name]) == 0 {
		return fmt.Errorf("%s has no licence file in %s", name, top)
	}
	return nil
}
