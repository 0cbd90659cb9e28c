package source

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
)

// fetchedValue finds what a service YAML, a lock file or a kit's list says to fetch. A comment holds none.
var fetchedValue = regexp.MustCompile(`(?m)(?:^|\s)#.*|\b(image|imageURL|url|source|chart)["']?:\s*["']?(?:oci://)?([^\s"',}]+)`)

// MayName reports whether a SOURCE, a destination or a kit's list leads to host. It only glances at files,
// so that it can tell before anything is resolved whether a login is needed. A pipe is left unread.
func MayName(name, host string) bool { return mayName("", name, host, true) }

func mayName(dir, name, host string, mayBeList bool) bool {
	path := Resolver{Dir: dir}.Path(name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return hasHost(name, host)
	}
	text, _ := userfile.ReadText(path, userfile.TextLimit) // An archive is no text, and nothing is dialled for it.
	return slices.ContainsFunc(fetchedValue.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\r", "\n"), -1), func(m []string) bool {
		return hasHost(m[2], host) || m[1] == "source" && mayBeList && mayName(filepath.Dir(path), m[2], host, false)
	})
}

func hasHost(reference, host string) bool {
	first, _, _ := strings.Cut(reference, "/")
	return registry.SameHost(first, host)
}
